//! The flags for posting a summary to a webhook.

use anyhow::Result;
use keyward_serve::Webhook;
use keyward_view::webhook::Service;

#[derive(clap::Args)]
#[command(next_help_heading = "Notifying")]
pub struct NotifyArgs {
    /// Post a summary to this webhook
    #[arg(long, value_name = "URL", env = "KEYWARD_NOTIFY", hide_env_values = true)]
    notify: Option<String>,
    /// The form of the summary [default: by the URL, or else json]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    notify_format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Slack,
    Dingtalk,
    #[value(alias = "lark")]
    Feishu,
    Wecom,
}

impl NotifyArgs {
    pub fn webhook(&self) -> Result<Option<Webhook>> {
        let Some(text) = self.notify.as_deref().map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
        let service = self.notify_format.map(|format| match format {
            Format::Json => Service::Json,
            Format::Slack => Service::Slack,
            Format::Dingtalk => Service::DingTalk,
            Format::Feishu => Service::Feishu,
            Format::Wecom => Service::WeCom,
        });
        Webhook::new(text, service).map(Some)
    }
}
