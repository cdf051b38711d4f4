//! The course of a change, and of an undo.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use keyward_audit::Criteria;
use keyward_change::journal::Request as Requested;
use keyward_change::{Job, Journal, Options, Report, Tally, UndoOptions};
use keyward_schema::{Address, Level};

use super::{ChangeArgs, CommonArgs, UndoArgs, planning, target, text};
use crate::commands::options::TextOrJson;
use crate::output::Output;
use crate::source::{Progress, Sources};
use crate::{Status, tell};

pub fn change(job: Job, args: ChangeArgs) -> Result<Status> {
    let (common, criteria) = (&args.common, Criteria { allowed: args.allow, ..args.selection.criteria()? });
    let sources = common.open()?;
    let (scope, address) = (sources.scope(), address_of(&sources));
    job.check(scope, &criteria)?;
    if let (Job::Rename { to_db: db @ Some(_), .. }, Some(env)) = (&job, scope.env) {
        target::check_not_anothers(scope, env, &Address { db: *db, ..address.clone() })?;
    }
    let path = args.journal.clone().unwrap_or_else(|| unused_path(job.name()));
    let output = common.open_output(&path)?;
    let mut fleet = common.connect(&sources)?;
    let protected = scope.env.filter(|env| env.protected).map(|env| &*env.name);
    common.confirm(protected)?;

    let request = Requested::new(&job, &criteria, scope.env.map(|env| &*env.name), address.db);
    let begin = || Journal::begin(&path, request, protected.is_some(), fleet.marks());
    let mut journal = common.apply.then(begin).transpose().with_context(|| path.display().to_string())?;
    if let Some(journal) = &mut journal {
        keyward_change::settle(&mut fleet, journal)?;
    }

    let audit = OnceCell::new();
    let plan = planning::plan(&job, &criteria, &sources, &audit, &fleet, journal.as_mut())?;

    let Some(mut journal) = journal else {
        let report = plan.preview(&mut fleet, &common.limits())?.report(common.masking.reveal);
        return common.finish(Report { command: job.name(), ..report }, Ok(()), &sources, output, None);
    };
    if plan.keys > 0 {
        tell(Level::Note, &format!("the journal is {}", path.display()));
    }
    let progress = Progress::of_keys(Some(plan.keys));
    let (tally, outcome) =
        keyward_change::apply(plan, &mut fleet, &mut journal, &common.limits(), |keys| progress.advance(keys));
    drop(progress);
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

pub fn undo(args: UndoArgs) -> Result<Status> {
    let common = &args.common;
    let mut journal = Journal::open(&args.journal).with_context(|| args.journal.display().to_string())?;
    let sources = common.open()?;
    let output = common.open_output(&args.journal)?;
    let mut fleet = common.connect(&sources)?;
    // The journal remembers that its env was protected, should the schema not be at hand.
    let header = &journal.index.header;
    let remembered =
        header.request.env.as_deref().filter(|_| header.protected && header.server.is_continued_by(&fleet.marks()));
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
    let options = UndoOptions { limits: common.limits(), apply, db, elsewhere: args.elsewhere, again: args.again };
    keyward_change::check_undo(&fleet, &journal, &options)?;
    let progress = Progress::of_keys(Some(journal.index.chunks.iter().map(|chunk| chunk.outcomes.len() as u64).sum()));
    let mut tally = Tally::new(sources.scope(), None);
    let outcome = keyward_change::undo(&mut fleet, &mut journal, &options, &mut tally, |keys| progress.advance(keys));
    drop(progress);
    let report = Report {
        command: "undo",
        journal: Some(args.journal.display().to_string()),
        ..tally.report(common.masking.reveal)
    };
    common.finish(report, outcome, &sources, output, None)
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
    fn limits(&self) -> Options {
        Options { max_size: self.max_size, allow_eviction: self.allow_eviction }
    }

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
