//! Tells whether a journal was written for this server, though it may have restarted or failed over since.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Fleet;

/// Uptime is in whole seconds.
const UPTIME_SLACK_MS: i64 = 2000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub address: String,
    pub now_ms: i64,
    /// When the youngest primary started, if they tell.
    pub started_ms: Option<i64>,
    pub run_ids: BTreeSet<String>,
    /// Replication ids and Cluster node ids, which outlive a process.
    pub lasting_ids: BTreeSet<String>,
    pub primaries: BTreeSet<String>,
    pub replicas: BTreeSet<String>,
}

impl Marks {
    pub fn is_continued_by(&self, now: &Self) -> bool {
        let meet = |ours: &BTreeSet<String>, theirs| !ours.is_disjoint(theirs);
        let is_same_place = self.address == now.address || meet(&self.primaries, &now.primaries);
        // A process that was running already is no restart: a tunnel or a name now leads somewhere else.
        let may_have_restarted = now.started_ms.is_none_or(|started| started + UPTIME_SLACK_MS >= self.now_ms);
        meet(&self.run_ids, &now.run_ids)
            || meet(&self.lasting_ids, &now.lasting_ids)
            || meet(&self.replicas, &now.primaries)
            || (is_same_place && (may_have_restarted || self.address.contains("+sentinel:")))
    }

    /// Whether a restart or failover may have dropped writes that were acknowledged.
    pub(crate) fn may_have_lost_writes(&self, now: &Self) -> bool {
        !self.run_ids.is_subset(&now.run_ids)
    }
}

impl Fleet {
    pub fn marks(&self) -> Marks {
        let mut marks = Marks { address: self.address.to_string(), ..Marks::default() };
        for node in self.primaries.iter().map(|primary| &primary.node) {
            let (identity, uptime) = (node.info.identity(), node.info.number::<i64>("uptime_in_seconds"));
            let node_id = node.shard.id.clone().filter(|_| self.topology.is_cluster());
            marks.now_ms = marks.now_ms.max(node.now_ms);
            marks.started_ms = marks.started_ms.max(uptime.map(|seconds| node.now_ms - seconds * 1000));
            marks.run_ids.extend(identity.run_id);
            marks
                .lasting_ids
                .extend([identity.replication_id, identity.previous_replication_id, node_id].into_iter().flatten());
            marks.primaries.insert(node.endpoint.to_string());
            marks.replicas.extend(node.shard.replicas.iter().map(ToString::to_string));
        }
        marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_the_same_server_and_a_moved_tunnel_is_not() {
        let at = |run_id: &str, started_ms| Marks {
            address: "redis://localhost:6379".into(),
            now_ms: 1_000_000,
            started_ms: Some(started_ms),
            run_ids: [run_id.into()].into(),
            ..Marks::default()
        };
        assert!(at("a", 0).is_continued_by(&at("a", 0)) && at("a", 0).is_continued_by(&at("b", 1_000_500)));
        assert!(!at("a", 0).is_continued_by(&at("b", 0)));
    }
}
