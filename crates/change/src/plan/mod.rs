//! Everything that a command is to change, settled before it changes anything.

mod backup;
mod decision;
mod guards;
mod job;
mod naming;
mod planner;
mod queue;
mod restore;
mod spool;
mod ttl;

use std::fs::File;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use keyward_audit::Batch;
use keyward_schema::without_prefix;

use crate::journal::Outcome;
use crate::report::Reason;
use crate::{Action, ChangeCounts, DbKey, Instance, Journal, Record, Result, Seen};
pub(crate) use backup::BackupReader;
pub use job::{Job, Winner};
pub use planner::Planner;
use planner::Policy;
use queue::Queue;
pub(crate) use restore::Restoring;
pub use ttl::Storm;

pub struct Plan<'s> {
    /// What decides on each key.
    pub planner: Planner<'s>,
    pub(crate) tally: ChangeCounts<'s>,
    pub(crate) queue: Queue,
    /// Only a plan that is shown needs them: one that is applied looks at its keys again.
    keeps_facts: bool,
    hasher: RandomState,
    /// Hashes, in order, of what an earlier run with this journal renamed keys to, where it looks like a source.
    earlier_targets: Vec<u64>,
    pub keys: u64,
    pub(crate) adds_ttls: bool,
    pub(crate) has_moves: bool,
    /// What to rehearse: for each shard, a planned change that is no move, and one that is.
    pub(crate) samples: Vec<[Option<Record>; 2]>,
    /// The elements of a restore's large values.
    pub(crate) values: Option<File>,
}

impl<'s> Plan<'s> {
    /// With no journal, it can only be shown.
    pub fn new(planner: Planner<'s>, instance: &Instance, journal: Option<&mut Journal>) -> Result<Self> {
        let folder = journal.as_ref().map_or_else(std::env::temp_dir, |journal| journal.folder().into());
        let mut plan = Self {
            tally: ChangeCounts::new(planner.policy.scope, planner.policy.audit),
            planner,
            queue: Queue::new(&folder, instance.shards())?,
            keeps_facts: journal.is_none(),
            hasher: RandomState::default(),
            earlier_targets: Vec::new(),
            keys: 0,
            adds_ttls: false,
            has_moves: false,
            samples: vec![[None, None]; instance.shards()],
            values: None,
        };
        if let Some(journal) = journal {
            let storms = &mut plan.planner.policy.ttl_fixer.storms;
            if !storms.is_empty() {
                journal.note_storms(storms)?;
            }
            storms.extend(journal.index.storms.iter().cloned());
            plan.recall_renames(journal)?;
        }
        Ok(plan)
    }

    /// What an earlier run left only in the journal must be reported again, and what it renamed must not be renamed again.
    fn recall_renames(&mut self, journal: &Journal) -> Result<()> {
        let Policy { rewrite, prefix, .. } = &self.planner.policy;
        let is_source = |target: &&DbKey| {
            rewrite.as_ref().zip(without_prefix(&target.name, prefix)).is_some_and(|(it, rest)| it.from.matches(rest))
        };
        for chunk in &journal.index.chunks {
            if rewrite.is_none() && !chunk.outcomes.contains(&Outcome::OnlyInJournal) {
                continue;
            }
            for (record, &outcome) in journal.records(chunk)?.iter().zip(&chunk.outcomes) {
                if outcome == Outcome::OnlyInJournal {
                    self.tally.leave(record, Reason::OnlyInJournal);
                }
                let made = record.target().filter(|_| outcome != Outcome::NotDone);
                self.earlier_targets.extend(made.filter(is_source).map(|target| self.hasher.hash_one(target)));
            }
        }
        self.earlier_targets.sort_unstable();
        Ok(())
    }

    pub fn add(&mut self, batch: &mut Batch, instance: &Instance) -> Result<()> {
        self.tally.set_clock(batch.now_ms);
        let mut decided = Vec::new();
        self.planner.decide(batch, |key, (action, obstacle)| {
            let (deadline, memory) = (key.expire_at_ms, key.memory.unwrap_or(0));
            let seen = Some(Seen { value_type: key.value_type, deadline, memory, value: None });
            decided.push((Record { key: DbKey { db: key.db, name: key.name.into() }, action, seen }, obstacle));
        });
        for (mut record, obstacle) in decided {
            let is_earlier_target = !self.earlier_targets.is_empty()
                && self.earlier_targets.binary_search(&self.hasher.hash_one(&record.key)).is_ok();
            match obstacle {
                _ if is_earlier_target => continue,
                Some(reason) => self.tally.leave(&record, reason),
                None => self.spool(&mut record, instance)?,
            }
        }
        Ok(())
    }

    fn spool(&mut self, record: &mut Record, instance: &Instance) -> Result<()> {
        if let Some(target) = record.target() {
            self.queue.claim(target);
            let policy = &self.planner.policy;
            let rest = without_prefix(&record.key.name, policy.prefix);
            if policy.rewrite.as_ref().zip(rest).is_some_and(|(rewrite, rest)| rewrite.to.matches(rest)) {
                self.queue.claim(&record.key);
            }
        }
        self.keys += 1;
        self.adds_ttls |= matches!(record.action, Action::Expire(_)) && record.deadline().is_none();
        let is_move = instance.is_move(record);
        self.has_moves |= is_move;
        record.seen.take_if(|_| !self.keeps_facts);
        let shard = instance.shard_of(&record.key.name)?;
        let target_shard =
            record.target().filter(|_| is_move).map(|target| instance.shard_of(&target.name)).transpose()?;
        for shard in [shard].into_iter().chain(target_shard) {
            self.samples[shard][usize::from(is_move)].get_or_insert_with(|| record.without_facts());
        }
        self.queue.spool.push(shard, record)
    }
}
