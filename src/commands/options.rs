//! Options that several commands share.

use std::convert::Infallible;
use std::ffi::OsString;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use keyward_audit::{Criteria, Report};
use keyward_core::Level;
use keyward_schema::{Part, Pattern, escape_glob};
use keyward_view::key_list::unquote;

use crate::Status;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum TextOrJson {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Layout {
    /// The form of the result
    #[arg(short, long, default_value = "text", ignore_case = true)]
    pub format: TextOrJson,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Masking {
    /// Don't mask phones, emails, tokens and sensitive parameters
    #[arg(long)]
    pub reveal: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Threshold {
    Note,
    Warning,
    Error,
    Never,
}

#[derive(clap::Args, Clone, Copy)]
pub struct FailOn {
    /// Exit with 1 on a finding of this level or above
    #[arg(long, value_name = "LEVEL", default_value = "error", ignore_case = true)]
    fail_on: Threshold,
}

impl FailOn {
    pub fn fails(self, level: Level) -> bool {
        match self.fail_on {
            Threshold::Note => level >= Level::Note,
            Threshold::Warning => level >= Level::Warning,
            Threshold::Error => level >= Level::Error,
            Threshold::Never => false,
        }
    }

    pub fn status(self, levels: impl IntoIterator<Item = Level>) -> Status {
        if levels.into_iter().any(|level| self.fails(level)) { Status::Findings } else { Status::Clean }
    }
}

pub fn completeness(report: &Report) -> Status {
    if report.complete { Status::Clean } else { Status::Incomplete }
}

#[derive(clap::Args, Clone)]
#[command(
    next_help_heading = "Selecting keys (repeat an option for any of its values; different options must all hold)"
)]
pub struct Selection {
    /// Keys of this family, by its name in the report
    #[arg(long, value_name = "NAME")]
    family: Vec<String>,
    /// Keys that break this rule
    #[arg(long)]
    rule: Vec<String>,
    /// Keys in which a parameter has this value. Repeat one parameter for any of its values; different parameters must
    /// all hold
    #[arg(long = "where", value_name = "PARAM=VALUE")]
    values: Vec<OsString>,
    /// Keys that match this pattern, such as 'tmp:{id:int}'. The env's prefix stands before it
    #[arg(long, value_parser = pattern_text)]
    pattern: Vec<String>,
    /// Keys whose whole name matches this glob, as in SCAN MATCH
    #[arg(long = "match", value_name = "GLOB")]
    globs: Vec<OsString>,
    /// The key of this exact name, raw or as `keys` prints it. It counts as one more --match
    #[arg(long = "name", value_name = "NAME")]
    names: Vec<OsString>,
}

/// The bytes of a name or value that is given raw, or in quotes as `keys` prints it.
pub fn name_bytes(argument: &[u8]) -> Vec<u8> {
    unquote(argument).unwrap_or_else(|| argument.into())
}

/// A pattern's text. A name in quotes, as `keys` prints it, stands for the pattern that matches only that name.
pub fn pattern_text(argument: &str) -> Result<String, Infallible> {
    Ok(unquote(argument.as_bytes())
        .map_or(argument.into(), |name| Pattern::from_parts([Part::Literal(name)]).to_string()))
}

impl Selection {
    pub fn criteria(self) -> Result<Criteria> {
        let values = self.values.iter().map(|pair| {
            let (name, value) =
                pair.as_encoded_bytes().split_once_str("=").context("--where takes PARAM=VALUE, as in tenant=de")?;
            Ok((name.to_str_lossy().into(), name_bytes(value)))
        });
        let globs = self.globs.into_iter().map(OsString::into_encoded_bytes);
        let globs = globs.map(|glob| unquote(&glob).map_or(glob, |name| escape_glob(&name)));
        let names = Vec::from_iter(self.names.iter().map(|name| name_bytes(name.as_encoded_bytes())));
        Ok(Criteria {
            families: self.family,
            rules: self.rule,
            values: values.collect::<Result<_>>()?,
            patterns: self.pattern,
            globs: globs.chain(names.iter().map(|name| escape_glob(name))).collect(),
            names,
            allowed: Vec::new(),
        })
    }
}
