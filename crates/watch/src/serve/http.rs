//! The HTTP server.

use std::io::{self, Cursor};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use keyward_view::text::safe;
use socket2::SockRef;
use tiny_http::{Header, Method, Request, Response, Server};

use super::Board;

/// For a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const TEXT: &str = "text/plain; charset=utf-8";

type Reply = Response<Cursor<Vec<u8>>>;

pub struct Site {
    server: Server,
    address: SocketAddr,
    /// The names that a request may be addressed to, besides localhost and any IP address. `None` for all.
    hosts: Option<Vec<String>>,
}

impl Site {
    pub fn bind(address: &str, hosts: Vec<String>) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        // Connections inherit these. With Nagle's algorithm, the end of a reply would wait 40 ms for an ACK.
        let socket = SockRef::from(&listener);
        socket.set_tcp_nodelay(true)?;
        socket.set_keepalive(true)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let address = listener.local_addr()?;
        let hosts = (address.ip().to_canonical().is_loopback() || !hosts.is_empty()).then_some(hosts);
        Ok(Self { server: Server::from_listener(listener, None).map_err(io::Error::other)?, address, hosts })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns only if connections can no longer be accepted.
    pub fn serve(&self, board: &Arc<Board>) -> io::Error {
        loop {
            let request = match self.server.recv() {
                Ok(request) => request,
                Err(error) => return error,
            };
            let (is_welcome, board) = (self.welcomes(&request), Arc::clone(board));
            // A thread each, so that a slow reader of the page holds up no scrape.
            _ = thread::Builder::new().spawn(move || {
                let refusal = || reply(403, TEXT, "This host name is not allowed; see --allow-host.\n");
                let reply = if is_welcome { route(&request, &board) } else { refusal() };
                request.respond(reply)
            });
        }
    }

    /// A web page can point its own name at 127.0.0.1 and then read what answers there, but the name gives it away.
    fn welcomes(&self, request: &Request) -> bool {
        let Some(allowed) = &self.hosts else { return true };
        request.headers().iter().filter(|header| header.field.equiv("Host")).all(|header| {
            let host = without_port(header.value.as_str());
            let mut names = allowed.iter().map(|name| without_port(name)).chain(["localhost"]);
            host.parse::<IpAddr>().is_ok() || names.any(|name| name.eq_ignore_ascii_case(host))
        })
    }
}

fn without_port(host: &str) -> &str {
    let host = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(host, _)| host);
    host.trim_matches(['[', ']'])
}

fn route(request: &Request, board: &Board) -> Reply {
    if !matches!(request.method(), Method::Get | Method::Head) {
        return reply(405, TEXT, "Only GET and HEAD are allowed.\n").with_header(header("Allow", "GET, HEAD"));
    }
    let state = board.state();
    let report = match (request.url().split('?').next().unwrap_or_default(), &state.latest) {
        ("/metrics", _) => return reply(200, "text/plain; version=0.0.4; charset=utf-8", board.metrics()),
        ("/report.json", Some(latest)) => reply(200, "application/json", &*latest.json),
        ("/", Some(latest)) => {
            let page = state.failure.as_ref().map(|cause| with_warning(&latest.page, cause, latest.unix_seconds));
            reply(200, "text/html; charset=utf-8", page.unwrap_or_else(|| latest.page.clone()))
        }
        ("/" | "/report.json", None) => {
            let failure = state.failure.map(|cause| format!("No audit has been completed yet: {}\n", safe(&cause)));
            let text = failure.unwrap_or("The first audit is under way.\n".into());
            return reply(503, TEXT, text).with_header(header("Retry-After", "5")).with_header(header("Refresh", "5"));
        }
        _ => return reply(404, TEXT, "There are /, /report.json and /metrics.\n"),
    };
    report.with_header(header("Keyward-Last-Audit", if state.failure.is_some() { "failure" } else { "success" }))
}

/// An old page must not pass for the present.
fn with_warning(page: &str, cause: &str, unix_seconds: f64) -> String {
    let body = page.find("<body").and_then(|start| Some(start + page[start..].find('>')? + 1)).unwrap_or(page.len());
    let cause = safe(cause).replace('&', "&amp;").replace('<', "&lt;");
    let moment = keyward_schema::units::moment((unix_seconds * 1e3) as i64);
    let warning = format!(
        "<p role=\"alert\"><mark><b>The last audit failed:</b> {cause}. This report is from {moment}.</mark></p>"
    );
    [&page[..body], &warning, &page[body..]].concat()
}

fn reply(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    let headers =
        [("Content-Type", content_type), ("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")];
    let reply = Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
    headers.into_iter().fold(reply, |reply, (name, value)| reply.with_header(header(name, value)))
}

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("the header is ASCII")
}
