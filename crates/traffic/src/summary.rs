//! Merges the shards' tallies into one report. This is where names become text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keyward_audit::Criteria;
use keyward_audit::rules::{
    self, Rule, dangerous_command, foreign_key, legacy_name, missing_ttl, retired_key, unknown_key,
};
use keyward_core::{Level, ValueType, units};
use keyward_infer::{FamilyFinder, Inferred};
use keyward_names::Masker;
use keyward_schema::{Schema, Scope, Standing, Verdict};

use crate::clients::{Caller, Client};
use crate::faults::{EXAMPLES, Fault};
use crate::groups::{Group, Groups};
use crate::key_class::Subject;
use crate::monitor::Watched;
use crate::report::{self, Counts, FORMAT, Family, Finding, HotKey, Load, Totals, Traffic};
use crate::spending::Spending;
use crate::{Options, undeclared};

pub fn traffic(
    scope: Scope<'_>,
    groups: &Groups<'_>,
    options: &Options,
    shards: Vec<Watched>,
    inferred: &Inferred<undeclared::FamilyTraffic>,
) -> Traffic {
    let mut summary = Summary {
        scope,
        groups,
        shards: &shards,
        seconds: shards.iter().map(|shard| shard.node.seconds).fold(0.0, f64::max),
        masker: Masker::new(scope.schema, options.reveal),
        inferred: &inferred.schema,
        family_finder: inferred.finder.clone(),
    };
    let mut masker = Masker::new(scope.schema, options.reveal);
    let family_of = |shard: &Watched, subject| match subject {
        Subject::None => None,
        Subject::Group(group) => Some(groups.all[group as usize].name.clone()),
        Subject::Shape(shape) => summary.inferred_family(&shard.counted.shape_examples[shape as usize]),
    };
    let mut spending = Spending::new(&shards, family_of, &mut masker);
    let families = summary.families(inferred, &spending);
    spending.clients.truncate(options.top);
    spending.slow_commands.truncate(options.top);
    let mut counts = Counts::default();
    shards.iter().flat_map(|shard| &shard.counted.by_group).for_each(|&group| counts += group);
    Traffic {
        format: FORMAT,
        complete: shards.iter().all(|shard| shard.node.failure.is_none()),
        seconds: summary.seconds,
        totals: Totals {
            cost: spending.total,
            script_commands: shards.iter().map(|shard| shard.counted.script_commands).sum(),
            load: summary.load(counts),
        },
        families,
        hot_keys: summary.hot_keys(options.top),
        clients: spending.clients,
        slow_commands: spending.slow_commands,
        untouched: None,
        findings: summary.findings(),
        nodes: shards.into_iter().map(node).collect(),
    }
}

/// The families that had no traffic. Those of libraries are left out, since few services use all of a library.
pub fn untouched(groups: &Groups<'_>, criteria: &Criteria, traffic: &Traffic) -> Vec<String> {
    let is_own =
        |group: &&Group<'_>| group.standing == Standing::Declared && group.family.is_some_and(|it| it.preset.is_none());
    let names = groups.all.iter().filter(is_own).map(|group| &group.name);
    let asked = names.filter(|name| criteria.families.is_empty() || criteria.families.contains(name));
    asked.filter(|&name| traffic.families.iter().all(|family| family.name != *name)).cloned().collect()
}

/// What a client's `writes` did to break a rule about keys.
fn breach(rule: &Rule, group: &Group<'_>, written: ValueType, writes: &str, ttl_ms: u64) -> String {
    let to = if group.name.is_empty() { "keys that the schema lacks" } else { &group.name };
    match group.family {
        Some(family) if written != ValueType::Unknown => {
            format!("made {writes} of a {written} to {to}, which should be {}", family.types.join(" or "))
        }
        Some(family)
            if [&rules::ttl_too_long::RULE, &rules::ttl_too_short::RULE, &rules::unexpected_ttl::RULE]
                .iter()
                .any(|it| it.name == rule.name) =>
        {
            format!(
                "set a TTL of {} in {writes} to {to}, though the policy is {}",
                units::rough_duration(ttl_ms),
                family.ttl
            )
        }
        _ => format!("made {writes} to {to}. {}", rule.summary),
    }
}

