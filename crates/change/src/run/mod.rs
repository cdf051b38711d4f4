//! A change or an undo from start to end: the guards, then settling what an earlier run left, the plan, and the writes.

mod backups;
mod operator;
mod planning;
mod target;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use keyward_audit::Criteria;
use keyward_core::{Address, Level};
use keyward_source::{Progress, Sources};

use crate::apply::apply;
use crate::journal::Request as Requested;
use crate::preview::preview;
use crate::settle::{require_settled, resume, settle_without_journal};
use crate::undo::{UndoOptions, check_undo, undo};
use crate::{ChangeCounts, Job, Journal, Limits, Report};
use backups::Restore;
pub use operator::Operator;
pub use target::Target;

/// A change or an undo on one server, with the options that they share.
pub struct Run<'a> {
    /// The server.
    pub target: &'a Target,
    /// Who confirms a protected env, and hears of the run.
    pub operator: &'a dyn Operator,
    /// Make the changes. Otherwise they are only planned.
    pub apply: bool,
    /// Trust that this is the journal's server, though that can't be shown.
    pub same_server: bool,
    /// Bring back keys that are gone, though a client may have deleted them on purpose.
    pub revive: bool,
    /// Show names unmasked.
    pub reveal: bool,
    /// How much reading values may cost the server.
    pub limits: Limits,
}

/// A purge, a rename, a repair of TTLs or a restore.
pub struct Change {
    /// What to do.
    pub job: Job,
    /// Which keys to do it to.
    pub criteria: Criteria,
    /// For a restore, what [`Target::open_backups`] gave.
    pub backups: Option<Sources>,
    /// A new file for the journal, or an unfinished one to go on with.
    pub journal: PathBuf,
    /// Keep the journal even if nothing was changed, since a script that names the file will look for it.
    pub keeps_empty_journal: bool,
    /// First end the half-done moves of a stopped run whose journal is lost.
    pub settle: bool,
}

/// An undo of the change in a journal.
pub struct Undo<'a> {
    /// The journal, opened.
    pub journal: Journal,
    /// Where the journal is.
    pub path: &'a Path,
    /// It is meant that this is not the journal's server or database.
    pub elsewhere: bool,
    /// Include what an earlier undo has finished with.
    pub again: bool,
}

/// What came of a run that got far enough to have a report.
pub struct Finished {
    /// The plan, or what was done.
    pub report: Report,
    /// The command that takes the change back, if one can.
    pub undo_command: Option<String>,
    /// What stopped the run, if it is incomplete.
    pub result: crate::Result<()>,
}

