//! The course of a change, and of an undo.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use keyward_audit::Criteria;
use keyward_change::journal::{Header, Request as Requested};
use keyward_change::{Error, Job, Journal, Report, Tally, UndoOptions};
use keyward_schema::{Address, Level};

use super::{ChangeArgs, CommonArgs, UndoArgs, planning, target, text};
use crate::commands::options::TextOrJson;
use crate::interrupt::Changing;
use crate::output::Output;
use crate::source::{Progress, Sources};
use crate::{Status, tell};

/// Plans a change and, with `--apply`, makes it.
pub fn change(job: Job, args: ChangeArgs, no_values: bool) -> Result<Status> {
    let (common, criteria) = (&args.common, Criteria { allowed: args.allow, ..args.selection.criteria()? });
    let sources = common.open()?;
    let (scope, address) = (sources.scope(), address_of(&sources));
    job.check(scope, &criteria)?;
    if let (Job::Rename { to_db: db @ Some(_), .. }, Some(env)) = (&job, scope.env) {
        target::check_not_anothers(scope, env, &Address { db: *db, ..address.clone() })?;
    }
    let path = args.journal.clone().unwrap_or_else(|| unused_path(job.name()));
    let output = common.open_output(&path)?;
    let mut instance = common.connect(&sources, no_values)?;
    let protected = scope.env.filter(|env| env.protected).map(|env| &*env.name);
    common.confirm(protected)?;
    instance.detect_hidden_shards(common.apply)?;

    let request = Requested::new(&job, &criteria, scope.env.map(|env| &*env.name), address.db);
    let begin = || Journal::begin(&path, request, protected.is_some(), instance.identity(), common.same_server);
    let mut journal = common.apply.then(begin).transpose().with_context(|| path.display().to_string())?;
    // A move has staging keys in the target's database too.
    let other_db = if let Job::Rename { to_db, .. } = job { to_db.filter(|_| address.db.is_some()) } else { None };
    let changing = Changing::begin();
    let missing = match &mut journal {
        Some(journal) => keyward_change::resume(&mut instance, journal, common.revive)?,
        None => Vec::new(),
    };
    if args.settle {
        let databases: Vec<_> = [address.db].into_iter().chain(other_db.map(Some)).collect();
        keyward_change::settle_without_journal(&mut instance, &databases, common.revive)?;
    }
    drop(changing);

    let audit = OnceCell::new();
    let (plan, found) = planning::plan(&job, &criteria, &sources, &audit, &instance, journal.as_mut())?;
    let unscanned: Vec<_> = found.is_none().then_some(address.db).into_iter().chain(other_db.map(Some)).collect();
    let staging_keys = [found.unwrap_or_default().0, instance.staging_keys(&unscanned)?].concat();
    keyward_change::require_settled(&staging_keys).inspect_err(name_journals)?;

    let Some(mut journal) = journal else {
        let report = plan.preview(&mut instance)?.report(common.masking.reveal);
        return common.finish(Report { command: job.name(), ..report }, Ok(()), &sources, output, None);
    };
    if plan.keys > 0 {
        tell(Level::Note, &format!("the journal is {}", path.display()));
    }
    let progress = Progress::of_keys(Some(plan.keys));
    let changing = Changing::begin();
    let (tally, outcome) =
        keyward_change::apply(plan, &mut instance, &mut journal, &missing, |keys| progress.advance(keys));
    drop((progress, changing));
    let outcome = match outcome {
        Err(refusal) if journal.is_blank() => return Err(anyhow::Error::new(refusal).context("nothing was changed")),
        other => other,
    };
    // A script that names the file will look for it.
    if args.journal.is_some() {
        journal.keep();
    }
    let path = Some(path.display().to_string()).filter(|_| !journal.is_blank());
    let report = Report { command: job.name(), journal: path.clone(), ..tally.report(common.masking.reveal) };
    let undo =
        path.filter(|_| job.can_be_undone()).map(|path| sources.commands().change("undo", &["--journal", &path]));
    common.finish(report, outcome, &sources, output, undo)
}

