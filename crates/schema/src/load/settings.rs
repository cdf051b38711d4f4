//! `[naming]`, `[limits]`, `[rules]` and `[kinds]`.

use std::collections::BTreeMap;

use keyward_core::{Level, nearest, units};

use super::node::{Field, Fields, Value, is_spelling_of};
use super::{Loader, Node};
use crate::kind::TOO_COMPLEX;
use crate::{BuiltIn, Case, Kind, KindDef, Kinds, Limits};

const MAX_KINDS: usize = 2000;
const MAX_KIND_STATES: usize = 100_000;

pub const LIMITS: [&str; 3] = ["max_value", "max_elements", "max_memory"];

fn parse_count(text: &str) -> Result<u64, String> {
    text.replace('_', "").parse().map_err(|_| format!("`{text}` is not a whole number, such as 5000"))
}

impl Loader {
    pub(super) fn read_naming(&mut self, node: &Node) {
        let fields = self.fields(node, "[naming]", &["separator", "namespaces", "max_length", "case"]);
        let separator = |text: &str| match text.as_bytes() {
            &[byte] if byte.is_ascii_punctuation() && !b"{}".contains(&byte) => Ok(byte),
            _ => Err("the separator must be one ASCII punctuation mark, such as `:`, `.` or `/`"),
        };
        if let Some(separator) = fields.get("separator").and_then(|node| self.parsed(node, separator)) {
            self.schema.naming.separator = separator;
            self.schema.kinds = Kinds::new(separator);
        }
        let separator = char::from(self.schema.naming.separator);
        self.schema.naming.namespaces = self
            .texts(fields.get("namespaces"))
            .iter()
            .map(|(text, _)| text.trim_end_matches(separator).into())
            .collect();
        if let Some(max_length) = fields.get("max_length").and_then(|node| self.limit(node, units::parse_size)) {
            self.schema.naming.max_length = max_length;
        }
        let cases = Case::ALL.map(|case| (case.name(), case));
        self.schema.naming.case =
            fields.get("case").and_then(|node| self.choice(node, "case", &cases)).unwrap_or_default();
    }

    pub(super) fn read_limits(&mut self, fields: &Fields<'_>, defaults: Limits) -> Limits {
        let mut read = |field, parse: fn(&str) -> _| fields.get(field).and_then(|node| self.limit(node, parse));
        Limits {
            max_value: read("max_value", units::parse_size).unwrap_or(defaults.max_value),
            max_elements: read("max_elements", parse_count).unwrap_or(defaults.max_elements),
            max_memory: read("max_memory", units::parse_size).unwrap_or(defaults.max_memory),
        }
    }

    fn limit(&mut self, node: &Node, parse: fn(&str) -> Result<u64, String>) -> Option<u64> {
        self.parsed(node, |text| match text {
            _ if is_spelling_of(text, "none") => Ok(u64::MAX),
            "0" => Err("a limit of 0 could mean nothing or anything; write \"none\" for no limit".into()),
            _ => parse(text),
        })
    }

    pub(super) fn read_rules(&mut self, node: &Node, rule_names: &[&str]) -> BTreeMap<String, Level> {
        let mut chosen = BTreeMap::new();
        let mut levels = Level::ALL.map(|level| (level.name(), level)).to_vec();
        levels.push(("warn", Level::Warning));
        for entry in self.entries(node, "[rules]") {
            let level = match entry.node.value {
                Value::Flag(false) => Some(Level::Off),
                _ => self.choice(&entry.node, "level", &levels),
            };
            match rule_names.iter().find(|name| is_spelling_of(&entry.name, name)) {
                Some(name) => chosen.extend(level.map(|level| (name.to_string(), level))),
                None => {
                    self.error(&entry.span, format!("unknown rule `{}`", entry.name))
                        .help(nearest(&entry.name, rule_names.iter().copied()));
                }
            }
        }
        chosen
    }

    pub(super) fn read_kinds(&mut self, node: &Node) {
        for entry in self.entries(node, "[kinds]") {
            if self.schema.kinds.iter().count() >= MAX_KINDS + BuiltIn::ALL.len() || self.kind_states > MAX_KIND_STATES
            {
                self.error(&entry.span, "the schema has more than the limit of 2,000 kinds, or 100,000 states in them");
                self.is_past_a_limit = true;
                return;
            }
            let kind = self.read_kind(entry);
            self.kind_states += kind.automaton().states();
            match self.schema.kinds.get(&entry.name).map(|known| known.def().clone()) {
                None => _ = self.schema.kinds.add(kind),
                Some(KindDef::BuiltIn(_)) => {
                    self.error(&entry.span, format!("`{}` is a built-in kind", entry.name)).help("choose another name");
                }
                Some(known) if known == *kind.def() => {}
                Some(_) => _ = self.error(&entry.span, format!("kind `{}` is defined twice, differently", entry.name)),
            }
        }
    }

    /// After a mistake this gives a stand-in, so that the patterns that use the kind are not reported too.
    pub(super) fn read_kind(&mut self, entry: &Field) -> Kind {
        let name = entry.name.trim();
        let kind = match &entry.node.value {
            _ if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') => {
                Some(Err("its name may hold letters, digits, `_` and `-`".into()))
            }
            Value::List(_) => Some(Kind::values(name, self.strings(Some(&entry.node)))),
            Value::Table(entries) if !entries.is_empty() => {
                let regex = self.fields(&entry.node, "a kind", &["regex"]).get("regex");
                regex.and_then(|node| self.exact_text(node)).map(|source| Kind::regex(name, source))
            }
            _ => Some(Err(r#"write a list such as ["cn", "de"], or { regex = "[0-9]+" }"#.into())),
        };
        // Finding that out is slow, so a few such kinds use up the schema's share.
        if matches!(&kind, Some(Err(cause)) if cause == TOO_COMPLEX) {
            self.kind_states += MAX_KIND_STATES / 5;
        }
        let kind = kind.map(|kind| kind.map_err(|cause| format!("kind `{name}` is invalid: {cause}")));
        kind.and_then(|kind| self.or_report(&entry.node.span, kind))
            .unwrap_or_else(|| Kind::values(name, vec![format!("\0{name}")]).expect("one value is a valid kind"))
    }
}
