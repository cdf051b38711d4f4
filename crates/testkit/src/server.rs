//! One server process, which the other topologies are made of.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use redis::{Client, Connection, ErrorKind, FromRedisValue, RedisResult, ServerErrorKind, Value};
use tempfile::TempDir;

use crate::port::Port;
use crate::wait::{PATIENCE, holds_in_time};
use crate::{Binary, Process, Tls};

const CONFIG: &str = "server.conf";
const DUMP: &str = "dump.rdb";
const LOG: &str = "server.log";
const SOCKET: &str = "server.sock";

/// The settings of a server that has yet to start.
#[derive(Clone, Debug, Default)]
pub struct ServerBuilder {
    binary: Option<Binary>,
    config: String,
    dump: Option<PathBuf>,
    pub(crate) password: Option<String>,
    tls: Option<Tls>,
    sentinel: bool,
}

impl ServerBuilder {
    /// Runs this program instead of [`Binary::newest`].
    pub fn binary(mut self, binary: &Binary) -> Self {
        self.binary = Some(binary.clone());
        self
    }

    /// Adds a line to the configuration file. `value` is written as it is, so it may hold several words.
    pub fn config(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.config += &format!("{name} {value}\n");
        self
    }

    /// Starts from a copy of this dump.
    pub fn dump(mut self, path: impl AsRef<Path>) -> Self {
        self.dump = Some(path.as_ref().to_owned());
        self
    }

    /// Protects the default user. [`Server::connection`] logs in; [`Server::url`] leaves the password out.
    pub fn password(mut self, password: &str) -> Self {
        self.password = Some(password.to_owned());
        self.config("requirepass", format!("{password:?}")).config("masterauth", format!("{password:?}"))
    }

    /// Speaks only TLS on its port, and asks for a client certificate unless `tls-auth-clients` is set to `no`.
    pub fn tls(mut self, tls: &Tls) -> Self {
        self.tls = Some(tls.clone());
        self
    }

    /// The same settings, without the data.
    pub(crate) fn empty(&self) -> Self {
        Self { dump: None, ..self.clone() }
    }

    /// A Sentinel that can talk to servers with these settings.
    pub(crate) fn watcher(&self) -> Self {
        Self { binary: self.binary.clone(), tls: self.tls.clone(), sentinel: true, ..Self::default() }
    }

    pub(crate) fn program(&self) -> &Binary {
        self.binary.as_ref().unwrap_or_else(|| Binary::newest())
    }

    /// Starts the server and waits until it has loaded its data.
    pub fn start(&self) -> Server {
        let mut attempts = 1..10;
        loop {
            let mut server = self.prepare();
            match server.spawn().and_then(|()| server.loaded()) {
                Ok(()) => return server,
                // Only a program that is not a test can hold a claimed port.
                Err(log) if log.contains("Address already in use") && attempts.next().is_some() => {}
                Err(log) => panic!("{} did not start:\n{log}", server.binary()),
            }
        }
    }

    fn prepare(&self) -> Server {
        let server = Server {
            settings: self.clone(),
            dir: TempDir::with_prefix("keyward-").expect("a temporary folder"),
            port: Port::claim(),
            child: None,
        };
        if let Some(dump) = &self.dump {
            fs::copy(dump, server.dump_path()).unwrap_or_else(|error| panic!("{}: {error}", dump.display()));
        }
        let mut config = format!("bind 127.0.0.1\nport {}\nunixsocket {:?}\n", server.port(), server.socket_path());
        config += "save \"\"\nrepl-diskless-sync-delay 0\n";
        if server.binary().has_redis(7, 0) {
            config += "enable-debug-command yes\n";
        }
        if let Some(tls) = &self.tls {
            config += &tls.server_config(server.port());
        }
        fs::write(server.dir().join(CONFIG), config + &self.config).expect("writing the configuration");
        server
    }
}

/// A real server on a free loopback port and a unix socket, with DEBUG enabled and no automatic saving.
#[derive(Debug)]
pub struct Server {
    pub(crate) settings: ServerBuilder,
    /// First, so that it ends before its folder and port are given up.
    child: Option<Process>,
    dir: TempDir,
    port: Port,
}

impl Server {
    /// Starts the default server, empty.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Starts each of [`Binary::all`] in turn, and prints its name so that a failing test shows which it was.
    pub fn every() -> impl Iterator<Item = Self> {
        Binary::all().iter().map(|binary| {
            println!("on {binary}");
            Self::builder().binary(binary).start()
        })
    }

    /// Begins to set up a server with options of its own.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// The executable that it runs.
    pub fn binary(&self) -> &Binary {
        self.settings.program()
    }

    /// The loopback port that it listens on.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    /// `redis://127.0.0.1:PORT`, or `rediss://` with TLS.
    pub fn url(&self) -> String {
        let scheme = if self.settings.tls.is_some() { "rediss" } else { "redis" };
        format!("{scheme}://{}", self.address())
    }

    /// Where its Unix socket is.
    pub fn socket_path(&self) -> PathBuf {
        self.dir().join(SOCKET)
    }

    /// `unix://PATH`
    pub fn socket_url(&self) -> String {
        format!("unix://{}", self.socket_path().display())
    }

