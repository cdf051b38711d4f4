//! A record on its way to the server.

use crate::journal::Outcome;
use crate::report::Reason;
use crate::{DbKey, NewKey, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Pending,
    /// The server may have acted, and has not said.
    Sent,
    Done,
    /// The key is no longer as it was seen, so it has to be looked at again.
    Changed,
    Left(Reason),
}

pub struct Task {
    pub record: Record,
    pub state: TaskState,
    /// Where its record is in the journal: the frame's offset, and its place among the frame's records.
    pub position: (u64, usize),
    /// Why its value is not to be read, or not to be relied on.
    pub unsaved: Option<Reason>,
    /// Whether its key is read in pieces, and guarded by WATCH.
    pub is_large: bool,
    /// The staging key that holds the value which its key is to get.
    pub draft: Option<DbKey>,
}

impl Task {
    pub fn new(record: Record) -> Self {
        Self::at(record, (0, 0))
    }

    pub fn at(record: Record, position: (u64, usize)) -> Self {
        Self { record, state: TaskState::Pending, position, unsaved: None, is_large: false, draft: None }
    }

    /// For a rename.
    pub fn target(&self) -> &DbKey {
        self.record.target().expect("a rename has a target")
    }

    /// For a restore.
    pub fn new_key(&self) -> &NewKey {
        self.record.new_key().expect("a restore has a new key")
    }

    /// For a task that has been given one.
    pub fn draft(&self) -> &DbKey {
        self.draft.as_ref().expect("its value has been drafted")
    }

    /// What its key counts for in a group of values to read. A large one fills any group, since WATCH guards one key.
    pub fn read_weight(&self) -> u64 {
        if self.is_large { 1 << 40 } else { self.record.memory() }
    }

    /// Frees the saved value.
    pub fn forget_value(&mut self) {
        self.record.seen.iter_mut().for_each(|seen| seen.value = None);
    }

    pub fn is_pending(&self) -> bool {
        self.state == TaskState::Pending
    }

    pub fn outcome(&self) -> Outcome {
        match self.state {
            TaskState::Sent => Outcome::Doubt,
            TaskState::Done => Outcome::Done,
            TaskState::Left(Reason::OnlyInJournal) => Outcome::OnlyInJournal,
            TaskState::Pending | TaskState::Changed | TaskState::Left(_) => Outcome::NotDone,
        }
    }
}

pub type Tasks<'t> = [&'t mut Task];

pub fn pick<'t>(tasks: &'t mut Tasks<'_>, mut is_wanted: impl FnMut(&Task) -> bool) -> Vec<&'t mut Task> {
    tasks.iter_mut().map(|task| &mut **task).filter(|task| is_wanted(task)).collect()
}

/// How many of the first tasks weigh no more than `budget` together; at least one.
pub fn fitting(tasks: &Tasks<'_>, budget: u64, weight: impl Fn(&Task) -> u64) -> usize {
    let mut total = 0;
    let fits = |task: &&&mut Task| {
        total += weight(task);
        total <= budget
    };
    tasks.iter().take_while(fits).count().max(1).min(tasks.len())
}
