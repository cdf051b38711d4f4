//! Posts a summary of a report to a webhook.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use keyward_audit::Report;
use keyward_view::webhook::Service;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(15);

/// Its URL is a credential, so errors name only the host.
pub struct Webhook {
    url: Uri,
    service: Service,
}

impl Webhook {
    /// Checks the URL. With no `service`, the URL decides the form of the message.
    pub fn new(text: &str, service: Option<Service>) -> Result<Self> {
        let url: Uri = text.parse().ok().context("--notify is not a valid URL")?;
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")),
            "--notify takes a URL that starts with https:// or http://"
        );
        ensure!(
            has_clear_host(text, &url),
            "it is unclear where the host of --notify starts; in a password write `/` as %2F, `?` as %3F and `#` as \
             %23, and after the host write `@` as %40"
        );
        Ok(Self { url, service: service.unwrap_or_else(|| Service::of_url(text)) })
    }

    /// Sends a summary of the report, and fails unless the service takes it. `has_failed` is the verdict of the run.
    pub fn post(&self, report: &Report, has_failed: bool) -> Result<()> {
        self.send(self.service.message(report, has_failed).to_string())
            .map_err(|error| anyhow!(self.without_tokens(&error.to_string())))
            .with_context(|| format!("can't notify {}", self.url.host().unwrap_or_default()))
    }

    /// Stars out each word of the URL that may be a secret, since a service can quote its token when it refuses it.
    fn without_tokens(&self, text: &str) -> String {
        /// Shorter words would match by chance.
        const MIN_LENGTH: usize = 4;
        const PUBLIC: [&str; 9] = ["http", "https", "webhook", "hook", "send", "robot", "access", "token", "sign"];
        let url = self.url.to_string().replacen(self.url.host().unwrap_or_default(), "", 1);
        let words = url.split(|c: char| !c.is_alphanumeric());
        let mut secrets: Vec<_> = words.filter(|word| word.len() >= MIN_LENGTH && !PUBLIC.contains(word)).collect();
        secrets.sort_by_key(|word| Reverse(word.len()));
        secrets.into_iter().fold(text.into(), |text, word| text.replace(word, "***"))
    }

    fn send(&self, body: String) -> Result<()> {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(keyward_client::cryptography())
            .build();
        // A redirect would turn the POST into a GET that succeeds and delivers nothing.
        let config = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0).tls_config(tls);
        let request = config.build().new_agent().post(&self.url).content_type("application/json; charset=utf-8");
        let mut reply = request.send(body).map_err(|error| {
            let error = error.into_io();
            anyhow!(keyward_client::tls_failure(&error).unwrap_or_else(|| error.to_string()))
        })?;
        ensure!(reply.status().is_success(), "it answered with status {}", reply.status());
        let answer = reply.body_mut().read_to_vec().map_err(|error| anyhow!("its answer was cut short: {error}"))?;
        match self.service.refusal(&String::from_utf8_lossy(&answer)) {
            Some(reason) => bail!("it refused the message: {reason}"),
            None => Ok(()),
        }
    }
}

/// False if what parsed as the host may be a part of `user:password`, cut short by a `/`, `?` or `#` in the password.
fn has_clear_host(text: &str, url: &Uri) -> bool {
    let (authority, host) =
        (url.authority().map_or("", |authority| authority.as_str()), url.host().unwrap_or_default());
    let has_later_at_sign = text.matches('@').count() > authority.matches('@').count();
    let has_port = !authority.ends_with(host);
    if has_port && url.port().is_none() {
        return false;
    }
    // An `@` in the path is usual for some services, so it is doubted only after what could be a user and a password.
    let could_be_user = has_port && !host.contains(['.', ':']) && host != "localhost";
    !(has_later_at_sign && (authority.contains('@') || could_be_user))
}
