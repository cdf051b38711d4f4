use std::num::NonZeroUsize;

use anyhow::Result;
use keyward_audit::Options;
use keyward_audit::report::Sample;
use keyward_view::tree::Folder;

use super::options::{Layout, TextOrJson, completeness};
use crate::Status;
use crate::output::OutputArgs;
use crate::source::SourceArgs;

/// Show the keyspace as folders, with ids folded into their parameter
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keyward tree dump.rdb --depth 2")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Show only this many segments of a name
    #[arg(short, long, value_name = "N")]
    depth: Option<NonZeroUsize>,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Tree {
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    sample: Option<Sample>,
    #[serde(flatten)]
    root: Folder,
}

pub fn run(args: Args) -> Result<Status> {
    let sources = args.source.open()?;
    let output = args.output.open()?;
    let report = sources.audit(Options::default())?.report;
    let root = Folder::of(&report, args.depth.map_or(usize::MAX, usize::from));
    match args.layout.format {
        TextOrJson::Text => {
            let text = keyward_view::text::tree(&report, &root, output.width());
            output.finish_with_text(&text)?;
        }
        TextOrJson::Json => {
            output.finish_with_json(&Tree { complete: report.complete, sample: report.sample, root })?
        }
    }
    Ok(completeness(&report))
}