/// Plans an undo and, with `--apply`, makes it.
pub fn undo(args: UndoArgs) -> Result<Status> {
    let common = &args.common;
    let mut journal = Journal::open(&args.journal).with_context(|| args.journal.display().to_string())?;
    let sources = common.open()?;
    let output = common.open_output(&args.journal)?;
    let mut instance = common.connect(&sources, false)?;
    // The journal remembers that its env was protected, should the schema not be at hand.
    let header = &journal.index.header;
    let may_be_its_server = !args.elsewhere
        || header.server.address == address_of(&sources).to_string()
        || header.server.is_shown_in(&instance.identity());
    let remembered = header.request.env.as_deref().filter(|_| header.protected && may_be_its_server);
    let protected = sources.scope().env.filter(|env| env.protected).map(|env| &*env.name);
    common.confirm(protected.or(remembered))?;
    if let (Some(theirs), Some(ours)) = (&header.request.env, sources.scope().env) {
        let is_meant = *theirs == ours.name || args.elsewhere;
        anyhow::ensure!(
            is_meant,
            "the journal is from env {theirs}, not {}; give --elsewhere if that is meant",
            ours.name
        );
    }

    let (apply, db) = (common.apply, address_of(&sources).db);
    let (same_server, revive) = (common.same_server, common.revive);
    let options = UndoOptions { apply, db, elsewhere: args.elsewhere, same_server, revive, again: args.again };
    keyward_change::check_undo(&instance, &journal, &options)?;
    instance.detect_hidden_shards(apply)?;
    let progress = Progress::of_keys(Some(journal.index.chunks.iter().map(|chunk| chunk.outcomes.len() as u64).sum()));
    let mut tally = Tally::new(sources.scope(), None);
    let changing = Changing::begin();
    let outcome =
        keyward_change::undo(&mut instance, &mut journal, &options, &mut tally, |keys| progress.advance(keys));
    drop((progress, changing));
    let outcome = outcome.inspect_err(name_journals);
    let report = Report {
        command: "undo",
        journal: Some(args.journal.display().to_string()),
        ..tally.report(common.masking.reveal)
    };
    common.finish(report, outcome, &sources, output, None)
}

/// Points to the journals in this folder whose runs have left the staging keys.
fn name_journals(error: &Error) {
    let Error::Unsettled { runs, .. } = error else { return };
    let paths = std::fs::read_dir(".").into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "journal") && path.is_file()) {
        if File::open(&path).is_ok_and(|file| Header::read(file).is_ok_and(|header| runs.contains(&header.id))) {
            tell(Level::Note, &format!("the journal of the unfinished run is {}", path.display()));
        }
    }
}

fn address_of(sources: &Sources) -> &Address {
    sources.only_server().expect("it was checked on opening").0
}

fn unused_path(command: &str) -> PathBuf {
    let stem = format!("keyward-{command}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let suffixes = [String::new()].into_iter().chain((2..).map(|number| format!("-{number}")));
    let mut paths = suffixes.map(|suffix| PathBuf::from(format!("{stem}{suffix}.journal")));
    paths.find(|path| path.symlink_metadata().is_err()).expect("the numbers don't end")
}

impl CommonArgs {
    fn open_output(&self, journal: &Path) -> Result<Output> {
        let whole = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let is_journal = self.output.output.as_deref().is_some_and(|output| whole(output) == whole(journal));
        anyhow::ensure!(!is_journal, "--output would overwrite the journal");
        self.output.open()
    }

    fn finish(
        &self,
        report: Report,
        outcome: keyward_change::Result<()>,
        sources: &Sources,
        output: Output,
        undo: Option<String>,
    ) -> Result<Status> {
        let report = Report {
            applied: self.apply,
            complete: outcome.is_ok(),
            failure: outcome.as_ref().err().map(ToString::to_string),
            address: address_of(sources).to_string(),
            env: sources.scope().env.map(|env| env.name.clone()),
            ..report
        };
        match self.layout.format {
            TextOrJson::Json => output.finish_with_json(&report)?,
            TextOrJson::Text => {
                let text = text::render(&report, undo.as_deref(), output.width());
                output.finish_with_text(&text)?;
            }
        }
        outcome?;
        Ok(if report.totals.skipped > 0 { Status::Findings } else { Status::Clean })
    }
}
