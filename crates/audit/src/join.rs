//! Joins the reports of several instances into one.
//!
//! A family that is on several instances becomes one entry, which lists each instance's share. Findings and big keys
//! stay apart, each with the name of its instance. A joined report can be joined again.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use keyward_names::MASK;
use keyward_schema::Standing;

use crate::report::{
    Breakdown, Family, Interval, Intervals, MemoryParts, Report, Sample, ServerMemory, Share, Source, TimeLeft, Totals,
    TtlBucket,
};
use crate::rules;

/// As many as the report of one instance has.
const BIGGEST_KEYS: usize = 20;

/// Two reports are of one instance, so adding them up would count its keys twice.
#[derive(Debug, thiserror::Error)]
#[error("two sources are both called {0}, so their keys would be counted twice")]
pub struct SameInstance(pub String);

/// Takes reports one at a time, so that a large fleet's need not all be in memory.
#[derive(Default)]
pub struct Joiner {
    /// The sum so far, of the instances that were read.
    joined: Option<Report>,
    /// The reports of instances that could not be read. They have no figures to add.
    dead: Vec<Report>,
    instance_names: HashSet<String>,
    /// Where each family is in `joined.families`.
    places: HashMap<FamilyIdentity, usize>,
    family_names: HashSet<String>,
}

/// Families of two instances are one if all this agrees.
#[derive(PartialEq, Eq, Hash)]
struct FamilyIdentity {
    /// `None` for an inferred name, which depends on what else is on the instance.
    name: Option<String>,
    pattern: String,
    standing: u8,
    owner: Option<String>,
}

impl FamilyIdentity {
    fn of(family: &Family) -> Self {
        let is_inferred = matches!(family.standing, Standing::Inferred | Standing::Unknown);
        Self {
            name: (!is_inferred).then(|| family.name.clone()),
            pattern: family.pattern.clone(),
            standing: family.standing as u8,
            owner: family.owner.clone(),
        }
    }
}

impl Joiner {
    /// Adds a report. Its comparisons with a baseline or a history are dropped, since they don't hold for the sum.
    pub fn add(&mut self, mut report: Report) -> Result<(), SameInstance> {
        label_with_instance(&mut report);
        for instance in &report.instances {
            if !self.instance_names.insert(instance.name.clone()) {
                return Err(SameInstance(instance.name.clone()));
            }
        }
        if report.instances.iter().all(|instance| instance.totals.is_none()) {
            self.dead.push(report);
            return Ok(());
        }
        let mut families = self.joined.as_mut().map(|joined| std::mem::take(&mut joined.families)).unwrap_or_default();
        self.add_families(&mut families, &mut report);
        let mut joined = match self.joined.take() {
            Some(joined) => sum(joined, report),
            None => report,
        };
        joined.families = families;
        self.joined = Some(joined);
        Ok(())
    }

    /// Moves the report's families into `families`, and has its findings and keys use the names that they have there.
    fn add_families(&mut self, families: &mut Vec<Family>, report: &mut Report) {
        let mut names = HashMap::default();
        for mut family in std::mem::take(&mut report.families) {
            let own_name = family.name.clone();
            let place = match self.places.entry(FamilyIdentity::of(&family)) {
                Entry::Occupied(place) => {
                    add_family(&mut families[*place.get()], family);
                    *place.get()
                }
                Entry::Vacant(place) => {
                    let mut number = 1;
                    while !self.family_names.insert(family.name.clone()) {
                        number += 1;
                        family.name = format!("{own_name}~{number}");
                    }
                    families.push(family);
                    *place.insert(families.len() - 1)
                }
            };
            names.insert(own_name, place);
        }
        let of_findings = report.findings.iter_mut().flat_map(|finding| &mut finding.family);
        for name in of_findings.chain(report.biggest.iter_mut().flat_map(|key| &mut key.family)) {
            names.get(name).into_iter().for_each(|&place| name.clone_from(&families[place].name));
        }
    }

