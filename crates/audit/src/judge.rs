//! Holds single keys against the rules, for a caller that sees keys come and go and can't audit them at rest.

use keyward_core::{Key, Level};
use keyward_schema::{Classifier, Scope};

use crate::classify::{NameChecks, PolicyChecker};
use crate::rules::{self, RuleId, secret_in_name};

/// Applies the rules that one key decides by itself.
pub struct KeyJudge<'s> {
    classifier: Classifier,
    checker: PolicyChecker<'s>,
}

impl<'s> KeyJudge<'s> {
    /// A judge for the keys of this schema and env.
    pub fn new(scope: Scope<'s>) -> Self {
        Self { classifier: scope.classifier(), checker: PolicyChecker::new(scope) }
    }

    /// The rules that the key breaks at this time, each with the gravest level that the case deserves.
    pub fn broken(&mut self, key: &Key<'_>, now_ms: i64) -> impl Iterator<Item = (RuleId, Level)> + use<> {
        self.checker.set_now(now_ms);
        let declared = self.checker.declared(key, self.classifier.classify(key.name), NameChecks::ALL);
        let faults =
            declared.map_or_else(|| self.checker.undeclared(key, now_ms, NameChecks::ALL), |(_, faults)| faults);
        faults.rules.map(move |rule| {
            let is_only_personal = rules::ALL[rule].name == secret_in_name::RULE.name && !faults.has_credential;
            (rule, if is_only_personal { Level::Warning } else { Level::Error })
        })
    }
}
