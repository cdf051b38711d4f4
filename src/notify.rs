//! Posts a summary of a report to a webhook.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use keyward_audit::Report;
use keyward_view::webhook::Service;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(15);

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
}

/// Its URL is a credential, so errors name only the host.
pub struct Webhook {
    url: Uri,
    service: Service,
}

impl NotifyArgs {
    pub fn webhook(&self) -> Result<Option<Webhook>> {
        let Some(text) = self.notify.as_deref().map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
        let url: Uri = text.parse().ok().context("--notify is not a valid URL")?;
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")),
            "--notify takes a URL that starts with https:// or http://"
        );
        let service = self.notify_format.map_or(Service::of_url(text), |format| match format {
            Format::Json => Service::Json,
            Format::Slack => Service::Slack,
            Format::Dingtalk => Service::DingTalk,
            Format::Feishu => Service::Feishu,
        });
        Ok(Some(Webhook { url, service }))
    }
}

impl Webhook {
    pub fn post(&self, report: &Report, has_failed: bool) -> Result<()> {
        self.send(self.service.message(report, has_failed).to_string())
            .with_context(|| format!("can't notify {}", self.url.host().unwrap_or_default()))
    }

    fn send(&self, body: String) -> Result<()> {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(keyward_live::cryptography())
            .build();
        // A redirect would turn the POST into a GET that succeeds and delivers nothing.
        let config = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0).tls_config(tls);
        let request = config.build().new_agent().post(&self.url).content_type("application/json; charset=utf-8");
        let mut reply =
            request.send(body).map_err(|error| anyhow!(error.to_string().replace(&self.url.to_string(), "…")))?;
        ensure!(reply.status().is_success(), "it answered with status {}", reply.status());
        match self.service.refusal(&reply.body_mut().read_to_string().unwrap_or_default()) {
            Some(reason) => bail!("it refused the message: {reason}"),
            None => Ok(()),
        }
    }
}