    /// The joined report, or `None` if none was added.
    pub fn finish(mut self) -> Option<Report> {
        let mut report = self.joined.or_else(|| self.dead.pop())?;
        for dead in self.dead {
            report.complete = false;
            report.sources.extend(dead.sources);
            report.instances.extend(dead.instances);
        }
        report.instances.sort_by(|a, b| a.name.cmp(&b.name));
        report.families.sort_by(|a, b| (b.memory, b.keys, &a.name).cmp(&(a.memory, a.keys, &b.name)));
        for family in &mut report.families {
            family.instances.sort_by(|a, b| (b.memory, b.keys, &a.instance).cmp(&(a.memory, a.keys, &b.instance)));
            family.storms.sort_by_key(|storm| (Reverse(storm.keys), storm.start_ms));
        }
        let rank = |name: &str| rules::ALL.iter().position(|rule| rule.name == name);
        report.findings.sort_by_cached_key(|finding| {
            let subject = (finding.family.clone(), finding.instance.clone());
            (Reverse(finding.severity), rank(&finding.rule), Reverse(finding.count), subject)
        });
        report.not_checked.sort_by_cached_key(|gap| (gap.reason.clone(), rank(&gap.rule)));
        report.not_checked.dedup();
        report.biggest.sort_by(|a, b| (b.memory, &a.key, &a.instance).cmp(&(a.memory, &b.key, &b.instance)));
        report.biggest.truncate(BIGGEST_KEYS);
        if let Some(breakdown) = &mut report.breakdown {
            order_rows(breakdown);
        }
        Some(report)
    }
}

/// Gives the report of one instance the form of a joined one.
fn label_with_instance(report: &mut Report) {
    report.baseline = None;
    report.history = None;
    report.breakdown.iter_mut().flat_map(|breakdown| &mut breakdown.rows).for_each(|row| row.growth = None);
    report.findings.iter_mut().for_each(|finding| finding.trend = None);
    if !report.instances.is_empty() {
        return;
    }
    report.instances = report.all_instances().into_owned();
    let name = || report.instances[0].name.clone();
    report.sources.iter_mut().for_each(|source| source.instance = Some(name()));
    report.findings.iter_mut().for_each(|finding| finding.instance = Some(name()));
    let notes = report.server_memory.iter_mut().flat_map(|account| &mut account.notes);
    notes.for_each(|note| *note = format!("{}: {note}", name()));
    report.biggest.iter_mut().for_each(|key| key.instance = Some(name()));
    for family in report.families.iter_mut().filter(|family| family.keys > 0) {
        family.instances =
            vec![Share { instance: name(), keys: family.keys, memory: family.memory, no_ttl: family.no_ttl }];
    }
}

/// Adds up all but the families.
fn sum(mut all: Report, more: Report) -> Report {
    if all.sample.is_some() || more.sample.is_some() {
        let sample = |report: &Report| {
            let keys = report.totals.keys;
            report.sample.unwrap_or(Sample { keys, of_keys: keys, with_replacement: false })
        };
        all.sample = Some(sample(&all).and(sample(&more)));
    }
    all.complete &= more.complete;
    all.now_ms = all.now_ms.min(more.now_ms);
    all.schema = all.schema.or(more.schema);
    all.code = all.code.or(more.code);
    all.env = all.env.filter(|env| Some(env) == more.env.as_ref());
    all.totals = add_totals(&all.totals, &more.totals);
    let accounts = all.server_memory.take().zip(more.server_memory);
    let shares_a_server =
        all.sources.iter().any(|ours| more.sources.iter().any(|theirs| are_databases_of_one_server(ours, theirs)));
    all.sources.extend(more.sources);
    all.server_memory = match accounts.map(add_accounts) {
        Some(account) if shares_a_server => ServerMemory::with_clients(&all, account.clients),
        account => account,
    };
    all.instances.extend(more.instances);
    all.findings.extend(more.findings);
    all.not_checked.extend(more.not_checked);
    all.biggest.extend(more.biggest);
    all.breakdown = all.breakdown.zip(more.breakdown).filter(|(ours, theirs)| ours.by == theirs.by).map(add_breakdowns);
    all
}

/// Equal addresses are not: they were joined under different names, as two machines' `localhost` would be.
fn are_databases_of_one_server(ours: &Source, theirs: &Source) -> bool {
    ours.name != theirs.name && ours.nodes.iter().any(|node| theirs.nodes.iter().any(|other| other.node == node.node))
}

