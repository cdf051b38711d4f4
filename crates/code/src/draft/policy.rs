//! What the uses of a family say about its TTL and its role.

use keyward_schema::Role;

use super::naming::words;
use crate::group::Group;
use crate::redis::plain;
use crate::uses::{Effect, Ttl, duration};

/// The `ttl` and `jitter` of a family, and a remark where the code gives several TTLs.
pub fn ttl(group: &Group<'_>) -> (Option<String>, Option<String>, Option<String>) {
    let mut ttls: Vec<_> = group.expirers().map(|usage| usage.ttl).collect();
    ttls.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    ttls.dedup();
    match ttls[..] {
        // `none` would hide that keys pile up, so it is said only of a single key.
        [] if group.writers().next().is_some()
            && !group.has(Effect::Unknown)
            && group.pattern().parameters.is_empty() =>
        {
            (Some("none".into()), None, None)
        }
        [] => (None, None, group.writers().next().map(|_| "The code gives it no TTL.".into())),
        [Ttl::Seconds { seconds, jitter }] if seconds > 0.0 => {
            (Some(duration(seconds)), (jitter > 0.0).then(|| duration(jitter)), None)
        }
        _ => {
            let shown = |ttl: &Ttl| {
                if let Ttl::Seconds { seconds, .. } = ttl { duration(*seconds) } else { "a computed time".into() }
            };
            let all: Vec<_> = ttls.iter().rev().map(shown).collect();
            (Some("required".into()), None, Some(format!("The code sets its TTL to {}.", all.join(", or "))))
        }
    }
}

/// The role that a library gives the family, or that its commands and words show.
pub fn role(group: &Group<'_>) -> Option<Role> {
    let words = words(&group.pattern().shape);
    let says = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.trim_end_matches('s')));
    let sends =
        |wanted: &[&str]| group.uses.iter().any(|usage| wanted.iter().any(|word| plain(&usage.command).contains(word)));
    let always_expires = group.expirers().next().is_some() && group.writes_without_ttl().is_empty();
    group.uses.iter().find_map(|usage| usage.role).or(match group.types().first().copied() {
        _ if says(&["lock", "mutex"]) => Some(Role::Lock),
        Some("stream") => Some(Role::Queue),
        Some("list") if sends(&["pop"]) || says(&["queue"]) => Some(Role::Queue),
        Some("string") if sends(&["incr", "decr"]) => Some(Role::Counter),
        // A wrong `cache` would invite deleting the keys, so the name alone is not enough.
        _ => (says(&["cache"]) && always_expires).then_some(Role::Cache),
    })
}
