//! Runs the binary as a user would.
#![allow(dead_code, reason = "each test program uses its own share of these")]

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{self, Child, Output, Stdio};

use assert_cmd::Command;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

pub const KEYWARD: &str = env!("CARGO_BIN_EXE_keyward");
pub const MALL_DUMP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mall/dump.rdb");
pub const MALL_SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mall/keyward.toml");

/// A developer's own settings would change the output, or send it to their webhook.
const SETTINGS: [&str; 5] = ["CLICOLOR_FORCE", "COLUMNS", "KEYWARD_NOTIFY", "REDISCLI_AUTH", "VALKEYCLI_AUTH"];

pub struct Run {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

/// Any program, with its output piped and none of [`SETTINGS`].
pub fn program(name: &str) -> process::Command {
    let mut command = process::Command::new(name);
    SETTINGS.iter().for_each(|variable| _ = command.env_remove(variable));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// keyward, to spawn and then [`finish`].
pub fn process(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> process::Command {
    let mut command = program(KEYWARD);
    command.args(arguments);
    command
}

/// keyward, to [`run`].
pub fn command(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    process(arguments).into()
}

pub fn run(command: &mut Command) -> Run {
    command.output().unwrap().into()
}

pub fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

pub fn keyward(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    run(&mut command(arguments))
}

pub fn keyward_in(folder: impl AsRef<Path>, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    run(command(arguments).current_dir(&folder))
}

/// A new folder that holds these files.
pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

impl From<Output> for Run {
    fn from(Output { status, stdout: bytes, stderr }: Output) -> Self {
        let [stdout, stderr] = [&bytes, &stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Self { code: status.code().unwrap_or_else(|| panic!("{status}: {stderr}")), bytes, stdout, stderr }
    }
}

impl Run {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.expect(0).stdout
    }

    pub fn json(&self) -> Value {
        let Self { code, stdout, stderr, .. } = self;
        serde_json::from_str(stdout).unwrap_or_else(|_| panic!("exit {code}, and no JSON: {stdout}\n{stderr}"))
    }

    #[track_caller]
    pub fn assert_failed_with(&self, cause: &str) {
        let Self { code, stdout, stderr, .. } = self;
        assert!(*code == 2 && stdout.is_empty() && stderr.contains(cause), "exit {code}: {stdout}\n{stderr}");
    }
}

pub fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// The keys that break a rule, in all families.
pub fn count_of(report: &Value, rule: &str) -> u64 {
    list(&report["findings"]).filter(|finding| finding["rule"] == rule).map(|finding| number(&finding["count"])).sum()
}
