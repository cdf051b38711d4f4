//! A faulty network between a client and a server.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Server;

/// A loopback TCP proxy in front of a server. It forwards faithfully until told otherwise.
#[derive(Debug)]
pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    delay: Duration,
    silent: bool,
    stopped: bool,
    /// The fault to come, and the value of `reply_bytes` that sets it off.
    planned: Option<(Fault, u64)>,
    reply_bytes: u64,
    accepted: usize,
    sockets: Vec<TcpStream>,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Cut,
    Silence,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Requests,
    Replies,
}

impl Proxy {
    /// Starts a proxy in front of this server.
    pub fn to(server: &Server) -> Self {
        Self::to_port(server.port())
    }

    /// A proxy for whatever listens on this loopback port.
    pub fn to_port(upstream: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let port = listener.local_addr().expect("the proxy's address").port();
        let shared = Arc::<Shared>::default();
        let for_acceptor = shared.clone();
        let acceptor = thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if for_acceptor.lock().stopped {
                    return;
                }
                // If the server is down, the client sees its connection closed.
                let _ = for_acceptor.link(client, upstream);
            }
        });
        Self { port, shared, acceptor: Some(acceptor) }
    }

    /// The loopback port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// `redis://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Adds this much to every round trip. Pipelined replies overlap, as on a long link.
    pub fn delay(&self, delay: Duration) {
        self.shared.update(|state| state.delay = delay);
    }

    /// Closes every open connection. New ones work.
    pub fn cut(&self) {
        self.shared.update(|state| state.strike(Fault::Cut));
    }

    /// Keeps accepting connections, but holds back all traffic until [`Self::resume`].
    pub fn silence(&self) {
        self.shared.update(|state| state.strike(Fault::Silence));
    }

    /// Lets traffic through again.
    pub fn resume(&self) {
        self.shared.update(|state| state.silent = false);
    }

    /// Calls [`Self::cut`] once, when clients have been sent exactly this many more bytes.
    pub fn cut_after(&self, reply_bytes: u64) {
        self.plan(Fault::Cut, reply_bytes);
    }

    /// Calls [`Self::silence`] once, when clients have been sent exactly this many more bytes.
    pub fn silence_after(&self, reply_bytes: u64) {
        self.plan(Fault::Silence, reply_bytes);
    }

    /// How many bytes clients have been sent.
    pub fn reply_bytes(&self) -> u64 {
        self.shared.lock().reply_bytes
    }

    /// How many connections have been forwarded.
    pub fn connections(&self) -> usize {
        self.shared.lock().accepted
    }

    fn plan(&self, fault: Fault, after: u64) {
        self.shared.update(|state| state.planned = Some((fault, state.reply_bytes + after)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.update(|state| state.stopped = true);
        // A connection wakes the acceptor, which then sees that it has to stop.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address()), self.acceptor.take()) {
            let _ = acceptor.join();
        }
        self.cut();
        self.resume();
    }
}

impl State {
    fn strike(&mut self, fault: Fault) {
        match fault {
            Fault::Cut => self.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both))),
            Fault::Silence => self.silent = true,
        }
    }

    /// Counts as many of `wanted` reply bytes as may pass, and gives the fault that follows them.
    fn admit(&mut self, wanted: usize) -> (usize, Option<Fault>) {
        let due = self.planned.take_if(|(_, at)| self.reply_bytes + wanted as u64 >= *at);
        let admitted = due.map_or(wanted, |(_, at)| (at - self.reply_bytes) as usize);
        self.reply_bytes += admitted as u64;
        (admitted, due.map(|(fault, _)| fault))
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no proxy thread panics")
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn link(self: &Arc<Self>, client: TcpStream, upstream: u16) -> std::io::Result<()> {
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream))?;
        let handles = [client.try_clone()?, server.try_clone()?];
        self.update(|state| {
            state.accepted += 1;
            // A socket with no peer has closed; keeping it would leak its descriptor.
            state.sockets.retain(|socket| socket.peer_addr().is_ok());
            state.sockets.extend(handles);
        });
        for (from, to, flow) in [(&client, &server, Flow::Requests), (&server, &client, Flow::Replies)] {
            to.set_nodelay(true)?;
            let (chunks, to, shared) = (receive(from.try_clone()?), to.try_clone()?, self.clone());
            thread::spawn(move || {
                let outcome = shared.forward(chunks, &to, flow);
                let _ = to.shutdown(if outcome.is_ok() { Shutdown::Write } else { Shutdown::Both });
            });
        }
        Ok(())
    }

    fn forward(&self, chunks: Receiver<(Instant, Vec<u8>)>, mut to: &TcpStream, flow: Flow) -> std::io::Result<()> {
        for (arrival, chunk) in chunks {
            if flow == Flow::Replies {
                let delay = self.lock().delay;
                thread::sleep(delay.saturating_sub(arrival.elapsed()));
            }
            let mut rest = &chunk[..];
            while !rest.is_empty() {
                let mut state =
                    self.changed.wait_while(self.lock(), |state| state.silent).expect("no proxy thread panics");
                let (length, fault) = if flow == Flow::Replies { state.admit(rest.len()) } else { (rest.len(), None) };
                // Silence starts first, so that a client who has read the last byte can end it.
                state.silent = matches!(fault, Some(Fault::Silence));
                drop(state);
                to.write_all(&rest[..length])?;
                rest = &rest[length..];
                if let Some(Fault::Cut) = fault {
                    self.update(|state| state.strike(Fault::Cut));
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// Reads on a thread of its own, so that a delay is counted from arrival. The bound keeps back-pressure.
fn receive(mut from: TcpStream) -> Receiver<(Instant, Vec<u8>)> {
    let (sender, receiver) = sync_channel(64);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now(), buffer[..length].to_vec())).is_err() {
                return;
            }
        }
    });
    receiver
}