fn node(Watched { mut node, counted, .. }: Watched) -> report::Node {
    if counted.unlisted > 0 {
        let commands = units::counted(counted.unlisted, "command");
        node.notes.push(format!("the keys of {commands} are not counted, since the server's command table lacks them"));
    }
    node
}

struct Summary<'s> {
    scope: Scope<'s>,
    groups: &'s Groups<'s>,
    shards: &'s [Watched],
    seconds: f64,
    masker: Masker<'s>,
    inferred: &'s Schema,
    family_finder: FamilyFinder,
}

/// One client's fault, over all shards.
#[derive(Default)]
struct Case<'s> {
    count: u64,
    is_undercounted: bool,
    names: Vec<&'s [u8]>,
    connections: Vec<String>,
    user: Option<&'s [u8]>,
    ttl_ms: u64,
}

impl Summary<'_> {
    fn load(&self, counts: Counts) -> Load {
        let rate = |count| if self.seconds > 0.0 { (count as f64 / self.seconds * 100.0).round() / 100.0 } else { 0.0 };
        Load { counts, reads_per_second: rate(counts.reads), writes_per_second: rate(counts.writes) }
    }

    fn families(&self, inferred: &Inferred<undeclared::FamilyTraffic>, spending: &Spending) -> Vec<Family> {
        let known = self.groups.all[..self.groups.undeclared() as usize].iter().enumerate().map(|(index, group)| {
            let mut counts = Counts::default();
            self.shards.iter().for_each(|shard| counts += shard.counted.by_group[index]);
            (&group.name, group.pattern.clone(), group.standing, &group.owner, counts)
        });
        let mut inferred: Vec<_> = inferred.schema.families.iter().zip(&inferred.tallies).collect();
        inferred.sort_by_key(|(family, tally)| (Reverse((tally.counts.reads, tally.keys)), &family.name));
        let standing = self.scope.undeclared_standing();
        let inferred = inferred
            .into_iter()
            .map(|(family, tally)| (&family.name, family.pattern.to_string(), standing, &family.owner, tally.counts));
        let busy =
            known.chain(inferred).filter(|(name, .., counts)| counts.total() + spending.of_family(name).0.commands > 0);
        let families = busy.map(|(name, pattern, standing, owner, counts)| Family {
            name: name.clone(),
            pattern,
            declared: standing == Standing::Declared,
            standing,
            owner: owner.clone(),
            load: self.load(counts),
            cost: spending.of_family(name).0,
            large_reply_bytes: spending.of_family(name).1,
        });
        let mut families: Vec<_> = families.collect();
        families.sort_by_key(|family| Reverse((family.cost.server_time_us, family.load.counts.total())));
        families
    }

    /// The family that inference gave an undeclared key.
    fn inferred_family(&mut self, name: &[u8]) -> Option<String> {
        let Verdict::Claimed { route, .. } = self.family_finder.classify(name, undeclared::TYPE) else { return None };
        Some(self.inferred.families[self.inferred.routes[route as usize].family].name.clone())
    }

    fn hot_keys(&mut self, top: usize) -> Vec<HotKey> {
        // A key that may only have been the last to arrive is not hot.
        let keys =
            self.shards.iter().flat_map(|shard| &shard.counted.keys).filter(|key| key.counts.total() > key.missed);
        let mut keys: Vec<_> = keys.collect();
        keys.sort_by_key(|key| (Reverse(key.counts.total()), &key.name));
        let hot_keys = keys.into_iter().take(top).map(|key| HotKey {
            key: self.masker.show(&key.name),
            db: key.db,
            family: match key.class.group == self.groups.undeclared() {
                true => self.inferred_family(&key.name),
                false => Some(self.groups.all[key.class.group as usize].name.clone()),
            },
            load: self.load(key.counts),
            uncounted_at_most: key.missed,
        });
        hot_keys.collect()
    }

    fn findings(&mut self) -> Vec<Finding> {
        let mut cases: BTreeMap<(Fault, &Client), Case<'_>> = BTreeMap::new();
        for shard @ Watched { counted, ttls, .. } in self.shards {
            for (&(fault, client), evidence) in &counted.faults.0 {
                let case = cases.entry((fault, &counted.clients.all[client as usize])).or_default();
                case.count += evidence.count;
                case.ttl_ms = case.ttl_ms.max(evidence.ttl_ms);
                let user_of = |&connection| shard.identity(Caller { client, connection: Some(connection) }).user;
                case.user = case.user.or(evidence.connections.iter().find_map(user_of));
                case.is_undercounted |=
                    matches!(fault, Fault::OmitsTtl(group) if ttls.undercounted.contains(&(group, client)));
                case.names.extend(evidence.names.iter().map(|name| &**name));
                case.connections
                    .extend(evidence.connections.iter().map(|&id| counted.clients.addresses[id as usize].clone()));
            }
        }
        let findings = cases.into_iter().map(|((fault, client), case)| self.finding(fault, client, case));
        let mut findings: Vec<_> = findings.filter(|finding| finding.severity != Level::Off).collect();
        findings.sort_by_key(|finding| (Reverse(finding.severity), Reverse(finding.count)));
        findings
    }

    fn finding(&mut self, fault: Fault, client: &Client, mut case: Case<'_>) -> Finding {
        let index = match fault {
            Fault::Strays(index) | Fault::OmitsTtl(index) | Fault::Breaks { group: index, .. } => index,
            Fault::Runs(_) => self.groups.undeclared(),
        };
        let group = &self.groups.all[index as usize];
        let family = (index != self.groups.undeclared()).then(|| group.name.clone());
        let writes =
            format!("{}{}", if case.is_undercounted { "at least " } else { "" }, units::counted(case.count, "write"));
        let (rule, message) = match (fault, group.standing) {
            (Fault::Runs(command), _) => {
                (&dangerous_command::RULE, format!("ran {command} {}", units::counted(case.count, "time")))
            }
            (Fault::Breaks { rule, written, .. }, _) => {
                let rule = &rules::ALL[rules::find(rule).expect("the name is that of a rule")];
                (rule, breach(rule, group, written, &writes, case.ttl_ms))
            }
            (Fault::OmitsTtl(_), Standing::Inferred) => (&missing_ttl::RULE, format!("set no TTL in {writes}")),
            (Fault::OmitsTtl(_), _) => (&missing_ttl::RULE, format!("set no TTL in {writes} to {}", group.name)),
            (_, Standing::Legacy) => (&legacy_name::RULE, format!("made {writes} to the old name {}", group.pattern)),
            (_, Standing::Retired) => {
                (&retired_key::RULE, format!("made {writes} to the retired name {}", group.pattern))
            }
            (_, Standing::Foreign) => (&foreign_key::RULE, format!("made {writes} to the keys of {}", group.name)),
            _ => (&unknown_key::RULE, format!("made {writes} to keys that the schema lacks")),
        };
        // With no schema, nothing says that these keys should expire.
        let default = if matches!(fault, Fault::OmitsTtl(_)) && family.is_none() { Level::Note } else { rule.level };
        let at_most = if matches!(fault, Fault::Breaks { is_mild: true, .. }) { Level::Warning } else { Level::Error };
        let mut examples: Vec<_> = case.names.iter().take(EXAMPLES).map(|name| self.masker.show(name)).collect();
        examples.dedup();
        case.connections.truncate(EXAMPLES);
        Finding {
            rule: rule.name,
            severity: self.scope.schema.rule_levels.get(rule.name).copied().unwrap_or(default).min(at_most),
            client: client.host.clone(),
            client_name: client.name.as_deref().map(|name| self.masker.show(name)),
            user: case.user.map(|user| self.masker.show(user)),
            connections: case.connections,
            family,
            owner: group.owner.clone(),
            count: case.count,
            exact: !case.is_undercounted,
            message,
            examples,
        }
    }
}
