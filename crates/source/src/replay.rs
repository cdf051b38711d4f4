//! Turns an AOF into a dump, by having an installed server load a private copy of it.
//!
//! Only a server knows what each command does. It runs in a folder of its own, and listens only on a unix socket there.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use keyward_core::Interrupt;
use tempfile::TempDir;

use crate::aof::Aof;

/// Tried in this order, until one loads the AOF.
const PROGRAMS: [&str; 2] = ["redis-server", "valkey-server"];
const COPY: &str = "appendonly.aof";
const DUMP: &str = "dump.rdb";
const LOG: &str = "log";
const SOCKET: &str = "socket";
const SETTINGS: &str = "port 0\nunixsocket socket\nappendonly yes\naof-load-truncated yes\nappendfsync no\n\
                        auto-aof-rewrite-percentage 0\nsave \"\"\ndatabases 1024\n";
/// A server runs whatever its AOF holds. These reach other hosts or files, and no server logs them, so they are removed.
const REMOVED_COMMANDS: [&str; 8] =
    ["CONFIG", "DEBUG", "MIGRATE", "MODULE", "REPLICAOF", "SLAVEOF", "FAILOVER", "SHUTDOWN"];
const POLL: Duration = Duration::from_millis(20);

/// The dump that a replay left, which is deleted with this.
pub struct Replayed {
    folder: TempDir,
    /// Why the dump may lack some of the AOF's changes.
    pub failure: Option<&'static str>,
}

impl Replayed {
    /// Replays the AOF with the first server on `PATH` that can.
    pub fn of(aof: &Aof, interrupt: &Interrupt) -> Result<Self> {
        ensure!(cfg!(unix), "an AOF can't be replayed on Windows; name a dump instead, or use WSL");
        let mut outcome = None;
        for program in PROGRAMS.into_iter().filter(|program| is_installed(program)) {
            match Self::with(program, aof, interrupt).with_context(|| format!("{program} could not replay it")) {
                Ok(replayed) => return Ok(replayed),
                Err(error) => outcome = outcome.or(Some(error)),
            }
            interrupt.check()?;
        }
        Err(outcome.context(
            "an AOF is read by having a server replay it, and none is on PATH; install redis-server or valkey-server, \
             as new as the one that wrote it, or name a dump instead",
        )?)
    }

    /// Where the dump is.
    pub fn dump(&self) -> PathBuf {
        self.folder.path().join(DUMP)
    }

    fn with(program: &str, aof: &Aof, interrupt: &Interrupt) -> Result<Self> {
        let folder = system::private_folder()?;
        let at = |name| folder.path().join(name);
        let mut copy = File::create(at(COPY))?;
        aof.copy_to(&mut copy, interrupt)?;
        let size = copy.metadata()?.len();
        let removals: String = REMOVED_COMMANDS.map(|command| format!("rename-command {command} \"\"\n")).concat();
        fs::write(at("server.conf"), [SETTINGS, &removals].concat())?;
        let log = File::create(at(LOG))?;
        let mut command = Command::new(program);
        command.arg("./server.conf").current_dir(&folder).stdin(Stdio::null()).stderr(log.try_clone()?).stdout(log);
        let mut server = Running(command.spawn()?);
        let watchdog = watch_over(&server)?;
        let read_log = || fs::read(at(LOG)).map(|log| String::from_utf8_lossy(&log).into_owned());
        while !save(&at(SOCKET), interrupt)? {
            if let Some(status) = server.0.try_wait()? {
                interrupt.check()?;
                bail!("{}", cause_in(&read_log()?).map_or(format!("it ended with {status}"), Into::into));
            }
            interrupt.sleep(POLL)?;
        }
        drop((watchdog, server));
        // The server goes on after a command that fails, and cuts a last command that is not whole off its copy.
        let failure = if read_log()?.contains("== CRITICAL ==") {
            Some("some of the AOF's commands failed in the replay; the installed server may be older than its writer")
        } else {
            (copy.metadata()?.len() < size).then_some("the AOF is cut off in the middle of a command or transaction")
        };
        // Only the dump is still needed.
        copy.set_len(0)?;
        Ok(Self { folder, failure })
    }
}

/// A process that is ended when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it is already gone.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A shell that ends the server if this process is killed, which closes the shell's input. The server would else keep
/// a whole keyspace in memory for ever.
fn watch_over(Running(server): &Running) -> io::Result<Running> {
    let script = format!("read -r _; kill -9 {}", server.id());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Running)
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// Has the server write its dump. `false` while it is not listening, or still loading.
fn save(socket: &Path, interrupt: &Interrupt) -> Result<bool> {
    let mut stream = match system::connect(socket, POLL) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => bail!("{error}; set TMPDIR to a shorter path"),
        Err(_) => return Ok(false),
        Ok(stream) => BufReader::new(stream),
    };
    _ = stream.get_mut().write_all(b"SAVE\r\n");
    let mut reply = String::new();
    while stream.read_line(&mut reply).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
        interrupt.check()?;
    }
    match reply.trim_end() {
        "+OK" => Ok(true),
        reply if reply.is_empty() || reply.starts_with("-LOADING") || reply.starts_with("-BUSY") => Ok(false),
        _ => bail!("it could not save a dump in the temporary folder; set TMPDIR to one with more room"),
    }
}

/// Why a server gave up, in our own words, since its log may quote keys.
fn cause_in(log: &str) -> Option<&'static str> {
    const CAUSES: [(&str, &str); 7] = [
        ("Can't handle RDB format", "the AOF is in a newer format; install a server as new as its writer"),
        ("Wrong signature", "the AOF's base is of another product; install the server that wrote it"),
        ("Unknown command", "the AOF has a command of a module or a newer server, or one that no server logs"),
        ("no matching module", "the AOF holds a module's data, and the replay loads no modules"),
        (
            "Bad file format",
            "the AOF is damaged, or written by another product or a newer server; try with valkey-server, or a \
             newer server, on PATH",
        ),
        ("Unexpected end of file", "the AOF is cut off"),
        ("RDB", "the dump that the AOF starts with is damaged, cut off or too new"),
    ];
    CAUSES.into_iter().find(|(sign, _)| log.contains(sign)).map(|(_, cause)| cause)
}

#[cfg(unix)]
mod system {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// A temporary folder that no other user can enter.
    pub fn private_folder() -> io::Result<TempDir> {
        tempfile::Builder::new().prefix("keyward-aof-").permissions(fs::Permissions::from_mode(0o700)).tempdir()
    }

    pub fn connect(socket: &Path, timeout: Duration) -> io::Result<UnixStream> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(timeout))?;
        Ok(stream)
    }
}

#[cfg(not(unix))]
mod system {
    use super::*;

    pub fn private_folder() -> io::Result<TempDir> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn connect(_: &Path, _: Duration) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
