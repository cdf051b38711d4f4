//! The lint's rules and findings.

use keyward_core::Level;

use crate::uses::{Place, Use};

/// Something that the lint looks for.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// As `[rules]`, `[code.rules]` and `keyward: allow(…)` call it.
    pub name: &'static str,
    /// What it finds, in a sentence.
    pub summary: &'static str,
    /// Its level, unless the schema sets another.
    pub level: Level,
}

impl Rule {
    pub(super) const fn new(name: &'static str, level: Level, summary: &'static str) -> Self {
        Self { name, summary, level }
    }

    /// A finding of this rule at a call.
    pub(super) fn at_call(&'static self, usage: &Use, message: String, help: impl Into<String>) -> Finding {
        let subject = if usage.pattern.shape.is_empty() {
            usage.command.clone()
        } else {
            usage.pattern.written(|_, _| String::new())
        };
        let (place, directives) = (usage.place.clone(), usage.directives.clone());
        Finding { rule: self, level: self.level, place, subject, message, help: help.into(), directives }
    }

    /// A finding of this rule at the argument that holds a key.
    pub(super) fn at_key(&'static self, usage: &Use, message: String, help: impl Into<String>) -> Finding {
        Finding { place: Place { region: usage.key, ..usage.place.clone() }, ..self.at_call(usage, message, help) }
    }
}

/// One thing that is wrong at one place.
#[derive(Debug)]
pub struct Finding {
    /// The rule that found it.
    pub rule: &'static Rule,
    /// How serious it is.
    pub level: Level,
    /// The call, or the key in it.
    pub place: Place,
    /// The key or command that it is about. With the rule and the path, it tells a finding again after lines move.
    pub subject: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
    pub(super) directives: Vec<String>,
}
