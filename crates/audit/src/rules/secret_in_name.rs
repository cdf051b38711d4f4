//! The rule `secret-in-name`.

use keyward_core::{Level, units};

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "secret-in-name",
    Level::Error,
    "A name holds a password, key or credential; an undeclared phone or email is a warning",
    "Names are not private: SCAN shows them to every user whatever the ACL, and they reach slow logs, monitors and \
     metrics. Change the credential, and put an id or a hash of it in the name. Where a phone or email is meant to \
     be there, give the parameter the kind `phone` or `email`, or list it under `sensitive`.",
    Test::Key { breaks, describe },
)
.needing(Facts::NAME_SEARCH);

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.in_name.exposure.is_some()
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let draft = match group.tally.with_credential {
        0 => Draft {
            at_most: Some(Level::Warning),
            ..Draft::new(
                group,
                hits,
                "a phone or email in the name",
                "Use an id, or declare the parameter as sensitive",
            )
        },
        credentials => {
            let message = match credentials < hits.keys {
                true => format!(
                    "a credential in {}, a phone or email in the rest",
                    units::counted(context.estimate(credentials), "name")
                ),
                false => "a credential in the name".into(),
            };
            Draft::new(group, hits, message, "Change the credential, and keep it out of the name")
        }
    };
    Some(draft.then_run(context.list(group, RULE.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn emails_are_not_counted_as_credentials() {
        let keys = ["a:x@example.com", "a:y@example.com", "a:AKIAIOSFODNN7EXAMPLE"];
        let found = findings(&RULE, "keys.a.pattern = 'a:{who}'", keys.map(key));
        assert_eq!(found[0].message, "a credential in 1 name, a phone or email in the rest");
    }

    #[test]
    fn declared_parameters_never_fire() {
        let schema = "keys.a.pattern = 'a:{who}'\nkeys.b.pattern = 'b:{who:email}'\nkeys.n.pattern = 'n:{id:int}'
            keys.c = {pattern = 'c:password:{p}', sensitive = 'p'}";
        let keys = ["a:x@example.com", "b:x@example.com", "n:13800138000", "c:password:hunter2", "d:password:hunter2"];
        let found: Vec<_> =
            findings(&RULE, schema, keys.map(key)).into_iter().map(|f| (f.severity, f.examples.concat())).collect();
        assert_eq!(found, [(Level::Error, "d:password:***".into()), (Level::Warning, "a:***".into())]);
    }
}
