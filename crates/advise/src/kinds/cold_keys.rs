//! `cold-keys`: delete the keys that nobody uses, by their idle times or their LFU counters.

use keyward_audit::rules::idle_family;
use keyward_core::{IDLE_SECONDS, units};

use super::{Context, Proposal};
use crate::price::{Change, Edit, Removal};
use crate::report::Kind;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    let seconds = context.idle_seconds;
    context.each_family(|index, family| {
        if context.server.is_replica || !family.is_current() || family.role.is_some_and(|role| role.is_precious()) {
            return None;
        }
        let count = |removal: Removal| family.sum(|sample| f64::from(removal.takes(sample))).round() as u64;
        let cost = match family.is_cache() {
            true => "A miss for each that is asked for again.",
            false => "They are gone, and nothing says that this is a cache. Ask their owner first.",
        };
        let propose = |removal, how: String| Proposal {
            needs_consent: !family.is_cache(),
            ..Proposal::new(Kind::ColdKeys, Some(index), Change::of(index, Edit::Remove(removal)), how, cost)
        };
        match (count(Removal::Idle(seconds)), count(Removal::Unused)) {
            (idle @ 1.., _) => {
                let how = format!(
                    "Delete about {} with no TTL that nobody has touched for {}, and give new ones a TTL.",
                    units::counted(idle, "key"),
                    units::rough_duration(seconds.saturating_mul(1000))
                );
                let rule = idle_family::RULE.name;
                let is_found = (context.audit.report.findings.iter())
                    .any(|finding| finding.rule == rule && finding.family.as_deref() == Some(family.name()));
                let command = (is_found && seconds == u64::from(IDLE_SECONDS))
                    .then(|| context.commands.change("purge", &["--family", family.name(), "--rule", rule]));
                Some(Proposal { command, ..propose(Removal::Idle(seconds), how).number("idle_seconds", seconds) })
            }
            // A counter decays within minutes, which is too little to give up anything but a cache.
            (_, unused @ 1..) if family.is_cache() => {
                let how = format!(
                    "Drop about {} whose OBJECT FREQ has decayed to 0, with a shorter TTL or a lower maxmemory.",
                    units::counted(unused, "key")
                );
                Some(propose(Removal::Unused, how).number("frequency", 0))
            }
            _ => None,
        }
    })
}
