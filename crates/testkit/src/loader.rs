//! Bulk writing, as fast as the server can take it.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};

use crate::cluster::SLOTS;
use crate::{Cluster, Sentinel, Server, slot};

const END: &str = "end of the load";

/// Something that keys can be written to.
pub trait Target {
    /// Which server takes which slots.
    fn shards(&self) -> Vec<(Range<usize>, &Server)>;

    /// Sends the commands that `write` makes, and waits until all have run. Panics if one failed.
    fn load<T>(&self, write: impl FnOnce(&mut Loader) -> T) -> T {
        let mut loader = Loader { pipes: Vec::new(), pipe_of_slot: vec![0; SLOTS] };
        for (slots, server) in self.shards() {
            loader.pipe_of_slot[slots].fill(loader.pipes.len());
            loader.pipes.push(Pipe::open(server));
        }
        let outcome = write(&mut loader);
        loader.pipes.into_iter().for_each(Pipe::finish);
        outcome
    }
}

impl Target for Server {
    fn shards(&self) -> Vec<(Range<usize>, &Server)> {
        vec![(0..SLOTS, self)]
    }
}

impl Target for Sentinel {
    fn shards(&self) -> Vec<(Range<usize>, &Server)> {
        self.primary().shards()
    }
}

impl Target for Cluster {
    fn shards(&self) -> Vec<(Range<usize>, &Server)> {
        self.slot_owners()
    }
}

/// Pipelines commands without waiting for replies; see [`Target::load`].
#[derive(Debug)]
pub struct Loader {
    pipes: Vec<Pipe>,
    pipe_of_slot: Vec<usize>,
}

impl Loader {
    /// Queues `COMMAND KEY ARGUMENTS…` for the server that owns the key.
    pub fn send(&mut self, command: &str, key: impl AsRef<[u8]>, arguments: &[impl AsRef<[u8]>]) {
        let key = key.as_ref();
        let pipe = if self.pipes.len() == 1 { 0 } else { self.pipe_of_slot[usize::from(slot(key))] };
        self.pipes[pipe].send(command, key, arguments);
    }
}

#[derive(Debug)]
struct Pipe {
    requests: BufWriter<UnixStream>,
    replies: JoinHandle<Result<(), String>>,
}

impl Pipe {
    const NO_ARGUMENTS: &[&str] = &[];

    fn open(server: &Server) -> Self {
        let socket = UnixStream::connect(server.socket_path()).expect("connecting to load keys");
        let replies = socket.try_clone().expect("sharing the socket");
        let replies = thread::spawn(|| check_replies(replies));
        let mut pipe = Self { requests: BufWriter::with_capacity(64 << 10, socket), replies };
        if let Some(password) = &server.settings.password {
            pipe.send("AUTH", password.as_bytes(), Self::NO_ARGUMENTS);
        }
        pipe
    }

    fn send(&mut self, command: &str, key: &[u8], arguments: &[impl AsRef<[u8]>]) {
        let mut digits = itoa::Buffer::new();
        let mut write = |parts: &[&[u8]]| {
            parts.iter().try_for_each(|part| self.requests.write_all(part)).expect("the server takes the load");
        };
        write(&[b"*", digits.format(arguments.len() + 2).as_bytes(), b"\r\n"]);
        for word in [command.as_bytes(), key].into_iter().chain(arguments.iter().map(AsRef::as_ref)) {
            write(&[b"$", digits.format(word.len()).as_bytes(), b"\r\n", word, b"\r\n"]);
        }
    }

    fn finish(mut self) {
        self.send("ECHO", END.as_bytes(), Self::NO_ARGUMENTS);
        self.requests.flush().expect("the server takes the load");
        if let Err(error) = self.replies.join().expect("reading replies") {
            panic!("the load failed: {error}");
        }
    }
}

/// Reads up to the echo of [`END`], and gives the first error. Write commands answer in lines.
fn check_replies(socket: UnixStream) -> Result<(), String> {
    let (mut replies, mut line, mut outcome) = (BufReader::new(socket), Vec::new(), Ok(()));
    while replies.read_until(b'\n', &mut line).map_err(|error| error.to_string())? > 0 {
        if line.starts_with(END.as_bytes()) {
            return outcome;
        }
        if line.starts_with(b"-") && outcome.is_ok() {
            outcome = Err(String::from_utf8_lossy(&line[1..]).into_owned());
        }
        line.clear();
    }
    outcome.and(Err("the server closed the connection".to_owned()))
}
