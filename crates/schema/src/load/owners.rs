//! `[owners.NAME]`: what an owner's ACL user may do beyond using its own families.

use keyward_core::nearest;

use super::{Loader, Node};
use crate::Grants;

const FIELDS: [&str; 5] = ["commands", "channels", "read", "write", "old_names"];

impl Loader {
    pub(super) fn read_owners(&mut self, node: &Node) {
        for entry in self.entries(node, "[owners]") {
            if self.has_too_many_mistakes(&entry.span) {
                return;
            }
            let fields = self.fields(&entry.node, "an owner", &FIELDS);
            let items = |field| fields.get(field).map(Node::items).unwrap_or_default().iter();
            let grants = Grants {
                commands: items("commands").filter_map(|item| self.parsed(item, parse_command)).collect(),
                channels: items("channels").filter_map(|item| self.parsed(item, parse_channel)).collect(),
                read: items("read").flat_map(|item| self.families_named(item)).collect(),
                write: items("write").flat_map(|item| self.families_named(item)).collect(),
                old_names: fields.get("old_names").is_some_and(|node| self.flag(node)),
            };
            let name = entry.name.trim();
            let of_uses = self.schema.uses.iter().filter_map(|used| used.owner.as_deref());
            let owners = self.schema.families.iter().filter_map(|family| family.owner.as_deref()).chain(of_uses);
            // A service may own nothing and only read or listen. One that is given just commands is a misspelling.
            let reaches_something = ["read", "write", "channels"].iter().any(|field| items(field).len() > 0);
            if name.is_empty() {
                self.error(&entry.span, "an owner's name can't be empty");
            } else if !reaches_something && !owners.clone().any(|owner| owner == name) {
                let help = nearest(name, owners.collect::<std::collections::BTreeSet<_>>());
                self.warning(&entry.span, format!("no family has the owner `{name}`")).help(help);
            }
            if self.schema.grants.insert(name.into(), grants).is_some() {
                self.error(&entry.span, format!("owner `{name}` is declared twice"));
            }
        }
    }

    /// The family of this name, or all the families of the use of a preset that has it.
    fn families_named(&mut self, node: &Node) -> Vec<usize> {
        let Some(name) = self.text(node) else { return Vec::new() };
        if let Some(&family) = self.schema.family_by_name.get(name) {
            return vec![family];
        }
        if let Some(used) = self.schema.uses.iter().find(|used| used.name == name) {
            return used.families.clone();
        }
        if !self.broken_families.iter().any(|broken| broken == name) && !self.is_past_a_limit {
            let uses = self.schema.uses.iter().map(|used| &*used.name);
            let help = nearest(name, self.schema.families.iter().map(|family| &*family.name).chain(uses));
            self.error(&node.span, format!("unknown family `{name}`")).help(help);
            self.has_too_many_mistakes(&node.span);
        }
        Vec::new()
    }
}

/// Takes `SCAN`, `+scan`, `client list`, `client|list` or `@pubsub`, and gives it as an ACL has it after the `+`.
fn parse_command(text: &str) -> Result<String, String> {
    let lower = text.strip_prefix('+').unwrap_or(text).to_ascii_lowercase();
    let words: Vec<_> = lower.split([' ', '|']).collect();
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    match words[..] {
        [word] if is_word(word.strip_prefix('@').unwrap_or(word)) => Ok(lower),
        [command, subcommand] if is_word(command) && is_word(subcommand) => Ok(words.join("|")),
        _ => {
            Err(format!(r#"`{}` is not a command; write one as "scan", "client|list" or "@geo""#, text.escape_debug()))
        }
    }
}

/// An ACL file can't quote, so a glob must be a single plain word.
fn parse_channel(text: &str) -> Result<String, &'static str> {
    match text.is_empty() || text.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'".contains(c)) {
        true => Err("a channel can't be empty, or hold white space, quotes or control characters; write `?` for one"),
        false => Ok(text.into()),
    }
}
