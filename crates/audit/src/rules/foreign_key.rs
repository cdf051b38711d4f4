//! The rule `foreign-key`.

use keyward_core::Level;
use keyward_schema::{Scope, Standing};

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    selects_other_envs: true,
    forbids_selection: lacks_env,
    lacks: |context| lacks_env(context.scope),
    ..Rule::new(
        "foreign-key",
        Level::Error,
        "A key has another env's prefix, or a value outside this env's `only`",
        "Something is configured with the wrong address, or data lives in a country where it may not. Find the writer \
     first; then move or purge the keys. The rule needs to know which env it is looking at: give `--env`, or an \
     address equal to the env's `url`.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    (probe.policy.standing == Standing::Foreign) | probe.in_name.is_outside_only
}

fn lacks_env(scope: Scope<'_>) -> Option<&'static str> {
    let envs_differ = scope.schema.envs.iter().any(|env| !env.prefix.is_empty() || !env.only.is_empty());
    (envs_differ && scope.env.is_none()).then_some("name the env with --env")
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let env = context.scope.env?;
    let restricted = env.only.iter().filter(|(param, _)| group.pattern.param(param).is_some());
    let allowed: Vec<_> = restricted.map(|(param, values)| format!("{param} {}", values.join(" or "))).collect();
    let message = match group.standing {
        Standing::Foreign => format!("another env's prefix, in {}", env.name),
        _ => format!("{} holds only {}", env.name, allowed.join(" and ")),
    };
    let remedy = "Find what writes them here, then move or purge them";
    Some(Draft::new(group, hits, message, remedy).then_run(context.list(group, RULE.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_prefixes_and_values_from_elsewhere() {
        let schema =
            "keys.a.pattern = 'a:{land}'\nenvs.here = {prefix = 'p:', only.land = ['de']}\nenvs.test.prefix = 't:'";
        assert_eq!(flagged(&RULE, schema, ["p:a:de", "p:a:us", "t:a:de"].map(key)), ["p:a:us", "t:a:de"]);
        let report = audit(&schema.replace("here", "prod"), [key("t:a:us")]).report;
        assert!(report.not_checked.iter().any(|gap| gap.rule == RULE.name));
    }
}
