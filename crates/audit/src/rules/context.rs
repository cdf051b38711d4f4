//! What a rule may look at once every key has been counted.

use keyward_core::{Health, ValueType};
use keyward_infer::FamilyFinder;
use keyward_schema::{Naming, Schema, Scope, Verdict};

use super::shell;
use crate::report::{Sample, Source};
use crate::stats::group::Group;
use crate::stats::shards::Shard;

/// The words that make a suggested command reach the same keys with the same schema.
#[derive(Clone, Default)]
pub struct Commands {
    /// For commands that read keys.
    pub sources: Vec<String>,
    /// For commands that change keys. `None` if the keys came from dumps, or from several servers.
    pub address: Option<String>,
    /// Such as `--schema` and `--env`, with their values.
    pub options: Vec<String>,
}

impl Commands {
    /// The shell line for a keyward command that reads the same sources.
    pub fn read(&self, command: &str, arguments: &[&str]) -> String {
        self.line(command, self.sources.iter().map(String::as_str), arguments)
    }

    /// The shell line for a keyward command that changes the same server. It says `ADDRESS` if there is no one server.
    pub fn change(&self, command: &str, arguments: &[&str]) -> String {
        self.line(command, [self.address.as_deref().unwrap_or("ADDRESS")], arguments)
    }

    fn line<'w>(
        &'w self,
        command: &'w str,
        target: impl IntoIterator<Item = &'w str>,
        arguments: &[&'w str],
    ) -> String {
        let options = self.options.iter().map(String::as_str);
        let words = ["keyward", command].into_iter().chain(target).chain(options).chain(arguments.iter().copied());
        shell::join(words)
    }
}

pub struct Context<'a> {
    pub scope: Scope<'a>,
    pub inferred: &'a Schema,
    pub groups: &'a [Group<'a>],
    pub sources: &'a [Source],
    pub commands: &'a Commands,
    /// The shards that the tallies tell apart.
    pub shards: &'a [Shard],
    /// Whether those shards are only planned.
    pub is_forecast: bool,
    /// Whether a message may show what is otherwise masked.
    pub reveal: bool,
}

impl<'a> Context<'a> {
    pub fn now_ms(&self) -> i64 {
        self.sources.iter().map(|source| source.now_ms).min().unwrap_or(0)
    }

    pub fn is_complete(&self) -> bool {
        self.sources.iter().all(|source| source.failure.is_none())
    }

    pub fn sample(&self) -> Option<Sample> {
        Sample::of(self.sources)
    }

    /// For a figure that goes into a message. The others are scaled on the finished report.
    pub fn estimate(&self, counted: u64) -> u64 {
        self.sample().map_or(counted, |sample| sample.estimate(counted))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Health> + use<'a> {
        self.sources.iter().flat_map(|source| &source.nodes)
    }

    /// Why a rule about running servers can't be checked, if none of them `tells` what it needs.
    pub fn lacks_health(&self, tells: fn(&Health) -> bool) -> Option<&'static str> {
        let has_nodes = self.nodes().next().is_some();
        (!self.nodes().any(tells)).then_some(if has_nodes { "INFO does not tell" } else { "it takes a running server" })
    }

    pub fn naming(&self) -> &'a Naming {
        if self.scope.is_declared { &self.scope.schema.naming } else { &self.inferred.naming }
    }

    /// The command that lists a finding's keys.
    pub fn list(&self, group: &Group<'_>, rule: &str) -> String {
        self.commands.read("keys", &["--family", &group.name, "--rule", rule])
    }

    pub fn fix_ttl(&self, group: &Group<'_>) -> String {
        self.commands.change("fix-ttl", &["--family", &group.name])
    }
}

/// Gives the name of the report's group that a key was counted in. Its type may be unknown.
pub fn group_finder<'a>(
    scope: Scope<'a>,
    inferred: &'a Schema,
    mut finder: FamilyFinder,
) -> impl FnMut(&[u8], ValueType) -> Option<String> + use<'a> {
    let mut classifier = scope.classifier();
    move |name, value_type| {
        let declared = match value_type {
            ValueType::Unknown => classifier.classify(name),
            _ => classifier.classify_typed(name, value_type.as_str()),
        };
        let (schema, verdict) = match declared {
            Verdict::Unknown => (inferred, finder.classify(name, value_type)),
            _ => (scope.schema, declared),
        };
        schema.group_of(verdict).map(|number| schema.group(number).name())
    }
}
