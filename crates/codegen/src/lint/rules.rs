//! What is wrong with a use of Redis.

use std::path::Path;

use keyward_core::Level;
use keyward_schema::{Family, Form};
use tree_sitter::Node;

use super::bindings::{File, Place};
use super::calls::Use;
use super::commands::Effect;
use super::keys::is_spread;
use super::names::{Match, Names};
use super::syntax::{Expr, unwrapped};
use super::template::{Evaluator, HOLE};
use super::{Finding, Position};
use crate::builders::Language;

const ONE_DATABASE: &str = "keep to db 0, and tell envs apart by prefix or by server";

/// A rule of the lint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// A family's key is put together by hand, and not by its builder.
    HandWrittenKey,
    /// A key matches nothing in the schema.
    UnknownKey,
    /// A key has one of a family's old names.
    LegacyName,
    /// A key has a format that was retired.
    RetiredKey,
    /// A write sets no expiry where the family needs one.
    MissingTtl,
    /// KEYS, FLUSHALL or FLUSHDB is called.
    DangerousCommand,
    /// A database other than 0 is chosen.
    NonzeroDb,
}

impl Rule {
    /// Every rule.
    pub const ALL: [Self; 7] = [
        Self::HandWrittenKey,
        Self::UnknownKey,
        Self::LegacyName,
        Self::RetiredKey,
        Self::MissingTtl,
        Self::DangerousCommand,
        Self::NonzeroDb,
    ];

    /// Unless the schema's `[rules]` sets another.
    pub const LEVEL: Level = Level::Error;

    /// Its name, and what it finds.
    pub fn about(self) -> (&'static str, &'static str) {
        match self {
            Self::HandWrittenKey => (crate::HAND_WRITTEN_KEY, "A key is written out where a builder exists"),
            Self::UnknownKey => ("unknown-key", "A key matches nothing in the schema"),
            Self::LegacyName => ("legacy-name", "A key has one of a family's old names"),
            Self::RetiredKey => ("retired-key", "A key has a format that was retired"),
            Self::MissingTtl => ("missing-ttl", "A write sets no expiry where the family needs one"),
            Self::DangerousCommand => ("dangerous-command", "KEYS, FLUSHALL or FLUSHDB is called"),
            Self::NonzeroDb => ("nonzero-db", "A database other than 0 is chosen"),
        }
    }

    /// What findings and `keyward: allow` call it.
    pub fn name(self) -> &'static str {
        self.about().0
    }
}

pub fn check<'t>(file: &File<'t>, names: Option<&mut Names<'_>>, path: &Path) -> Vec<Finding> {
    let uses = file.uses();
    let lines = if uses.is_empty() { Vec::new() } else { file.syntax.source.split('\n').collect() };
    let mut checker = Checker { file, names, path, lines, findings: Vec::new() };
    let families: Vec<_> = uses.iter().map(|usage| checker.check_use(usage)).collect();
    let of_family = || uses.iter().zip(&families).filter_map(|(usage, family)| Some((usage, (*family)?)));
    let mut expiring = foldhash::HashSet::default();
    for (usage, family) in of_family().filter(|(usage, _)| usage.effect == Effect::Expire || checker.sets_expiry(usage))
    {
        expiring.insert((family, None));
        expiring.extend((usage.effect == Effect::Expire).then_some((family, Some(usage.call.scope))));
    }
    for (usage, family) in of_family() {
        // SET drops the TTL, so it needs one there and then. Other writes keep what any earlier call has set.
        let lacks_expiry = match usage.effect {
            Effect::Set => !checker.sets_expiry(usage) && !expiring.contains(&(family, Some(usage.call.scope))),
            Effect::Create => !expiring.contains(&(family, None)),
            _ => false,
        };
        if lacks_expiry && usage.is_certain {
            checker.missing_ttl(usage, family);
        }
    }
    checker.findings
}

struct Checker<'c, 's, 't> {
    file: &'c File<'t>,
    names: Option<&'c mut Names<'s>>,
    path: &'c Path,
    lines: Vec<&'t str>,
    findings: Vec<Finding>,
}

impl<'t> Checker<'_, '_, 't> {
    /// Returns the family of the first key.
    fn check_use(&mut self, usage: &Use<'t>) -> Option<usize> {
        let (call, first) = (usage.call.node, usage.arguments.first());
        let (rule, message, help) = match usage.effect {
            Effect::Keys | Effect::Flush | Effect::Select if !usage.is_certain => return None,
            // With no pattern, it is more likely to be a dictionary's; redis-py alone has a default.
            Effect::Keys if first.is_none() && self.file.syntax.language != Language::Python => return None,
            Effect::Keys => (
                Rule::DangerousCommand,
                "KEYS blocks the server while it reads every name".into(),
                "use SCAN, with the builder's scan pattern",
            ),
            Effect::Flush => (
                Rule::DangerousCommand,
                format!(
                    "{} deletes every owner's keys",
                    if usage.name.contains(['b', 'B']) { "FLUSHDB" } else { "FLUSHALL" }
                ),
                "delete one family with `keyward purge`",
            ),
            Effect::Select if first.is_none_or(|&db| self.file.syntax.text(db).trim_matches(['"', '\'']) == "0") => {
                return None;
            }
            Effect::Select if usage.name == "db" => (
                Rule::NonzeroDb,
                "the client uses a database other than 0, which Redis Cluster refuses".into(),
                ONE_DATABASE,
            ),
            Effect::Select => (
                Rule::NonzeroDb,
                "SELECT changes the database for all who share the connection, and Redis Cluster refuses it".into(),
                ONE_DATABASE,
            ),
            _ => {
                let keys = self.file.syntax.keys_of(usage);
                let families: Vec<_> = keys.into_iter().map(|key| self.check_key(usage, usage.call.at(key))).collect();
                return *families.first()?;
            }
        };
        self.report(rule, call, call, message, help.into());
        None
    }

