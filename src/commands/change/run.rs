//! Runs a change or an undo from its flags: the prompt, the journal's name, the output and the exit code.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use keyward_audit::Criteria;
use keyward_change::journal::Header;
use keyward_change::{Change, Error, Finished, Job, Journal, Limits, Operator, Run, Target, Undo};
use keyward_core::Level;
use keyward_core::text::safe;

use super::{ChangeArgs, CommonArgs, UndoArgs};
use crate::commands::options::TextOrJson;
use crate::{Status, interrupt, output, tell};

/// Only a restore has `backups`.
pub fn change(job: Job, args: ChangeArgs, backups: &[OsString], no_values: bool) -> Result<Status> {
    let criteria = Criteria { allowed: args.allow, ..args.selection.criteria()? };
    let keeps_empty_journal = args.journal.is_some();
    let path = args.journal.unwrap_or_else(|| unused_path(job.name()));
    let target = args.common.target()?;
    let open = || target.open_backups(backups, args.common.source.schema()?);
    let backups = matches!(job, Job::Restore { .. }).then(open).transpose()?;
    backups.iter().flat_map(|backups| backups.files()).for_each(output::protect);
    let change = Change { job, criteria, backups, journal: path.clone(), keeps_empty_journal, settle: args.settle };
    args.common.run(&target, &path, no_values, |run| run.change(change))
}

pub fn undo(args: UndoArgs) -> Result<Status> {
    let path = &args.journal;
    let journal = Journal::open(path).with_context(|| path.display().to_string())?;
    args.common.run(&args.common.target()?, path, false, |run| {
        run.undo(Undo { journal, path, elsewhere: args.elsewhere, again: args.again })
    })
}

impl CommonArgs {
    fn target(&self) -> Result<Target> {
        Target::open(&self.source.sources, self.source.schema()?, self.source.options())
    }

    fn run(
        &self,
        target: &Target,
        journal: &Path,
        no_values: bool,
        work: impl FnOnce(Run<'_>) -> Result<Finished>,
    ) -> Result<Status> {
        let whole = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let is_journal = self.output.output.as_deref().is_some_and(|output| whole(output) == whole(journal));
        ensure!(!is_journal, "--output would overwrite the journal");
        let output = self.output.open()?;

        let Self { apply, same_server, revive, max_size, allow_eviction, .. } = *self;
        let limits = Limits { max_size, allow_eviction, no_values };
        let run = Run { target, operator: self, apply, same_server, revive, reveal: self.masking.reveal, limits };
        let Finished { report, undo_command, result } =
            work(run).inspect_err(|error| error.downcast_ref().into_iter().for_each(name_journals))?;
        let result = result.inspect_err(name_journals);
        match self.layout.format {
            TextOrJson::Json => output.finish_with_json(&report)?,
            TextOrJson::Text => {
                let text = keyward_view::text::change(&report, undo_command.as_deref(), output.width());
                output.finish_with_text(&text)?;
            }
        }
        result?;
        Ok(if report.totals.skipped > 0 { Status::Findings } else { Status::Clean })
    }
}

impl Operator for CommonArgs {
    fn confirm(&self, env: &str) -> Result<String> {
        match &self.confirm {
            Some(answer) => Ok(answer.clone()),
            None if io::stdin().is_terminal() => {
                write!(io::stderr(), "Env {} is protected. Type its name to change it: ", safe(env))?;
                Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
            }
            None => bail!("env {env} is protected; add --confirm {env}"),
        }
    }

    fn tell(&self, level: Level, message: &str) {
        tell(level, message);
    }

    fn set_writing(&self, is_writing: bool) {
        interrupt::set_writing(is_writing);
    }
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

fn unused_path(command: &str) -> PathBuf {
    let stem = format!("keyward-{command}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let suffixes = [String::new()].into_iter().chain((2..).map(|number| format!("-{number}")));
    let mut paths = suffixes.map(|suffix| PathBuf::from(format!("{stem}{suffix}.journal")));
    paths.find(|path| path.symlink_metadata().is_err()).expect("the numbers don't end")
}
