//! Tells whether a journal was written for this server.
//!
//! An address shows nothing, since a tunnel or a name can lead elsewhere. Nor does a replication id alone, since a
//! server that is started from a backup inherits it. A restart looks exactly like such a server, so only the user can
//! tell the two apart.

use std::collections::{BTreeMap, BTreeSet};

use keyward_client::Info;
use serde::{Deserialize, Serialize};

use super::Instance;
use crate::{Record, Result};

/// Uptime is in whole seconds, so a process may have started this much later than it seems.
const UPTIME_SLACK_MS: i64 = 1000;

/// What the primaries behind an address said of themselves at one moment. A journal's header holds one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerIdentity {
    /// The address that was given, without credentials.
    pub address: String,
    /// The server's clock when this was noted, in Unix milliseconds.
    pub now_ms: i64,
    /// When the youngest primary started, if they tell.
    pub started_ms: Option<i64>,
    /// The `run_id` of each process, which changes with a restart.
    pub run_ids: BTreeSet<String>,
    /// How far each primary had written, by its replication id.
    #[serde(default)]
    pub offsets: BTreeMap<String, u64>,
    /// Whether they were shown to hold no key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_empty: bool,
    /// How many keys MIGRATE had brought to each process of a Cluster, by its `run_id`, unless that was none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, u64>,
    /// How far each primary had followed an earlier one, by the earlier one's replication id.
    #[serde(skip)]
    followed: BTreeMap<String, u64>,
    #[serde(skip)]
    is_cluster: bool,
}

impl ServerIdentity {
    /// Whether `now` is shown to be this server: it has one of the same processes, or it took over in a failover.
    pub fn is_shown_in(&self, now: &Self) -> bool {
        !self.run_ids.is_disjoint(&now.run_ids) || self.has_failed_over_to(now)
    }

    fn has_failed_over_to(&self, now: &Self) -> bool {
        let mut histories = self.offsets.iter().filter_map(|(id, written)| Some((written, now.followed.get(id)?)));
        let is_same_address = self.address == now.address;
        if is_same_address && self.address.contains("+sentinel:") {
            return histories.any(|(written, followed)| followed >= written);
        }
        // A process that ran before the change, and has writes from after its start, was a replica and no backup.
        let is_older = now.started_ms.is_some_and(|started| started + UPTIME_SLACK_MS <= self.now_ms);
        // A replica can also be detached to serve as a copy. It then has an address of its own, and is in no Cluster.
        is_older && (is_same_address || now.is_cluster) && histories.any(|(written, followed)| followed > written)
    }

    /// Whether any of the processes is no longer a primary, as after a restart or a failover.
    pub(crate) fn has_lost_a_primary(&self, now: &Self) -> bool {
        !self.run_ids.is_subset(&now.run_ids)
    }
}

impl Instance {
    /// As the primaries were when they were opened.
    pub fn identity(&self) -> ServerIdentity {
        let (address, is_cluster) = (self.address.to_string(), self.topology.is_cluster());
        let mut all = ServerIdentity { address, is_cluster, is_empty: true, ..ServerIdentity::default() };
        for node in self.primaries.iter().map(|primary| &primary.node) {
            let (identity, uptime) = (node.info.identity(), node.info.number::<i64>("uptime_in_seconds"));
            all.now_ms = all.now_ms.max(node.now_ms);
            all.started_ms = all.started_ms.max(uptime.map(|seconds| node.now_ms - seconds * 1000));
            all.is_empty &= identity.run_id.is_some() && node.info.databases().iter().all(|db| db.keys == 0);
            all.imports.extend(imports_of(&node.info));
            all.run_ids.extend(identity.run_id);
            all.offsets.extend(identity.replication_id.zip(node.info.number("master_repl_offset")));
            // This offset is that of the first byte of the new history.
            let followed = node.info.number::<u64>("second_repl_offset").map(|next| next.saturating_sub(1));
            all.followed.extend(identity.previous_replication_id.zip(followed));
        }
        all
    }

    /// Whether a restart or a failover since `then` may have dropped a confirmed write to either of a record's names.
    pub(crate) fn may_have_lost(&self, record: &Record, then: &ServerIdentity) -> Result<bool> {
        for place in record.places() {
            let info = &self.primaries[self.shard_of(&place.name)?].node.info;
            let is_same_process = info.identity().run_id.is_some_and(|id| then.run_ids.contains(&id));
            // After a failover and back, the process is the same, but it continues the history of another.
            let was_a_replica = info.number::<u64>("second_repl_offset").is_some()
                && info.get("master_replid").is_some_and(|id| !then.offsets.contains_key(id));
            if !is_same_process || was_a_replica {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each shard, whether a resharding has brought it keys since `then`.
    pub(crate) fn have_imported(&self, then: &ServerIdentity) -> Vec<bool> {
        let is_new = |(id, count): (String, u64)| then.imports.get(&id) != Some(&count);
        self.primaries.iter().map(|primary| imports_of(&primary.node.info).is_some_and(is_new)).collect()
    }
}

/// A process's entry in [`ServerIdentity::imports`].
fn imports_of(info: &Info) -> Option<(String, u64)> {
    info.identity().run_id.zip(info.calls("restore-asking").filter(|&calls| calls > 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_process_or_a_promoted_replica_is_shown_to_be_the_server() {
        let then = ServerIdentity {
            address: "redis://primary".into(),
            now_ms: 1_000_000,
            run_ids: ["first".into()].into(),
            offsets: [("history".into(), 500)].into(),
            ..ServerIdentity::default()
        };
        assert!(then.is_shown_in(&ServerIdentity { address: "redis://tunnel".into(), ..then.clone() }));
        for (what, address, started_ms, followed, is_shown) in [
            ("a promoted replica", "redis://primary", 0, 900, true),
            ("a detached replica", "redis://copy", 0, 900, false),
            ("a restart, or a later backup", "redis://primary", 1_000_500, 900, false),
            ("an earlier backup", "redis://primary", 0, 500, false),
        ] {
            let now = ServerIdentity {
                address: address.into(),
                started_ms: Some(started_ms),
                run_ids: ["second".into()].into(),
                followed: [("history".into(), followed)].into(),
                ..ServerIdentity::default()
            };
            assert_eq!(then.is_shown_in(&now), is_shown, "{what}");
        }
    }
}
