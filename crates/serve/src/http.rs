//! The site: its paths, and who may ask for them.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{HOST, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use keyward_core::text::safe;
use tokio::net::TcpListener;
use tokio::runtime::{self, Runtime};

use crate::{AuditStore, connections};

const TEXT: &str = "text/plain; charset=utf-8";

type Reply = Response<String>;

/// An HTTP server that is bound to its address.
pub struct Site {
    listener: TcpListener,
    runtime: Runtime,
    address: SocketAddr,
    /// The names that a request may be addressed to, besides localhost and any IP address. `None` for all.
    hosts: Option<Vec<String>>,
}

impl Site {
    /// Starts to listen. `hosts` are further names that requests may be addressed to.
    pub fn bind(address: &str, hosts: Vec<String>) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let address = listener.local_addr()?;
        let hosts = (address.ip().to_canonical().is_loopback() || !hosts.is_empty()).then_some(hosts);
        Ok(Self { listener, runtime, address, hosts })
    }

    /// Where it listens, with the real port if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers all requests on the calling thread.
    pub fn serve(self, store: Arc<AuditStore>) -> ! {
        let Self { listener, runtime, hosts, .. } = self;
        let handler = move |request: &Request<Incoming>| match &hosts {
            Some(allowed) if !is_addressed_to(allowed, request) => {
                reply(StatusCode::FORBIDDEN, TEXT, "This host name is not allowed; see --allow-host.\n")
            }
            _ => route(request, &store),
        };
        match runtime.block_on(connections::accept(listener, Arc::new(handler))) {}
    }
}

/// A web page can point its own name at 127.0.0.1 and then read what answers there, but the name gives it away.
fn is_addressed_to(allowed: &[String], request: &Request<Incoming>) -> bool {
    request.headers().get_all(HOST).iter().all(|header| {
        header.to_str().map(without_port).is_ok_and(|host| {
            let mut names = allowed.iter().map(|name| without_port(name)).chain(["localhost"]);
            host.parse::<IpAddr>().is_ok() || names.any(|name| name.eq_ignore_ascii_case(host))
        })
    })
}

fn without_port(host: &str) -> &str {
    let host = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(host, _)| host);
    host.trim_matches(['[', ']'])
}

fn route(request: &Request<Incoming>, store: &AuditStore) -> Reply {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        let refusal = reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, "Only GET and HEAD are allowed.\n");
        return with_headers(refusal, &[("allow", "GET, HEAD")]);
    }
    let state = store.state();
    let report = match (request.uri().path(), &state.latest) {
        ("/metrics", _) => return reply(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", store.metrics()),
        ("/report.json", Some(latest)) => reply(StatusCode::OK, "application/json", &latest.json),
        ("/status.json", _) => {
            let mut json = Vec::new();
            keyward_view::json(&store.status(&state), &mut json).expect("a status is valid JSON");
            reply(StatusCode::OK, "application/json", String::from_utf8_lossy(&json))
        }
        ("/page.json", Some(latest)) => reply(StatusCode::OK, "application/json", &latest.page_data),
        ("/", Some(latest)) => {
            let page = keyward_view::html::served_page(&latest.page_data, &store.status(&state));
            reply(StatusCode::OK, "text/html; charset=utf-8", page)
        }
        ("/" | "/report.json" | "/page.json", None) => {
            let failure = state.failure.map(|cause| format!("No audit has been completed yet: {}\n", safe(&cause)));
            let text = failure.unwrap_or("The first audit is under way.\n".into());
            let wait = [("retry-after", "5"), ("refresh", "5")];
            return with_headers(reply(StatusCode::SERVICE_UNAVAILABLE, TEXT, text), &wait);
        }
        _ => return reply(StatusCode::NOT_FOUND, TEXT, "There are /, /report.json, /status.json and /metrics.\n"),
    };
    with_headers(report, &[("keyward-last-audit", if state.failure.is_some() { "failure" } else { "success" })])
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<String>) -> Reply {
    let mut reply = Response::new(body.into());
    *reply.status_mut() = status;
    let headers =
        [("content-type", content_type), ("cache-control", "no-store"), ("x-content-type-options", "nosniff")];
    with_headers(reply, &headers)
}

/// Adds headers, whose names must be in lower case.
fn with_headers(mut reply: Reply, headers: &[(&'static str, &'static str)]) -> Reply {
    for &(name, value) in headers {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}
