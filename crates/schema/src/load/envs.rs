//! `[envs.NAME]`.

use std::collections::{BTreeMap, BTreeSet};

use keyward_core::{Address, nearest};

use super::{Loader, Node};
use crate::{Env, Param, Span};

const MAX_ENVS: usize = 1000;
const MAX_PREFIX_LENGTH: usize = 1000;

impl Loader {
    pub(super) fn read_envs(&mut self, node: &Node) {
        let entries = self.entries(node, "[envs]");
        if let Some(extra) = entries.get(MAX_ENVS) {
            self.error(&extra.span, format!("the schema has more than the limit of {MAX_ENVS} envs"));
            return;
        }
        let mut servers: Vec<(&str, Address, &Span)> = Vec::new();
        for entry in entries {
            let fields = self.fields(&entry.node, "an env", &["url", "prefix", "only", "protected"]);
            let url = fields.get("url").and_then(|node| {
                let url: Address = self.parsed(node, str::parse)?;
                if url.password.is_some() {
                    self.error(&node.span, "a schema must not hold a password")
                        .help("give it in REDISCLI_AUTH or a file; for a user name alone, write `redis://name:@host`");
                }
                if let Some((other, _, span)) = servers.iter().find(|(_, other, _)| other.shares_server_with(&url)) {
                    self.warning(&node.span, format!("envs `{other}` and `{}` share one server", entry.name))
                        .related((*span).clone(), "the same host and port")
                        .help("one FLUSHALL empties both, whatever their db; give each env its own instance");
                }
                servers.push((&entry.name, url.clone(), &node.span));
                Some(url)
            });
            let prefix = fields.get("prefix").and_then(|node| {
                let prefix = self.exact_text(node)?;
                let is_valid = prefix.trim() == prefix && prefix.len() <= MAX_PREFIX_LENGTH;
                let cause = "a prefix can't start or end with white space, or be longer than 1,000 bytes";
                self.or_report(&node.span, is_valid.then_some(prefix).ok_or(cause))
            });
            let env = Env {
                name: entry.name.clone(),
                url,
                prefix: prefix.unwrap_or_default().into(),
                only: fields.get("only").map(|node| self.read_only(node)).unwrap_or_default(),
                protected: fields.get("protected").is_some_and(|node| self.flag(node)),
            };
            self.schema.envs.push(env);
        }
    }

    fn read_only(&mut self, node: &Node) -> BTreeMap<String, Vec<String>> {
        let mut only = BTreeMap::new();
        for entry in self.entries(node, "`only`") {
            let all = || self.schema.families.iter().flat_map(|family| family.pattern.params());
            let params: Vec<Param> = all().filter(|param| param.name == entry.name).cloned().collect();
            if params.is_empty() && self.broken_families.is_empty() {
                let help = nearest(&entry.name, all().map(|param| &*param.name).collect::<BTreeSet<_>>());
                self.error(&entry.span, format!("no family has a parameter `{}`", entry.name)).help(help);
            }
            let values = self.texts(Some(&entry.node));
            for (value, span) in values.iter().filter(|_| !params.is_empty()) {
                if !params.iter().any(|param| param.kind.accepts(value.as_bytes())) {
                    self.error(span, format!("`{value}` is not of kind `{}`", params[0].kind.name()));
                }
            }
            only.insert(entry.name.clone(), values.into_iter().map(|(value, _)| value.into()).collect());
        }
        only
    }
}
