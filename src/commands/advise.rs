//! `keyward advise`.

use std::time::Duration;

use anyhow::Result;
use keyward_advise::Options;
use keyward_core::units;

use super::options::{Masking, TextOrJson};
use crate::Status;
use crate::output::OutputArgs;
use crate::source::SourceArgs;

/// Rank the changes that would free memory, with what each would save and cost
#[derive(clap::Args)]
#[command(after_help = "\
It reads a sample of the values, and keeps and shows none of them. It changes nothing.

Examples:
  keyward advise dump.rdb
  keyward advise redis://cache.example.com --idle 7d
  keyward advise backups/ -o advice.json")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// How long a key or a consumer group must have gone unused to count as abandoned
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = units::parse_duration)]
    idle: Duration,
    /// Show all advice, and the values of every family
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    masking: Masking,
    /// The form of the result [default: json if --output ends so, or else text]
    #[arg(short, long, ignore_case = true)]
    format: Option<TextOrJson>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let sources = args.source.open()?;
    let output = args.output.open()?;
    let report = keyward_advise::advise(sources, &Options { idle: args.idle, reveal: args.masking.reveal })?;
    let ending = args.output.output.as_deref().and_then(|path| path.extension());
    let by_ending = if ending.is_some_and(|ending| ending == "json") { TextOrJson::Json } else { TextOrJson::Text };
    match args.format.unwrap_or(by_ending) {
        TextOrJson::Text => {
            let text = keyward_view::text::advice(&report, output.width(), args.all);
            output.finish_with_text(&text)
        }
        TextOrJson::Json => output.finish_with_json(&report),
    }?;
    Ok(if report.complete { Status::Clean } else { Status::Incomplete })
}
