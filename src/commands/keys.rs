use std::io::{self, IsTerminal};

use anyhow::{Result, anyhow, bail};
use keyward_core::{Level, units};
use keyward_view::key_list::{Form, KeyList};
use keyward_view::parquet::Parquet;

use super::options::Selection;
use crate::output::{Output, OutputArgs};
use crate::source::SourceArgs;
use crate::{Status, tell};

/// Lines are written once there are this many bytes of them.
const BUFFER_BYTES: usize = 64 << 10;

/// List keys by their exact names
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward keys dump.rdb --rule missing-ttl
  keyward keys redis://localhost --family article --where tenant=de --format jsonl
  keyward keys dump.rdb -o keys.parquet
  keyward keys dump.rdb --match 'tmp:*' -0 | xargs -0 -n1 redis-cli type")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The form of the list [default: parquet if --output ends in .parquet, or else text]
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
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
    /// A table for DuckDB, Spark or Athena, with the columns of jsonl, the source and the slot
    Parquet,
}

pub fn run(args: Args) -> Result<Status> {
    let ending = args.output.output.as_deref().and_then(|path| path.extension());
    let by_ending = if ending.is_some_and(|ending| ending.eq_ignore_ascii_case("parquet")) {
        Format::Parquet
    } else {
        Format::Text
    };
    // Parquet is the one format that is not made of lines.
    let form = match if args.null { Format::Nul } else { args.format.unwrap_or(by_ending) } {
        Format::Text => Some(Form::Text),
        Format::Jsonl => Some(Form::JsonLines),
        Format::Nul => Some(Form::Nul),
        Format::Parquet => None,
    };
    let sources = args.source.open()?;
    let criteria = args.selection.criteria()?;

    let mut output = args.output.open()?;
    if form.is_none() && matches!(output, Output::Standard) && io::stdout().is_terminal() {
        bail!("Parquet is not text; add -o keys.parquet");
    }
    let (mut lines, mut list, mut table) = (Vec::new(), form.map(KeyList::new), Parquet::default());
    let listing = sources.list(criteria, matches!(form, None | Some(Form::JsonLines)), |selected| {
        match &mut list {
            Some(list) => {
                list.write(&mut lines, &selected.key, (selected.group_number, selected.group)).map_err(|_| {
                    anyhow!("a selected name holds a NUL byte, so it would read as two names; use --format jsonl")
                })?
            }
            None => table.push(&mut lines, selected),
        }
        if lines.len() >= BUFFER_BYTES {
            output.write(&lines)?;
            lines.clear();
        }
        Ok(())
    });
    if form.is_none() && listing.is_ok() {
        table.finish(&mut lines);
    }
    // What was read before a failure is listed too.
    output.write(&lines)?;
    let listing = listing?;
    listing.warnings.iter().for_each(|warning| tell(Level::Warning, warning));
    if listing.near_misses > 0 {
        let (keys, examples) = (units::counted(listing.near_misses, "key"), listing.near_miss_examples.join(" "));
        tell(Level::Warning, &format!("{keys} not listed, though the name holds the value of --where: {examples}"));
    }
    if let Some(sample) = listing.sample {
        let (drawn, all) = (units::count(sample.keys), units::count(sample.of_keys));
        tell(Level::Note, &format!("this list is from a sample of {drawn} keys in {all}"));
    }
    output.finish()?;
    Ok(Status::Clean)
}
