//! Accepts HTTP connections, and bounds how many there are and how long they last.
//!
//! Each takes a file descriptor, which the audits need too. So no client can keep one for long, and a new client takes
//! the place of an old one rather than wait behind it.

use std::convert::Infallible;
use std::future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{self, JoinHandle};
use tokio::time;

/// A quarter of the file descriptors that a process gets on macOS, the lowest usual limit.
const MAX_CONNECTIONS: usize = 64;
/// How long a client has to send its request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection may last in all, which ends one whose client has stopped reading.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(120);
/// The wait after a failure to accept, which is nearly always a passing lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// Makes the reply to a request.
pub type Handler = Arc<dyn Fn(&Request<Incoming>) -> Response<String> + Send + Sync>;

/// A client's connection, and the task that serves it.
struct Connection {
    task: JoinHandle<()>,
    has_asked: Arc<AtomicBool>,
}

/// Answers one request on each connection, for ever.
pub async fn accept(listener: TcpListener, handler: Handler) -> Infallible {
    // The oldest first.
    let mut open: Vec<Connection> = Vec::new();
    loop {
        let accepted = listener.accept().await;
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= MAX_CONNECTIONS || accepted.is_err() {
            close_one(&mut open).await;
        }
        match accepted {
            Ok((stream, _)) => open.push(answer(stream, Arc::clone(&handler))),
            Err(_) => time::sleep(ACCEPT_PAUSE).await,
        }
        // Requests that have arrived are answered before more connections can push them out.
        task::yield_now().await;
    }
}

/// Closes the oldest connection of the larger group: those that have sent no request, or those that are reading a
/// reply. So a crowd of one kind does not push out the other.
async fn close_one(open: &mut Vec<Connection>) {
    let has_asked = |connection: &Connection| connection.has_asked.load(Ordering::Relaxed);
    let most_have_asked = open.iter().filter(|connection| has_asked(connection)).count() * 2 > open.len();
    if let Some(oldest) = open.iter().position(|connection| has_asked(connection) == most_have_asked) {
        let task = open.remove(oldest).task;
        task.abort();
        _ = task.await;
    }
}

/// Starts a task that answers one request and hangs up.
fn answer(stream: TcpStream, handler: Handler) -> Connection {
    // With Nagle's algorithm, the end of a reply would wait 40 ms for an ACK.
    _ = stream.set_nodelay(true);
    let has_asked = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&has_asked);
    let service = service_fn(move |request| {
        flag.store(true, Ordering::Relaxed);
        future::ready(Ok::<_, Infallible>(handler(&request)))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT);
    http.keep_alive(false).half_close(true).title_case_headers(true);
    let served = time::timeout(CONNECTION_TIMEOUT, http.serve_connection(TokioIo::new(stream), service));
    Connection { task: task::spawn(async { _ = served.await }), has_asked }
}
