//! Runs the binary as a user would.
#![allow(dead_code, reason = "each test program uses its own share of these")]

use std::ffi::OsStr;

use assert_cmd::Command;
use serde_json::Value;

pub const MALL_DUMP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mall/dump.rdb");
pub const MALL_SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mall/keyward.toml");

pub struct Run {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keyward"));
    command.args(arguments).env_remove("COLUMNS").env_remove("CLICOLOR_FORCE").env_remove("REDISCLI_AUTH");
    command
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    Run { code: output.status.code().unwrap(), bytes: output.stdout, stdout, stderr }
}

pub fn keyward(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    run(&mut command(arguments))
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn assert_failed_with(&self, cause: &str) {
        assert!(
            self.code == 2 && self.stdout.is_empty() && self.stderr.contains(cause),
            "{}: {}",
            self.code,
            self.stderr
        );
    }
}

/// The keys that break a rule, in all families.
pub fn count_of(report: &Value, rule: &str) -> u64 {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == rule);
    findings.map(|finding| finding["count"].as_u64().unwrap()).sum()
}
