use anyhow::{Result, anyhow, bail};
use keyward_audit::report::Sample;
use keyward_audit::{Masker, Match, Options, Selector};
use keyward_live::{Probes, Wanted};
use keyward_schema::{Level, units};
use keyward_view::key_list::Form;

use super::options::Selection;
use crate::output::OutputArgs;
use crate::source::{Lengths, Request, SourceArgs, require_whole, warn_of_gaps};
use crate::{Status, tell};

const SHOWN_NEAR_MISSES: u64 = 5;

/// List keys by their exact names
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward keys dump.rdb --rule missing-ttl
  keyward keys redis://localhost --family article --where tenant=de --format jsonl
  keyward keys dump.rdb --match 'tmp:*' -0 | xargs -0 -n1 redis-cli type")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The form of the list
    #[arg(short, long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The same as --format nul
    #[arg(short = '0', long, conflicts_with = "format")]
    null: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A name to a line, quoted if it has spaces or unusual bytes
    Text,
    /// An object to a line, with type, deadline, length, memory and family
    Jsonl,
    /// Raw names, each ended by a NUL, for xargs -0
    Nul,
}

pub fn run(args: Args) -> Result<Status> {
    let form = match if args.null { Format::Nul } else { args.format } {
        Format::Text => Form::Text,
        Format::Jsonl => Form::JsonLines,
        Format::Nul => Form::Nul,
    };
    let sources = args.source.open()?;
    let criteria = args.selection.criteria()?;
    let rules = criteria.rules.clone();
    let mut output = args.output.open()?;
    let needs_audit = criteria.needs_audit(sources.scope());
    if needs_audit && !sources.can_be_read_twice() {
        bail!("this selection is known only after an audit, and a pipe can't be read twice; save the dump to a file");
    }
    let audit = needs_audit.then(|| sources.audit(Options::default())).transpose()?;
    audit.iter().try_for_each(|audit| require_whole(&audit.report.sources, "the selection needs a whole audit"))?;
    let mut selector = Selector::new(sources.scope(), criteria, audit.as_ref())?;
    let (mut lines, mut near_misses, mut examples) = (Vec::new(), 0, Vec::new());
    let mut masker = Masker::new(sources.scope().schema, false);
    let (probes, lengths) = match form {
        Form::JsonLines => (Probes::ALL, Lengths::All),
        _ => (Probes::for_facts(selector.needs()), Lengths::NearLimits),
    };
    let request = Request { wanted: selector.prefilter().map_or(Wanted::All, Wanted::Matching), probes, lengths };
    let read = sources.read(&request, |batch| {
        lines.clear();
        let list = |found: Match<'_>| match found {
            Match::Selected(selected) => form.write(&mut lines, &selected.key, selected.entry),
            Match::NearMiss(key) => {
                near_misses += 1;
                examples.extend((near_misses <= SHOWN_NEAR_MISSES).then(|| masker.show(key.name)));
                Ok(())
            }
        };
        selector.select(batch, list).map_err(|_| {
            anyhow!("a selected name holds a NUL byte, so it would read as two names; use --format jsonl")
        })?;
        output.write(&lines)
    })?;
    require_whole(&read, "the list is incomplete")?;
    warn_of_gaps(&read, &rules);
    if near_misses > 0 {
        let (keys, examples) = (units::counted(near_misses, "key"), examples.join(" "));
        tell(Level::Warning, &format!("{keys} not listed, though the name holds the value of --where: {examples}"));
    }
    if let Some(sample) = Sample::of(&read) {
        let (drawn, all) = (units::count(sample.keys), units::count(sample.of_keys));
        tell(Level::Note, &format!("this list is from a sample of {drawn} keys in {all}"));
    }
    output.finish()?;
    Ok(Status::Clean)
}
