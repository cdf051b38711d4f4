//! Real servers other than Redis and Valkey, which only their own tests start.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Stdio};

use redis::{Client, Connection};
use tempfile::TempDir;

use crate::port::Port;
use crate::wait::holds_in_time;
use crate::{Process, tools_folder};

/// A program that `scripts/setup/services.sh` has installed, or else the one on `PATH`.
fn program(name: &str) -> Command {
    let installed = tools_folder().join("tools").join(name).join("bin").join(name);
    Command::new(if installed.is_file() { installed } else { name.into() })
}

/// Runs `command` in `dir`, and waits until it listens on the port.
fn serve(mut command: Command, dir: &TempDir, port: &Port) -> Process {
    let log_path = dir.path().join("log");
    let log = File::create(&log_path).expect("creating the log");
    command.current_dir(dir).stdin(Stdio::null()).stderr(log.try_clone().expect("sharing the log")).stdout(log);
    let child = command.spawn();
    let child = Process(child.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it")));
    let is_up = holds_in_time(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port.number)).is_ok());
    assert!(is_up, "{command:?} did not start:\n{}", fs::read_to_string(log_path).unwrap_or_default());
    child
}

/// An empty Kvrocks on a free loopback port.
pub struct Kvrocks {
    /// First, so that it ends before its folder and port are given up.
    _child: Process,
    _dir: TempDir,
    port: Port,
}

impl Kvrocks {
    /// Starts it, and waits until it listens.
    pub fn start() -> Self {
        let (dir, port) = (TempDir::with_prefix("keyward-").expect("a temporary folder"), Port::claim());
        let mut command = program("kvrocks");
        command.args(["--bind", "127.0.0.1", "--port", &port.number.to_string(), "--workers", "2", "--dir", "."]);
        Self { _child: serve(command, &dir, &port), _dir: dir, port }
    }

    /// `redis://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port.number)
    }

    /// A new connection.
    pub fn connection(&self) -> Connection {
        Client::open(self.url()).and_then(|client| client.get_connection()).expect("connecting to Kvrocks")
    }
}
