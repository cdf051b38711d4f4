//! A record on its way to the server.

use crate::Record;
use crate::journal::Outcome;
use crate::report::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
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
    pub fate: Fate,
    /// Where its record is in the journal: the frame's offset, and its place among the frame's records.
    pub ticket: (u64, usize),
}

impl Task {
    pub fn new(record: Record) -> Self {
        Self { record, fate: Fate::Pending, ticket: (0, 0) }
    }

    pub fn is_pending(&self) -> bool {
        self.fate == Fate::Pending
    }

    pub fn outcome(&self) -> Outcome {
        match self.fate {
            Fate::Sent => Outcome::Doubt,
            Fate::Done => Outcome::Done,
            Fate::Left(Reason::OnlyInJournal) => Outcome::Stranded,
            Fate::Pending | Fate::Changed | Fate::Left(_) => Outcome::NotDone,
        }
    }
}

pub type Tasks<'t> = [&'t mut Task];

pub fn pick<'t>(tasks: &'t mut Tasks<'_>, mut is_wanted: impl FnMut(&Task) -> bool) -> Vec<&'t mut Task> {
    tasks.iter_mut().map(|task| &mut **task).filter(|task| is_wanted(task)).collect()
}

/// How many of the first tasks weigh no more than `budget` together; at least one.
pub fn fitting(tasks: &Tasks<'_>, budget: u64, weight: impl Fn(&Record) -> u64) -> usize {
    let mut total = 0;
    let fits = |task: &&&mut Task| {
        total += weight(&task.record);
        total <= budget
    };
    tasks.iter().take_while(fits).count().max(1).min(tasks.len())
}
