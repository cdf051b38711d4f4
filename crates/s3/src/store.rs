//! The requests to one bucket.

use std::fs::File;
use std::io::Seek;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use keyward_core::{Interrupt, text};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::location::Location;
use crate::settings;

/// How long a signed request may take to start.
const SIGNED_FOR: Duration = Duration::from_secs(900);
/// For each step of a request. A download that takes longer is resumed, so this also ends one that has stalled.
const TIMEOUT: Duration = Duration::from_secs(30);
/// The pauses before a request that failed for a passing reason is sent again.
pub(crate) const PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];
/// What S3 takes in one request.
const MAX_UPLOAD_BYTES: u64 = 5 << 30;
/// An upload may take as long as it would at this rate, in bytes a second.
const SLOWEST_UPLOAD: u64 = 100_000;

/// One version of an object.
#[derive(Clone, Debug)]
pub struct Object {
    /// Where it is.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// Changes when the object is replaced.
    pub(crate) etag: Option<String>,
}

/// A bucket, with the keys to it. A signed URL is a credential, so no error shows one.
#[derive(Clone)]
pub struct Store {
    bucket: Bucket,
    credentials: Credentials,
    agent: Agent,
    pub(crate) interrupt: Interrupt,
}

impl Store {
    /// Reads the settings for the bucket of this location. It sends nothing yet.
    pub fn open(location: &Location, interrupt: &Interrupt) -> Result<Self> {
        let (bucket, credentials) = settings::find(&location.bucket)?;
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(keyward_client::cryptography());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(TIMEOUT))
            .timeout_recv_response(Some(TIMEOUT))
            .timeout_recv_body(Some(TIMEOUT));
        Ok(Self { bucket, credentials, agent: config.build().new_agent(), interrupt: interrupt.clone() })
    }

    /// The object with this key, if there is one. One with no length counts as none: some stores show folders so.
    pub fn find(&self, key: &str) -> Result<Option<Object>> {
        // Asking for all of it would set the store reading, and the answer to HEAD does not say why it is refused.
        let reply = self.get(key, Some("bytes=0-0"))?;
        if matches!(reply.status(), StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE) {
            return Ok(None);
        }
        let reply = accepted(reply)?;
        let size = match reply.status() {
            StatusCode::PARTIAL_CONTENT => header(&reply, "content-range")
                .and_then(|range| range.rsplit_once('/')?.1.parse().ok())
                .context("the store does not give the object's size")?,
            _ => reply.body().content_length().unwrap_or(0),
        };
        Ok((size > 0).then(|| self.object(key.into(), size, header(&reply, "etag"))))
    }

    /// Every object whose key starts with `prefix`, in order of key.
    pub fn list(&self, prefix: &str) -> Result<Vec<Object>> {
        let (mut objects, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut action = self.bucket.list_objects_v2(Some(&self.credentials));
            action.with_prefix(prefix);
            token.iter().for_each(|token| action.with_continuation_token(token.clone()));
            let mut reply = accepted(self.send(|| self.agent.get(action.sign(SIGNED_FOR).as_str()).call())?)?;
            let page = reply.body_mut().read_to_string().context("the list of objects broke off")?;
            let page = ListObjectsV2::parse_response(&page).ok().context("the answer is not S3's list of objects")?;
            for found in page.contents {
                let size = found.size.context("the store does not give the objects' sizes")?;
                objects.push(self.object(found.key, size, found.etag.as_deref()));
            }
            match page.next_continuation_token {
                None => return Ok(objects),
                next if next == token => bail!("the store gives the same page of its list again"),
                next => token = next,
            }
        }
    }

    /// Uploads the whole file. The object is replaced in one step, or not at all.
    pub fn put(&self, key: &str, mut file: &File) -> Result<()> {
        let size = file.metadata()?.len();
        ensure!(size <= MAX_UPLOAD_BYTES, "it is over the limit of 5 GiB for S3; write a file, and upload that");
        let time = Some(TIMEOUT + Duration::from_secs(size / SLOWEST_UPLOAD));
        let action = self.bucket.put_object(Some(&self.credentials), key);
        let reply = self.send(|| {
            file.rewind()?;
            let request = self.agent.put(action.sign(SIGNED_FOR).as_str()).config();
            request.timeout_send_body(time).timeout_recv_response(time).build().send(file)
        });
        accepted(reply?).map(drop)
    }

    /// Asks for an object, or for this range of its bytes.
    pub(crate) fn get(&self, key: &str, range: Option<&str>) -> Result<Response<Body>> {
        let action = self.bucket.get_object(Some(&self.credentials), key);
        self.send(|| {
            let request = self.agent.get(action.sign(SIGNED_FOR).as_str());
            range.into_iter().fold(request, |request, range| request.header("range", range)).call()
        })
    }

    fn object(&self, key: String, size: u64, etag: Option<&str>) -> Object {
        let location = Location { bucket: self.bucket.name().into(), key };
        Object { location, size, etag: etag.map(|etag| etag.trim_matches('"').into()) }
    }

    /// Sends the request, and again after a lost connection or a store that is busy.
    fn send(&self, mut request: impl FnMut() -> Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
        let mut outcome = request();
        for pause in PAUSES {
            match &outcome {
                Ok(reply) if !reply.status().is_server_error() && reply.status() != StatusCode::TOO_MANY_REQUESTS => {
                    break;
                }
                _ => self.interrupt.sleep(pause)?,
            }
            outcome = request();
        }
        outcome.map_err(|error| {
            let (error, host) = (error.into_io(), self.bucket.base_url().host_str().unwrap_or_default());
            let cause = keyward_client::tls_failure(&error).unwrap_or_else(|| error.to_string());
            anyhow!("can't reach {host}: {}", cause.split('?').next().unwrap_or_default())
        })
    }
}

pub(crate) fn header<'r>(reply: &'r Response<Body>, name: &str) -> Option<&'r str> {
    reply.headers().get(name)?.to_str().ok()
}

/// Fails unless the request succeeded. Only the error's code is shown, since the rest may quote the signed request.
pub(crate) fn accepted(mut reply: Response<Body>) -> Result<Response<Body>> {
    if reply.status().is_success() {
        return Ok(reply);
    }
    let body = reply.body_mut().read_to_string().unwrap_or_default();
    let element = |name| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let region = header(&reply, "x-amz-bucket-region").or(element("Region"));
    let region = region.filter(|_| matches!(reply.status().as_u16(), 301 | 307 | 400));
    let hint = region.map(|region| format!("; set AWS_REGION={region}")).unwrap_or_default();
    let code = element("Code").map(|code| format!(" ({code})")).unwrap_or_default();
    bail!("{}", text::safe(&format!("the store answered {}{code}{hint}", reply.status())))
}
