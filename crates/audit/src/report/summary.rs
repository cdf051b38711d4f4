//! Makes the report from the tallies. This is where names become text.

use std::cmp::Reverse;

use keyward_core::Level;
use keyward_infer::FamilyFinder;
use keyward_names::Masker;
use keyward_schema::Standing;

use crate::report::{BigKey, FORMAT, Family, Finding, NotChecked, Report, TimeLeft, Totals};
use crate::rules::{self, Context, Draft, RuleId};
use crate::stats::biggest::Biggest;
use crate::stats::group::Group;

const EXAMPLES: usize = 3;

pub(crate) fn report(
    context: &Context<'_>,
    drafts: Vec<(RuleId, Level, Draft<'_>)>,
    not_checked: Vec<NotChecked>,
    biggest: &Biggest,
    finder: FamilyFinder,
    masker: &mut Masker<'_>,
) -> Report {
    let Context { scope, groups, sources, .. } = context;
    let mut families: Vec<Family> = groups.iter().map(|group| family(group, masker)).collect();
    families.sort_by(|a, b| (b.memory, b.keys, &a.name).cmp(&(a.memory, a.keys, &b.name)));
    let mut findings: Vec<_> = (drafts.into_iter())
        .map(|(rule, severity, draft)| {
            let finding = Finding {
                rule: rules::ALL[rule].name.into(),
                severity,
                family: draft.group.map(|group| group.name.clone()),
                owner: draft.group.and_then(Group::owner).map(str::to_owned),
                instance: None,
                count: draft.count,
                count_interval: None,
                memory: draft.memory,
                message: draft.message,
                examples: examples(draft.examples, masker),
                remedy: draft.remedy,
                command: draft.command,
                trend: None,
            };
            (rule, finding)
        })
        .collect();
    findings.sort_by_cached_key(|(rule, finding)| {
        (Reverse(finding.severity), *rule, !finding.count, finding.family.clone())
    });
    let mut group_of = rules::group_finder(*scope, context.inferred, finder);
    let biggest = biggest.keys().map(|key| BigKey {
        key: masker.show(key.name),
        instance: None,
        db: key.db,
        family: group_of(key.name, key.value_type),
        value_type: key.value_type.to_string(),
        len: key.len,
        memory: key.memory.unwrap_or(0),
    });
    Report {
        code: None,
        format: FORMAT,
        complete: context.is_complete(),
        sample: None,
        now_ms: context.now_ms(),
        sources: sources.to_vec(),
        instances: Vec::new(),
        schema: scope.schema.files.first().map(|file| file.path.clone()),
        env: scope.env.map(|env| env.name.clone()),
        separator: char::from(context.naming().separator),
        totals: Totals {
            keys: families.iter().map(|family| family.keys).sum(),
            memory: families.iter().map(|family| family.memory).sum(),
            no_ttl: families.iter().map(|family| family.no_ttl).sum(),
            expired: None,
            intervals: None,
        },
        server_memory: None,
        families,
        findings: findings.into_iter().map(|(_, finding)| finding).collect(),
        not_checked,
        biggest: biggest.collect(),
        breakdown: None,
        baseline: None,
        history: None,
    }
}

/// Masking can make two names look alike, and one of them is enough.
fn examples<'n>(names: impl IntoIterator<Item = &'n [u8]>, masker: &mut Masker<'_>) -> Vec<String> {
    let mut shown: Vec<String> = names.into_iter().take(EXAMPLES).map(|name| masker.show(name)).collect();
    shown.dedup();
    shown
}

fn family(group: &Group<'_>, masker: &mut Masker<'_>) -> Family {
    let tally = &group.tally;
    let declared = group.family.filter(|_| group.standing == Standing::Declared);
    Family {
        name: group.name.clone(),
        pattern: group.pattern.to_string(),
        declared: declared.is_some(),
        standing: group.standing,
        preset: group.family.and_then(|family| family.preset.clone()),
        owner: group.owner().map(str::to_owned),
        role: group.family.and_then(|family| family.role).map(|role| role.name().into()),
        description: group.family.and_then(|family| family.description.clone()),
        ttl_policy: declared.map(|family| family.ttl.to_string()),
        jitter_ms: group.family.map_or(0, |family| family.jitter.as_millis() as u64),
        keys: tally.keys(),
        memory: tally.all.memory(),
        no_ttl: tally.no_ttl,
        intervals: None,
        instances: Vec::new(),
        types: tally.types.iter().map(|(value_type, keys)| (value_type.to_string(), *keys)).collect(),
        time_left: tally.time_left.quantile_ms(0.5).map(|median_ms| TimeLeft {
            min_ms: tally.time_left.min_ms,
            median_ms,
            max_ms: tally.time_left.max_ms,
            buckets: tally.time_left.buckets(),
        }),
        written_at: Vec::new(),
        storms: group.storms.clone(),
        examples: examples(tally.all.examples.names(), masker),
    }
}
