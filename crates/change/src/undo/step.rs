//! What takes one record back, given what the server holds now.

use crate::journal::Outcome;
use crate::report::Reason;
use crate::server::{NO_KEY, NO_TTL};
use crate::{Action, Record};

/// MIGRATE sends the time left, so a deadline moves by the time in transit and by the gap between the two clocks.
const MAX_DRIFT_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Restore,
    /// The key is there, and may or may not be the saved one.
    Compare,
    RenameBack,
    ResetTtl,
    /// The key is there, and may or may not be as a restore wrote it.
    TakeBack,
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
        Action::Create(_) if is_there => Step::TakeBack,
        Action::Create(_) if record.seen.is_none() => Step::Leave(Reason::AsBefore),
        // What took its place has expired, or was deleted.
        Action::Create(_) => bring_back(false, true),
        // A key that went before its new deadline was deleted by someone else.
        Action::Expire(new) if !is_there => bring_back(false, record.hastens_expiry() && has_passed(new)),
        Action::Expire(_) if found.deadline == record.deadline().unwrap_or(NO_TTL) => Step::Leave(Reason::AsBefore),
        Action::Expire(new) if found.deadline != new.unwrap_or(NO_TTL) => Step::Leave(Reason::WrittenSince),
        // Putting that deadline back would delete the key.
        Action::Expire(_) if has_passed(record.deadline()) => Step::Leave(Reason::Expired),
        Action::Expire(_) => Step::ResetTtl,
    }
}

/// For a key that may have migrated: the nearer of the record's deadlines becomes the one `found`, if it has only drifted.
pub fn allow_for_drift(record: &mut Record, found: i64) {
    let ours = match &mut record.action {
        Action::Expire(new) => new.as_mut(),
        Action::Create(new) => new.deadline.as_mut(),
        Action::Delete | Action::Rename(_) => None,
    };
    let deadlines = ours.into_iter().chain(record.seen.as_mut().and_then(|seen| seen.deadline.as_mut()));
    let drifted = deadlines.filter(|deadline| found > 0 && deadline.abs_diff(found) <= MAX_DRIFT_MS);
    if let Some(deadline) = drifted.min_by_key(|deadline| deadline.abs_diff(found)) {
        *deadline = found;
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

#[cfg(test)]
mod tests {
    use keyward_core::ValueType;

    use super::Step::*;
    use super::*;
    use crate::journal::Outcome::{Done, Doubt, Reverted, Undone};
    use crate::report::Reason::{AsBefore, Expired, Gone, MayBeDeleted, WrittenSince};
    use crate::{DbKey, Seen};

    const PAST: i64 = 1000;
    const NOW: i64 = 2000;
    const SOON: i64 = 3000;
    const LATE: i64 = 4000;

    const ABSENT: Found = Found { deadline: NO_KEY, has_target: false, now_ms: NOW, may_be_lost: false };
    const AFTER_FAILOVER: Found = Found { may_be_lost: true, ..ABSENT };
    const THERE: Found = Found { deadline: NO_TTL, ..ABSENT };

    fn expiring(deadline: i64) -> Found {
        Found { deadline, ..ABSENT }
    }

    /// A change to a key that had this deadline, with its value saved.
    fn saved(action: Action, deadline: Option<i64>) -> Record {
        let seen = Seen { value_type: ValueType::String, deadline, memory: 0, value: Some(b"value".into()) };
        Record { key: DbKey { db: 0, name: b"old".into() }, action, seen: Some(seen) }
    }

    /// Each row ends in the step, and then the step with `--revive`.
    #[track_caller]
    fn assert_steps(rows: &[(&Record, Outcome, Found, Step, Step)]) {
        for (row, &(record, outcome, found, plain, revived)) in rows.iter().enumerate() {
            assert_eq!([false, true].map(|revive| step(record, outcome, found, revive)), [plain, revived], "row {row}");
        }
    }

    #[test]
    fn a_purge_is_undone_unless_someone_else_may_have_deleted_the_key() {
        let (purge, outlived) = (&saved(Action::Delete, Some(SOON)), &saved(Action::Delete, Some(NOW)));
        assert_steps(&[
            (purge, Done, ABSENT, Restore, Restore),
            (purge, Doubt, ABSENT, Restore, Restore),
            (purge, Done, THERE, Compare, Compare),
            (purge, Reverted, ABSENT, Leave(Gone), Leave(Gone)),
            (purge, Reverted, AFTER_FAILOVER, Leave(MayBeDeleted), Restore),
            (outlived, Done, ABSENT, Leave(Expired), Leave(Expired)),
            (&purge.without_facts(), Done, ABSENT, Leave(Gone), Leave(Gone)),
        ]);
    }

    #[test]
    fn a_rename_is_undone_only_while_the_old_name_is_free() {
        let rename = &saved(Action::Rename(DbKey { db: 1, name: b"new".into() }), None);
        let (moved, both) = (Found { has_target: true, ..ABSENT }, Found { has_target: true, ..THERE });
        assert_steps(&[
            (rename, Done, moved, RenameBack, RenameBack),
            (rename, Doubt, moved, RenameBack, RenameBack),
            (rename, Done, both, Leave(WrittenSince), Leave(WrittenSince)),
            (rename, Undone, both, Leave(WrittenSince), Leave(WrittenSince)),
            (rename, Doubt, both, Leave(AsBefore), Leave(AsBefore)),
            (rename, Done, THERE, Leave(AsBefore), Leave(AsBefore)),
            (rename, Done, ABSENT, Leave(Gone), Leave(Gone)),
            (rename, Doubt, ABSENT, Leave(MayBeDeleted), Restore),
            (rename, Done, AFTER_FAILOVER, Leave(MayBeDeleted), Restore),
            (&rename.without_facts(), Doubt, ABSENT, Leave(Gone), Leave(Gone)),
            (rename, Outcome::OnlyInJournal, moved, Restore, Restore),
            (rename, Outcome::OnlyInJournal, both, Compare, Compare),
        ]);
    }

    #[test]
    fn a_ttl_is_put_back_only_if_the_key_still_has_ours() {
        let change = |old, new| saved(Action::Expire(new), old);
        let (added, removed) = (&change(None, Some(SOON)), &change(Some(SOON), None));
        assert_steps(&[
            (added, Done, expiring(SOON), ResetTtl, ResetTtl),
            (removed, Done, THERE, ResetTtl, ResetTtl),
            (added, Doubt, THERE, Leave(AsBefore), Leave(AsBefore)),
            (removed, Doubt, expiring(SOON), Leave(AsBefore), Leave(AsBefore)),
            (added, Done, expiring(LATE), Leave(WrittenSince), Leave(WrittenSince)),
            (&change(Some(PAST), Some(SOON)), Done, expiring(SOON), Leave(Expired), Leave(Expired)),
            // Gone before our deadline, so not by our doing.
            (added, Done, ABSENT, Leave(Gone), Leave(Gone)),
            (removed, Done, ABSENT, Leave(Gone), Leave(Gone)),
            (&change(None, Some(PAST)), Done, ABSENT, Leave(MayBeDeleted), Restore),
            (&change(Some(LATE), Some(PAST)), Done, ABSENT, Leave(MayBeDeleted), Restore),
            (&change(Some(NOW), Some(PAST)), Done, ABSENT, Leave(Expired), Leave(Expired)),
        ]);
    }
}
