//! What a rule may look at once every key has been counted.

use keyward_schema::{Classifier, Naming, Schema, Verdict};

use crate::group::{Group, env_entry};
use crate::report::Source;
use crate::slots::TaggedSlots;
use crate::{Scope, route_entry};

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
    pub fn read(&self, command: &str, arguments: &[&str]) -> String {
        self.line(command, self.sources.iter().map(String::as_str), arguments)
    }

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
        shlex::Quoter::new().allow_nul(true).join(words).expect("quoting fails only on NUL")
    }
}

pub struct Context<'a> {
    pub scope: Scope<'a>,
    pub inferred: &'a Schema,
    pub groups: &'a [Group<'a>],
    pub sources: &'a [Source],
    pub slots: &'a TaggedSlots,
    pub commands: &'a Commands,
}

impl<'a> Context<'a> {
    pub fn now_ms(&self) -> i64 {
        self.sources.iter().map(|source| source.now_ms).min().unwrap_or(0)
    }

    pub fn is_complete(&self) -> bool {
        self.sources.iter().all(|source| source.failure.is_none())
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

    /// Gives the group that a name was counted in.
    pub fn group_finder(&self) -> impl FnMut(&[u8]) -> Option<&'a Group<'a>> + use<'a> {
        let (groups, schema, inferred) = (self.groups, self.scope.schema, self.inferred);
        let mut classifiers = [(schema, self.scope.classifier()), (inferred, Classifier::new(inferred, None))];
        move |name| {
            classifiers.iter_mut().find_map(|(schema, classifier)| {
                let entry = match classifier.classify(name) {
                    Verdict::Claimed { route, .. } => route_entry(schema, &schema.routes[route as usize]),
                    Verdict::OtherEnv { env } => env_entry(schema, usize::from(env)),
                    Verdict::Unknown => return None,
                };
                groups.iter().find(|group| group.name == entry)
            })
        }
    }
}