impl Run<'_> {
    /// Plans a change and, with `apply`, makes it.
    pub fn change(&self, change: Change) -> Result<Finished> {
        let Change { job, criteria, backups, journal: path, .. } = change;
        let (sources, address) = (&self.target.sources, self.target.address());
        let scope = sources.scope();
        job.check(scope, &criteria)?;
        ensure!(job.is_restore() == backups.is_some(), "a restore takes backups, and no other change does");
        if let (db @ Some(_), Some(env)) = (job.to_db(), scope.env) {
            target::check_not_anothers(scope, env, &Address { db, ..address.clone() })?;
        }
        let mut instance = self.target.connect(self.limits)?;
        let protected = self.target.protected_env();
        self.confirm(protected)?;
        instance.detect_hidden_shards(self.apply)?;

        let request = Requested::new(&job, &criteria, scope.env.map(|env| &*env.name), address.db);
        let begin = || Journal::begin(&path, request, protected.is_some(), instance.identity(), self.same_server);
        let mut journal = self.apply.then(begin).transpose().with_context(|| path.display().to_string())?;
        // A move has staging keys in the target's database too.
        let other_db = job.to_db().filter(|_| address.db.is_some());
        let missing = self.writing(|| {
            let missing = journal.as_mut().map(|journal| resume(&mut instance, journal, self.revive)).transpose()?;
            if change.settle {
                let databases: Vec<_> = [address.db].into_iter().chain(other_db.map(Some)).collect();
                settle_without_journal(&mut instance, &databases, self.revive)?;
            }
            crate::Result::Ok(missing.unwrap_or_default())
        })?;

        let audit = OnceCell::new();
        let unscanned = |is_scanned: bool| {
            Vec::from_iter((!is_scanned).then_some(address.db).into_iter().chain(other_db.map(Some)))
        };
        let (plan, staging_keys) = if let Some(backups) = &backups {
            let restore = Restore { job: &job, criteria: &criteria, backups, db: address.db };
            // The server has nothing else to do while the backups are read.
            let (mut scanner, databases) = (self.target.connect(self.limits)?, unscanned(false));
            std::thread::scope(|scope| {
                let scan = scope.spawn(move || scanner.staging_keys(&databases));
                let plan = planning::plan_restore(&restore, &audit, &mut instance, journal.as_mut());
                anyhow::Ok((plan.context("nothing was changed")?, scan.join().expect("a scan does not panic")?))
            })?
        } else {
            let (plan, found) =
                planning::plan(&job, &criteria, sources, &audit, &instance, journal.as_mut(), self.operator)?;
            let more = instance.staging_keys(&unscanned(found.is_some()))?;
            (plan, [found.unwrap_or_default().0, more].concat())
        };
        require_settled(&staging_keys)?;

        let Some(mut journal) = journal else {
            let report = preview(plan, &mut instance)?.report(self.reveal);
            return Ok(self.finish(Report { command: job.name(), ..report }, Ok(()), None));
        };
        if plan.keys > 0 {
            self.operator.tell(Level::Note, &format!("the journal is {}", path.display()));
        }
        let (tally, outcome) = self.writing(|| {
            let progress = self.progress(plan.keys);
            apply(plan, &mut instance, &mut journal, &missing, |keys| progress.advance(keys))
        });
        let outcome = match outcome {
            Err(refusal) if journal.is_blank() => {
                return Err(anyhow::Error::new(refusal).context("nothing was changed, so no journal is kept"));
            }
            other => other,
        };
        if change.keeps_empty_journal {
            journal.keep();
        }
        let path = Some(path.display().to_string()).filter(|_| !journal.is_blank());
        let report = Report { command: job.name(), journal: path.clone(), ..tally.report(self.reveal) };
        let undo =
            path.filter(|_| job.can_be_undone()).map(|path| sources.commands().change("undo", &["--journal", &path]));
        Ok(self.finish(report, outcome, undo))
    }

    /// Plans an undo and, with `apply`, makes it.
    pub fn undo(&self, request: Undo<'_>) -> Result<Finished> {
        let Undo { mut journal, path, elsewhere, again } = request;
        let sources = &self.target.sources;
        let mut instance = self.target.connect(self.limits)?;
        // The journal remembers that its env was protected, should the schema not be at hand.
        let header = &journal.index.header;
        let may_be_its_server = !elsewhere
            || header.server.address == self.target.address().to_string()
            || header.server.is_shown_in(&instance.identity());
        let remembered = header.request.env.as_deref().filter(|_| header.protected && may_be_its_server);
        self.confirm(self.target.protected_env().or(remembered))?;
        if let (Some(theirs), Some(ours)) = (&header.request.env, sources.scope().env) {
            let is_meant = *theirs == ours.name || elsewhere;
            ensure!(is_meant, "the journal is from env {theirs}, not {}; give --elsewhere if that is meant", ours.name);
        }

        let (apply, db) = (self.apply, self.target.address().db);
        let (same_server, revive) = (self.same_server, self.revive);
        let options = UndoOptions { apply, db, elsewhere, same_server, revive, again };
        check_undo(&instance, &journal, &options)?;
        instance.detect_hidden_shards(apply)?;
        let keys = journal.index.chunks.iter().map(|chunk| chunk.outcomes.len() as u64).sum();
        let inferred = journal.index.inferred_schema(sources.scope());
        let mut tally = ChangeCounts::for_undo(sources.scope(), inferred.as_ref());
        let outcome = self.writing(|| {
            let progress = self.progress(keys);
            undo(&mut instance, &mut journal, &options, &mut tally, |keys| progress.advance(keys))
        });
        let report = Report { command: "undo", journal: Some(path.display().to_string()), ..tally.report(self.reveal) };
        Ok(self.finish(report, outcome, None))
    }

    /// `protected` is the name of the env, if it is so.
    fn confirm(&self, protected: Option<&str>) -> Result<()> {
        let Some(env) = protected.filter(|_| self.apply) else { return Ok(()) };
        let answer = self.operator.confirm(env)?;
        ensure!(answer.trim() == env, "the env is {env}, not `{}`; nothing was changed", answer.trim());
        Ok(())
    }

    fn writing<T>(&self, write: impl FnOnce() -> T) -> T {
        self.operator.set_writing(true);
        let result = write();
        self.operator.set_writing(false);
        result
    }

    fn progress(&self, keys: u64) -> Progress {
        Progress::of_keys(self.target.sources.options().shows_progress, Some(keys))
    }

    fn finish(&self, report: Report, result: crate::Result<()>, undo_command: Option<String>) -> Finished {
        let report = Report {
            applied: self.apply,
            complete: result.is_ok(),
            failure: result.as_ref().err().map(ToString::to_string),
            address: self.target.address().to_string(),
            env: self.target.sources.scope().env.map(|env| env.name.clone()),
            ..report
        };
        Finished { report, undo_command, result }
    }
}
