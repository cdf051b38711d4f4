//! The binary against running servers.

mod access;
mod addresses;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod harm;
mod kvrocks;
mod memory;
mod mock;
mod shards;
mod tls;
mod topologies;

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};

use keyward_testkit::{Server, Shop, Target, Truth, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use common::{Run, count_of as count, finish, list, number, signal};

/// A folder to run keyward in.
struct Desk(TempDir);

impl Desk {
    fn with_schema(text: &str) -> Self {
        Self(common::folder_with(&[("keyward.toml", text)]))
    }

    fn shop() -> Self {
        Self::with_schema(Shop::SCHEMA)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn files(&self) -> Vec<String> {
        let names = self.0.path().read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = common::process(words);
        command.current_dir(&self.0);
        command
    }

    fn run(&self, words: &[&str]) -> Run {
        finish(self.command(words).spawn().unwrap())
    }

    /// The timeout is long, so that a loaded machine can't reach it, unless the words set their own.
    fn start_audit(&self, words: &[&str]) -> Child {
        let timeout: &[&str] = if words.contains(&"--timeout") { &[] } else { &["--timeout", "100s"] };
        self.command(&[&["audit", "--format", "json", "--fail-on", "never"], timeout, words].concat()).spawn().unwrap()
    }

    fn audit(&self, words: &[&str]) -> Run {
        finish(self.start_audit(words))
    }
}

impl Run {
    #[track_caller]
    fn complete(&self) -> Value {
        let report = self.json();
        assert_eq!((self.code, &report["complete"]), (0, &Value::Bool(true)), "{}", report["sources"]);
        report
    }

    #[track_caller]
    fn incomplete(&self, cause: &str) -> Value {
        let report = self.json();
        assert_eq!((self.code, &report["complete"]), (2, &Value::Bool(false)));
        assert!(report["sources"][0]["failure"].as_str().unwrap().contains(cause), "{}", report["sources"]);
        report
    }

    #[track_caller]
    fn fails_in_one_line(&self, cause: &str) {
        self.assert_failed_with(cause);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
    }

    #[track_caller]
    fn matches(&self, truth: &Truth) -> Value {
        let report = self.complete();
        assert_eq!(
            (&report["totals"]["keys"], &report["totals"]["no_ttl"]),
            (&truth.keys.into(), &truth.no_ttl.into())
        );
        let declared = list(&report["families"]).filter(|family| family["declared"] == true && family["keys"] != 0);
        let declared: BTreeMap<_, _> =
            declared.map(|family| (family["name"].as_str().unwrap(), number(&family["keys"]))).collect();
        assert_eq!(declared, truth.families);
        for (rule, &keys) in &truth.rules {
            assert_eq!(count(&report, rule), keys, "{rule}");
        }
        report
    }
}

fn is_unchecked(report: &Value, rule: &str) -> bool {
    list(&report["not_checked"]).any(|gap| gap["rule"] == rule)
}

fn fill(target: &impl Target, prefix: &str, keys: u32) {
    target.load(|loader| (0..keys).for_each(|id| loader.send("SET", format!("{prefix}{id}"), &["x"])));
}

fn calls(server: &Server, command: &str) -> u64 {
    let line = server.info(&format!("cmdstat_{command}")).unwrap_or("calls=0".into());
    line.split(['=', ',']).nth(1).unwrap().parse().unwrap()
}

fn wait_for_scan(server: &Server) {
    wait_until("the scan is under way", || calls(server, "scan") > 4);
}
