//! The rules that hold the code against a schema.

use std::collections::BTreeMap;

use heck::ToLowerCamelCase;
use keyward_core::Level;
use keyward_schema::{Family, Form, Route, TtlPolicy};

use super::rule::{Finding, Rule};
use crate::families::{Families, Match};
use crate::group::Group;
use crate::languages;
use crate::template::HOLE;
use crate::uses::{Ttl, Use, duration};

pub static HAND_WRITTEN_KEY: Rule =
    Rule::new("hand-written-key", Level::Error, "A key is written out where a builder exists");
pub static UNKNOWN_KEY: Rule = Rule::new("unknown-key", Level::Error, "A key matches nothing in the schema");
pub static LEGACY_NAME: Rule = Rule::new("legacy-name", Level::Error, "A key has one of a family's old names");
pub static RETIRED_KEY: Rule = Rule::new("retired-key", Level::Error, "A key has a format that was retired");
pub static MISSING_TTL: Rule =
    Rule::new("missing-ttl", Level::Error, "A write sets no expiry where the family needs one");
pub static WRONG_TTL: Rule = Rule::new("wrong-ttl", Level::Error, "A TTL is not the one that the family declares");
pub static WRONG_TYPE: Rule =
    Rule::new("wrong-type", Level::Error, "A key is used as a type that its family doesn't allow");

/// `matches` has what the schema says of each use.
pub fn check(uses: &[Use], matches: &[Match], families: &Families<'_>) -> Vec<Finding> {
    let (mut findings, mut by_family) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (usage, found) in uses.iter().zip(matches) {
        let shown = || usage.pattern.shape.replace(HOLE, "{…}");
        match *found {
            Match::Unsure => {}
            Match::Unknown => {
                let help = "declare its family under [keys], then use the builder";
                findings.push(UNKNOWN_KEY.at_key(usage, format!("`{}` matches no family", shown()), help));
            }
            Match::Route(route) => {
                let family = &families.schema.families[route.family];
                findings.extend(spelling(usage, &shown(), route, families).filter(|_| !usage.is_built));
                if route.form == Form::Current {
                    findings.extend(wrong_type(usage, family).into_iter().chain(wrong_ttl(usage, family)));
                    by_family.entry(route.family).or_default().push(usage);
                }
            }
        }
    }
    for (index, uses) in by_family {
        let family = &families.schema.families[index];
        let lacking = Group { uses }.writes_without_ttl().into_iter().filter(|_| family.ttl.wants_ttl());
        findings.extend(lacking.map(|usage| {
            let builder = families.builder(index, usage.language).filter(|_| family.ttl.deadline_ms(0).is_some());
            let help = builder.map_or("give it a TTL".into(), |builder| format!("give it `keys.{}()`", builder.ttl));
            let message =
                format!("`{}` sets no expiry, and the TTL of `{}` is {}", usage.command, family.name, family.ttl);
            MISSING_TTL.at_call(usage, message, help)
        }));
    }
    findings
}

/// What is wrong with how a key of a declared family is spelled.
fn spelling(usage: &Use, shown: &str, route: Route, families: &Families<'_>) -> Option<Finding> {
    let Family { name, pattern, .. } = &families.schema.families[route.family];
    let call = families.builder(route.family, usage.language).map(|builder| {
        let has_camel_case = languages::ALL.iter().any(|it| it.name == usage.language && it.habits.has_camel_case);
        let variable = |name: &str| if has_camel_case { name.to_lower_camel_case() } else { name.into() };
        let arguments: Vec<_> = pattern.params().map(|param| variable(&param.name)).collect();
        format!("keys.{}({})", builder.build, arguments.join(", "))
    });
    let (rule, message) = match route.form {
        // With no builder there is nothing better to write, and an annotation or a script can't call one.
        Form::Current if call.is_none() || usage.is_declarative => return None,
        Form::Current => (&HAND_WRITTEN_KEY, format!("`{shown}` is a key of `{name}`, written by hand")),
        Form::Was(_) => (&LEGACY_NAME, format!("`{shown}` is an old name of `{name}`")),
        Form::Retired(_) => (&RETIRED_KEY, format!("`{shown}` is a retired format of `{name}`")),
    };
    Some(rule.at_key(usage, message, format!("use `{}`", call.unwrap_or_else(|| pattern.to_string()))))
}

fn wrong_type(usage: &Use, family: &Family) -> Option<Finding> {
    let used = usage.value_type.as_deref().filter(|used| !family.allows_type(used))?;
    let message =
        format!("`{}` takes a {used}, and `{}` is a {}", usage.command, family.name, family.types.join(" or "));
    Some(WRONG_TYPE.at_call(usage, message, "use a command of that type, or change the family's `type`"))
}

fn wrong_ttl(usage: &Use, family: &Family) -> Option<Finding> {
    let given = match (usage.ttl, &family.ttl) {
        (Ttl::Seconds { seconds, jitter }, TtlPolicy::Fixed(least)) => {
            let allowed = least.as_secs_f64()..=(*least + family.jitter).as_secs_f64();
            (!allowed.contains(&seconds) || !allowed.contains(&(seconds + jitter))).then_some(())?;
            if jitter > 0.0 {
                format!("a TTL of {} to {}", duration(seconds), duration(seconds + jitter))
            } else {
                format!("a TTL of {}", duration(seconds))
            }
        }
        (Ttl::Seconds { .. } | Ttl::Computed, TtlPolicy::Never) => "a TTL".into(),
        _ => return None,
    };
    let message = format!("this gives {given}, and the TTL of `{}` is {}", family.name, family.ttl);
    Some(WRONG_TTL.at_call(usage, message, "change the code or the family's `ttl`, so that they agree"))
}
