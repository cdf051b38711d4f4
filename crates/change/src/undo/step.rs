//! What takes one record back, given what the server holds now.

use crate::journal::Outcome;
use crate::report::Reason;
use crate::server::{NO_KEY, NO_TTL};
use crate::{Action, Record};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Restore,
    /// The key is there, and may or may not be the saved one.
    Compare,
    RenameBack,
    ResetTtl,
    Leave(Reason),
}

/// What the server holds now.
#[derive(Clone, Copy)]
pub struct Found {
    /// Of the key under its old name, or [`NO_TTL`] or [`NO_KEY`].
    pub deadline: i64,
    pub has_target: bool,
    pub now_ms: i64,
    /// Whether a restart or a failover may have dropped a write to the key.
    pub may_be_lost: bool,
}

/// A key that may have gone by our doing, or by a client's, comes back only if the user asked to `revive` it.
pub fn step(record: &Record, outcome: Outcome, found: Found, revive: bool) -> Step {
    let is_there = found.deadline != NO_KEY;
    let has_passed = |deadline: Option<i64>| deadline.is_some_and(|deadline| deadline <= found.now_ms);
    let bring_back = |is_ours: bool, may_be_ours: bool| match record.value() {
        _ if has_passed(record.deadline()) => Step::Leave(Reason::Expired),
        Some(_) if is_ours || (may_be_ours && revive) => Step::Restore,
        Some(_) if may_be_ours => Step::Leave(Reason::MayBeDeleted),
        _ => Step::Leave(Reason::Gone),
    };
    match record.action {
        Action::Rename(_) if outcome != Outcome::OnlyInJournal => match (is_there, found.has_target) {
            (false, true) => Step::RenameBack,
            (true, true) if matches!(outcome, Outcome::Done | Outcome::Undone) => Step::Leave(Reason::WrittenSince),
            (true, _) => Step::Leave(Reason::AsBefore),
            (false, false) => bring_back(false, outcome == Outcome::Doubt || found.may_be_lost),
        },
        Action::Delete | Action::Rename(_) if is_there => Step::Compare,
        // An undo that was stopped has brought it back once already.
        Action::Delete | Action::Rename(_) => bring_back(outcome != Outcome::Reverted, found.may_be_lost),
        // A key that went before its new deadline was deleted by someone else.
        Action::Expire(new) if !is_there => bring_back(false, record.hastens_expiry() && has_passed(new)),
        Action::Expire(_) if found.deadline == record.deadline().unwrap_or(NO_TTL) => Step::Leave(Reason::AsBefore),
        Action::Expire(new) if found.deadline != new.unwrap_or(NO_TTL) => Step::Leave(Reason::WrittenSince),
        // Putting that deadline back would delete the key.
        Action::Expire(_) if has_passed(record.deadline()) => Step::Leave(Reason::Expired),
        Action::Expire(_) => Step::ResetTtl,
    }
}

/// Turns a record into the one that takes it back.
pub fn reverse(record: &mut Record) {
    match (&mut record.action, &mut record.seen) {
        (Action::Rename(target), _) => std::mem::swap(target, &mut record.key),
        (Action::Expire(new), Some(seen)) => {
            // Writes that kept our TTL are no obstacle to taking it back. But SET clears a TTL, just as we did.
            seen.value.take_if(|_| new.is_some());
            std::mem::swap(new, &mut seen.deadline);
        }
        _ => {}
    }
}
