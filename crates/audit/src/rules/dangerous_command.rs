//! The rule `dangerous-command`.

use keyward_core::{Level, units};

use super::{Context, Draft, Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    lacks: |context| context.lacks_health(|node| node.dangerous_calls.is_some()),
    ..Rule::new(
        "dangerous-command",
        Level::Warning,
        "KEYS, FLUSHALL or FLUSHDB has been called on a running server",
        "KEYS holds up every other client while it walks all keys, and a flush empties what other applications keep \
         there too; ACL key patterns stop neither. Find the caller, move it to SCAN and UNLINK, and take these commands \
         from its user. The counts go back to the server's start, or to the last CONFIG RESETSTAT.",
        Test::Keyspace(check),
    )
};

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let drafts = context.nodes().filter_map(|node| {
        let called: Vec<_> = node.dangerous_calls.iter().flatten().filter(|(_, calls)| **calls > 0).collect();
        let listed: Vec<_> =
            called.iter().map(|(name, calls)| format!("{name} {}", units::counted(**calls, "time"))).collect();
        let remedy = "Use SCAN and UNLINK, and deny the rest with `ACL SETUSER NAME -keys -flushall -flushdb`";
        let count = called.iter().map(|(_, calls)| **calls).sum();
        (count > 0).then(|| Draft::of_server(count, format!("{} has run {}", node.node, listed.join(", ")), remedy))
    });
    drafts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use keyward_core::Health;

    #[test]
    fn counts_the_calls() {
        let counts = |keys| {
            let calls = [("KEYS".into(), keys), ("FLUSHDB".into(), 0)].into();
            let found = findings_on(&RULE, "", [], Health { dangerous_calls: Some(calls), ..Health::default() });
            found.iter().map(|finding| finding.count).collect::<Vec<_>>()
        };
        assert_eq!((counts(3), counts(0)), (vec![3], vec![]));
        assert!(audit("", []).report.not_checked.iter().any(|gap| gap.rule == RULE.name));
    }
}