    fn check_key(&mut self, usage: &Use<'t>, key: Place<'t>) -> Option<usize> {
        let (names, language) = (self.names.as_deref_mut()?, self.file.syntax.language);
        let text = Evaluator::new(self.file).text(key);
        if !text.contains(char::is_alphanumeric) {
            let Expr::Call(call) = self.file.syntax.expr(Evaluator::new(self.file).origin(key).node) else {
                return None;
            };
            return names.built_by(call.name, language);
        }
        let (shown, schema) = (text.replace(HOLE, "{…}"), names.schema);
        let route = match names.find(&text) {
            Match::Route(route) => route,
            Match::Unsure => return None,
            Match::Unknown if !usage.is_certain => return None,
            Match::Unknown => {
                let help = "declare its family under [keys], then use the builder".into();
                self.report(Rule::UnknownKey, key.node, usage.call.node, format!("`{shown}` matches no family"), help);
                return None;
            }
        };
        let family = &schema.families[route.family];
        let builder =
            names.methods(route.family, language).map(|methods| format!("use `{}`", call_of(family, &methods.build)));
        let name = &family.name;
        let (rule, message) = match route.form {
            // With no builder, there is nothing better to write.
            Form::Current if builder.is_none() => return Some(route.family),
            Form::Current => (Rule::HandWrittenKey, format!("`{shown}` is a key of `{name}`, written by hand")),
            Form::Was(_) => (Rule::LegacyName, format!("`{shown}` is an old name of `{name}`")),
            Form::Retired(_) => (Rule::RetiredKey, format!("`{shown}` is a retired format of `{name}`")),
        };
        self.report(rule, key.node, usage.call.node, message, builder.unwrap_or(format!("use `{}`", family.pattern)));
        (route.form == Form::Current).then_some(route.family)
    }

    /// Whatever follows SET's value may be an expiry, unless it is known to be something else.
    fn sets_expiry(&self, usage: &Use<'t>) -> bool {
        const NO_EXPIRY: &str = "0 none null nil undefined true false nx xx get new setparams name value time duration";
        let is_expiry = |argument: &Node<'t>| {
            let text = self.file.syntax.text(*argument).to_lowercase();
            let is_named_apart = ["name=", "value=", "nx=", "xx=", "get="].iter().any(|name| text.starts_with(name));
            let value = self.file.syntax.text(unwrapped(*argument)).to_lowercase();
            let mut words = value.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let is_callback = argument.kind().contains("function") || ["cb", "callback", "done"].contains(&&*text);
            !is_named_apart && !is_callback && words.any(|word| !NO_EXPIRY.split(' ').any(|known| known == word))
        };
        usage.effect == Effect::Set
            && (usage.arguments.iter().skip(2).any(is_expiry) || usage.arguments.iter().copied().any(is_spread))
    }

    fn missing_ttl(&mut self, usage: &Use<'t>, index: usize) {
        let Some(names) = self.names.as_deref() else { return };
        let family = &names.schema.families[index];
        if family.ttl.wants_ttl() {
            let methods =
                names.methods(index, self.file.syntax.language).filter(|_| family.ttl.deadline_ms(0).is_some());
            let help = methods.map_or("give it a TTL".into(), |methods| format!("give it `keys.{}()`", methods.ttl));
            let message =
                format!("`{}` sets no expiry, and the TTL of `{}` is {}", usage.name, family.name, family.ttl);
            self.report(Rule::MissingTtl, usage.call.node, usage.call.node, message, help);
        }
    }

    fn report(&mut self, rule: Rule, at: Node<'_>, call: Node<'_>, message: String, help: String) {
        let name = rule.name();
        let chosen = self.names.as_deref().and_then(|names| names.schema.rule_levels.get(name));
        let level = chosen.copied().unwrap_or(Rule::LEVEL);
        let (first, last) = (call.start_position().row, call.end_position().row);
        let above = first.checked_sub(1).filter(|&row| self.lines[row].trim_start().starts_with(['#', '/', '*']));
        let mut rows = above.into_iter().chain([first, at.start_position().row, last]);
        if level == Level::Off || rows.any(|row| allows(self.lines[row], name)) {
            return;
        }
        let position = |point: tree_sitter::Point| Position {
            line: point.row + 1,
            column: self.lines[point.row].get(..point.column).map_or(0, |before| before.chars().count()) + 1,
        };
        let (start, end) = (position(at.start_position()), position(at.end_position()));
        self.findings.push(Finding { path: self.path.into(), start, end, rule, level, message, help });
    }
}

fn call_of(family: &Family, method: &str) -> String {
    format!("keys.{method}({})", family.pattern.params().map(|param| &*param.name).collect::<Vec<_>>().join(", "))
}

/// `keyward: allow` allows everything, and `keyward: allow(rule, rule)` those rules.
fn allows(line: &str, rule: &str) -> bool {
    let rest = line
        .match_indices("keyward:")
        .find_map(|(at, mark)| line[at + mark.len()..].trim_start().strip_prefix("allow"));
    rest.is_some_and(|rest| {
        let listed = rest.split(')').next().unwrap_or(rest);
        let words: Vec<_> = listed.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        let is_narrowed = rest.starts_with('(') || Rule::ALL.iter().any(|rule| words.contains(&rule.name()));
        !is_narrowed || words.contains(&rule)
    })
}
