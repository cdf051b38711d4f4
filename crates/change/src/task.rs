//! A record on its way to the server.

use crate::journal::Outcome;
use crate::report::Reason;
use crate::{DbKey, Record};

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
}

impl Task {
    pub fn new(record: Record) -> Self {
        Self::at(record, (0, 0))
    }

    pub fn at(record: Record, position: (u64, usize)) -> Self {
        Self { record, state: TaskState::Pending, position, unsaved: None }
    }

    /// For a rename.
    pub fn target(&self) -> &DbKey {
        self.record.target().expect("a rename has a target")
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