fn add_accounts((ours, theirs): (ServerMemory, ServerMemory)) -> ServerMemory {
    let part = |of: fn(&MemoryParts) -> Option<u64>| add_known(of(&ours.parts), of(&theirs.parts));
    let mut parts = MemoryParts {
        keys: part(|parts| parts.keys),
        tables: part(|parts| parts.tables),
        clients: part(|parts| parts.clients),
        replication: part(|parts| parts.replication),
        aof: part(|parts| parts.aof),
        scripts: part(|parts| parts.scripts),
        startup: part(|parts| parts.startup),
        other: 0,
    };
    let used = ours.used.saturating_add(theirs.used);
    parts.other = parts.known().fold(used, |rest, (_, bytes)| rest.saturating_sub(bytes));
    let policies = ours.eviction_policy.as_ref().zip(theirs.eviction_policy.as_ref());
    let policies = policies.map(|(a, b)| BTreeSet::from_iter(a.split(", ").chain(b.split(", "))));
    let eviction_policy = policies.map(|policies| Vec::from_iter(policies).join(", "));
    let mut clients = [ours.clients, theirs.clients].concat();
    clients.sort_by_key(|client| Reverse(client.memory));
    ServerMemory {
        used,
        max: add_known(ours.max, theirs.max),
        fragmentation: add_known(ours.fragmentation, theirs.fragmentation),
        parts,
        eviction_policy,
        evicted_keys: add_known(ours.evicted_keys, theirs.evicted_keys),
        evicted_per_second: ours.evicted_per_second.zip(theirs.evicted_per_second).map(|(a, b)| a + b),
        clients,
        notes: [ours.notes, theirs.notes].concat(),
    }
}

/// A sum with an unknown part is unknown.
fn add_known(ours: Option<u64>, theirs: Option<u64>) -> Option<u64> {
    Some(ours?.saturating_add(theirs?))
}

fn add_totals(ours: &Totals, theirs: &Totals) -> Totals {
    let bounds = |totals: &Totals| {
        let exact = |figure| Interval { low: figure, high: figure };
        let (keys, memory, no_ttl) = (exact(totals.keys), totals.memory.map(exact), exact(totals.no_ttl));
        totals
            .intervals
            .map_or(Intervals { keys, memory, no_ttl }, |known| Intervals { memory: known.memory.or(memory), ..known })
    };
    // Adding the ends of 95% intervals gives one that holds at least as often.
    let add =
        |a: Interval, b: Interval| Interval { low: a.low.saturating_add(b.low), high: a.high.saturating_add(b.high) };
    let (a, b) = (bounds(ours), bounds(theirs));
    Totals {
        keys: ours.keys.saturating_add(theirs.keys),
        memory: add_known(ours.memory, theirs.memory),
        no_ttl: ours.no_ttl.saturating_add(theirs.no_ttl),
        expired: add_known(ours.expired, theirs.expired),
        intervals: ours.intervals.or(theirs.intervals).map(|_| Intervals {
            keys: add(a.keys, b.keys),
            memory: a.memory.zip(b.memory).map(|(a, b)| add(a, b)),
            no_ttl: add(a.no_ttl, b.no_ttl),
        }),
    }
}

fn add_family(family: &mut Family, more: Family) {
    let totals = |&Family { keys, memory, no_ttl, intervals, .. }: &Family| Totals {
        keys,
        memory,
        no_ttl,
        intervals,
        expired: None,
    };
    let Totals { keys, memory, no_ttl, intervals, .. } = add_totals(&totals(family), &totals(&more));
    (family.keys, family.memory, family.no_ttl, family.intervals) = (keys, memory, no_ttl, intervals);
    for (value_type, keys) in more.types {
        let sum = family.types.entry(value_type).or_default();
        *sum = sum.saturating_add(keys);
    }
    family.time_left = family.time_left.take().into_iter().chain(more.time_left).reduce(add_time_left);
    family.storms.extend(more.storms);
    let new_lines: Vec<_> = more.written_at.into_iter().filter(|line| !family.written_at.contains(line)).collect();
    family.written_at.extend(new_lines);
    family.instances.extend(more.instances);
    let examples = family.examples.len().max(more.examples.len());
    family.examples.extend(more.examples);
    family.examples.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    family.examples.dedup();
    family.examples.truncate(examples);
}

/// Every report has the same bucket edges, so the counts stay exact.
fn add_time_left(ours: TimeLeft, theirs: TimeLeft) -> TimeLeft {
    let mut counts = BTreeMap::<_, u64>::new();
    for bucket in ours.buckets.iter().chain(&theirs.buckets) {
        let keys = counts.entry((bucket.from_s, bucket.to_s)).or_default();
        *keys = keys.saturating_add(bucket.keys);
    }
    let buckets: Vec<_> = counts.into_iter().map(|((from_s, to_s), keys)| TtlBucket { from_s, to_s, keys }).collect();
    let (min_ms, max_ms) = (ours.min_ms.min(theirs.min_ms), ours.max_ms.max(theirs.max_ms));
    let median_ms = TtlBucket::quantile_ms(&buckets, 0.5).unwrap_or(0).max(min_ms).min(max_ms);
    TimeLeft { min_ms, median_ms, max_ms, buckets }
}