    /// The server's working folder, deleted with it.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// What the server has logged since it last started.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(LOG)).expect("reading the log")).into_owned()
    }

    /// A new connection to database 0, logged in. It goes through the unix socket, so it needs no TLS.
    #[track_caller]
    pub fn connection(&self) -> Connection {
        match self.try_connection() {
            Ok(connection) => connection,
            Err(error) => panic!("cannot connect to {}: {error}\n{}", self.binary(), self.log()),
        }
    }

    fn try_connection(&self) -> RedisResult<Connection> {
        let mut connection = Client::open(self.socket_url())?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        if let Some(password) = &self.settings.password {
            redis::cmd("AUTH").arg(password).exec(&mut connection)?;
        }
        Ok(connection)
    }

    /// Runs one command on a connection of its own. The words may be text or bytes.
    pub fn try_query<T: FromRedisValue>(&self, command: &[impl AsRef<[u8]>]) -> RedisResult<T> {
        let mut request = redis::Cmd::new();
        for word in command {
            request.arg(word.as_ref());
        }
        request.query(&mut self.try_connection()?)
    }

    /// [`Self::try_query`], for a command that must succeed.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &[impl AsRef<[u8]>]) -> T {
        match self.try_query(command) {
            Ok(reply) => reply,
            Err(error) => panic!("{} on {}: {error}", command[0].as_ref().escape_ascii(), self.binary()),
        }
    }

    /// [`Self::query`], for a reply that does not matter.
    #[track_caller]
    pub fn run(&self, command: &[impl AsRef<[u8]>]) {
        self.query::<Value>(command);
    }

    /// One field of `INFO everything`.
    #[track_caller]
    pub fn info(&self, field: &str) -> Option<String> {
        let info: String = self.query(&["INFO", "everything"]);
        info.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }

    /// Runs SAVE and gives the dump's path. The next save replaces the file, and it is deleted with the server.
    #[track_caller]
    pub fn save(&self) -> PathBuf {
        let mut connection = self.connection();
        connection.set_read_timeout(None).expect("a large save may take minutes");
        redis::cmd("SAVE").exec(&mut connection).expect("SAVE");
        self.dump_path()
    }

    fn dump_path(&self) -> PathBuf {
        self.dir().join(DUMP)
    }

    /// Ends the process as a crash would. Its port and files stay reserved for [`Self::restart`].
    pub fn kill(&mut self) {
        self.child = None;
    }

    /// Kills the server if it runs, and starts it again on the same port with the data it last saved.
    pub fn restart(&mut self) {
        self.begin_restart();
        self.wait_until_loaded();
    }

    /// [`Self::restart`], but returns as soon as the server listens. With `key-load-delay` it then answers LOADING.
    pub fn begin_restart(&mut self) {
        self.kill();
        if let Err(log) = self.spawn() {
            panic!("{} did not restart:\n{log}", self.binary());
        }
    }

    /// Waits until it has loaded its data and answers commands.
    pub fn wait_until_loaded(&self) {
        if let Err(log) = self.loaded() {
            panic!("{} did not load its data:\n{log}", self.binary());
        }
    }

    /// Waits until the server takes commands. The error is its log.
    fn loaded(&self) -> Result<(), String> {
        let loading = ErrorKind::Server(ServerErrorKind::BusyLoading);
        let mut failure = None;
        let settled = holds_in_time(|| {
            failure = self.try_query::<Value>(&["PING"]).err();
            failure.as_ref().is_none_or(|error| error.kind() != loading)
        });
        if settled && !failure.is_some_and(|error| error.is_io_error()) { Ok(()) } else { Err(self.log()) }
    }

    /// Freezes the process: connections are still accepted, and nothing is answered until [`Self::resume`].
    pub fn pause(&self) {
        let pid = self.signal(Signal::SIGSTOP);
        waitpid(pid, Some(WaitPidFlag::WUNTRACED)).expect("waiting for the server to freeze");
    }

    /// Lets a paused server run again.
    pub fn resume(&self) {
        self.signal(Signal::SIGCONT);
    }

    fn signal(&self, signal: Signal) -> Pid {
        let pid = Pid::from_raw(self.child.as_ref().expect("the server was killed").0.id().cast_signed());
        kill(pid, signal).expect("signalling the server");
        pid
    }

    /// Starts the process and waits until it listens. The error is its log.
    fn spawn(&mut self) -> Result<(), String> {
        let log = File::create(self.dir().join(LOG)).expect("creating the log");
        let mut command = Command::new(&self.binary().path);
        command.arg(self.dir().join(CONFIG)).current_dir(self.dir());
        command.args(self.settings.sentinel.then_some("--sentinel"));
        command.stdin(Stdio::null()).stderr(log.try_clone().expect("sharing the log")).stdout(log);
        let socket = self.socket_path();
        let Process(child) = self.child.insert(Process(command.spawn().map_err(|error| error.to_string())?));
        // The socket, unlike the port, can only be this server's.
        let mut listening = false;
        holds_in_time(|| {
            listening = UnixStream::connect(&socket).is_ok();
            listening || !matches!(child.try_wait(), Ok(None))
        });
        if listening { Ok(()) } else { Err(self.log()) }
    }
}
