use std::ffi::OsString;

use anyhow::{Context, Result};
use keyward_audit::{explain, rules};
use keyward_core::nearest;
use keyward_view::text;

use super::options::{Layout, Masking, TextOrJson, name_bytes};
use crate::Status;
use crate::code::CodeArgs;
use crate::output::OutputArgs;
use crate::source::SourceArgs;

/// Say whose a key is and whether it may be deleted, or what a rule means
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward explain mall:cart:user:42
  keyward explain mall:cart:user:42 dump.rdb
  keyward explain mall:cart:user:42 redis://localhost
  keyward explain --rule expiry-storm")]
pub struct Args {
    /// The key's exact name, raw or as `keys` prints it
    #[arg(required_unless_present = "rule")]
    key: Option<OsString>,
    #[command(flatten)]
    source: SourceArgs,
    /// Explain this rule instead
    #[arg(long, conflicts_with_all = ["key", "format"])]
    rule: Option<String>,
    #[command(flatten)]
    masking: Masking,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let output = args.output.open()?;
    let width = output.width();
    if let Some(name) = &args.rule {
        let rule =
            rules::find(name).with_context(|| format!("unknown rule `{name}`: {}", nearest(name, rules::names())))?;
        output.finish_with_text(&text::rule(&rules::ALL[rule], width))?;
        return Ok(Status::Clean);
    }
    let name = name_bytes(args.key.unwrap_or_default().as_encoded_bytes());
    let sources = args.source.open()?;
    let found = (!sources.is_empty()).then(|| sources.look_up(&name)).transpose()?;
    let mut explanation = explain(sources.scope(), &name, found.as_deref(), args.masking.reveal);
    if let Some(code) = args.code.read(|| args.source.schema())? {
        (explanation.written_at, explanation.code) = (code.writers.of_key(&name), Some(code.summary));
    }
    match args.layout.format {
        TextOrJson::Text => output.finish_with_text(&text::explanation(&explanation, width))?,
        TextOrJson::Json => output.finish_with_json(&explanation)?,
    }
    Ok(Status::Clean)
}