/// A masked value stands for a different one in each report, so masked rows are never added to each other.
fn add_breakdowns((mut all, more): (Breakdown, Breakdown)) -> Breakdown {
    let places: HashMap<String, usize> = all.rows.iter().map(|row| row.value.clone()).zip(0..).collect();
    for row in more.rows {
        match places.get(&row.value).filter(|_| !row.value.starts_with(MASK)) {
            Some(&place) => {
                let sum = &mut all.rows[place];
                sum.keys = sum.keys.saturating_add(row.keys);
                sum.memory = add_known(sum.memory, row.memory);
                sum.no_ttl = sum.no_ttl.saturating_add(row.no_ttl);
            }
            None => all.rows.push(row),
        }
    }
    // One instance's `(others)` may hold more of a value that has a row for another.
    all.exact &= more.exact && !all.rows.iter().any(|row| row.value == "(others)");
    all
}

fn order_rows(breakdown: &mut Breakdown) {
    let is_rest = |value: &str| breakdown.by != "owner" && ["(others)", "(none)"].contains(&value);
    breakdown.rows.sort_by_cached_key(|row| (is_rest(&row.value), Reverse((row.memory, row.keys)), row.value.clone()));
    for (index, row) in breakdown.rows.iter_mut().enumerate().filter(|(_, row)| row.value.starts_with(MASK)) {
        row.value = format!("{MASK} {}", index + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    const SCHEMA: &str =
        "keys.a = {pattern = 'a:{id:int}', ttl = '1h', owner = 'x'}\nkeys.b = {pattern = 'b:{id:int}', ttl = '1d'}";

    fn named(name: &str, schema: &str, keys: impl IntoIterator<Item = TestKey>) -> Report {
        let mut report = audit(schema, keys).report;
        report.name_instance(name);
        report
    }

    fn join(reports: impl IntoIterator<Item = Report>) -> Report {
        let mut joiner = Joiner::default();
        reports.into_iter().for_each(|report| joiner.add(report).unwrap());
        joiner.finish().unwrap()
    }

    #[test]
    fn joining_in_any_grouping_gives_the_figures_of_one_audit_of_all_keys() {
        for seed in 0..20 {
            let keys = |part: u64| {
                let mut random = fastrand::Rng::with_seed(seed * 3 + part);
                (0..random.u32(..300)).map(move |id| {
                    let left_ms = random.bool().then(|| random.i64(1..9_000_000));
                    key(format!("{}:{id}", random.choice(["a", "b"]).unwrap()))
                        .with(|key| key.expire_at_ms = left_ms.map(|left| NOW_MS + left))
                })
            };
            let [a, b, c] = [0, 1, 2].map(|part| named(&part.to_string(), SCHEMA, keys(part)));
            let joined = join([a.clone(), b.clone(), c.clone()]);
            assert_eq!(join([join([a, b]), c]), joined);
            let whole = audit(SCHEMA, (0..3).flat_map(keys)).report;
            assert_eq!(joined.totals, whole.totals);
            for (family, expected) in joined.families.iter().zip(&whole.families) {
                assert_eq!(
                    (family.keys, family.memory, &family.time_left),
                    (expected.keys, expected.memory, &expected.time_left)
                );
                assert_eq!(family.instances.iter().map(|share| share.keys).sum::<u64>(), family.keys);
            }
        }
    }

    #[test]
    fn families_that_share_only_a_name_stay_apart_with_their_findings() {
        let other = "keys.a = {pattern = 'other:{id:int}', ttl = '1h'}";
        let joined = join([named("1", SCHEMA, [key("a:1")]), named("2", other, [key("other:1")])]);
        let found = joined.findings.iter().filter(|finding| finding.rule == rules::missing_ttl::RULE.name);
        let found: Vec<_> = found.map(|finding| (finding.family.as_deref(), finding.instance.as_deref())).collect();
        assert_eq!(found, [(Some("a"), Some("1")), (Some("a~2"), Some("2"))]);
    }

    #[test]
    fn a_dead_instance_adds_only_its_name_and_no_instance_is_added_twice() {
        let (alive, dead) =
            (named("1", SCHEMA, [key("a:1")]), Report::of_dead_instance("2".into(), None, "refused".into(), 0));
        let joined = join([dead, alive.clone()]);
        assert_eq!((joined.complete, joined.now_ms, &joined.totals), (false, alive.now_ms, &alive.totals));
        assert_eq!(joined.instances[1].totals, None);
        let mut joiner = Joiner::default();
        joiner.add(joined).unwrap();
        assert!(joiner.add(alive).is_err());
    }
}
