//! A suite is one file here and one line in [`SUITES`].

mod change;
mod codegen;
mod dump;
mod fleet;
mod live;
mod s3;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::inputs::Inputs;
use crate::measure::{self, Trial};
use crate::table;

pub const SUITES: &[Suite] =
    &[dump::SUITE, s3::SUITE, live::SUITE, change::SUITE, codegen::SUITE, watch::SUITE, fleet::SUITE];

pub struct Suite {
    pub name: &'static str,
    pub default_keys: u64,
    /// The name of each, and what it is about.
    pub cases: fn() -> Vec<(&'static str, &'static str)>,
    /// Gives the Markdown table of the cases with these names.
    pub run: fn(&Bench, &[&str]) -> Result<String>,
}

/// Its name, what it is about, and the function that runs when it is picked.
type Case<F> = (&'static str, &'static str, F);

fn listed<F>(cases: &[Case<F>]) -> Vec<(&'static str, &'static str)> {
    cases.iter().map(|&(name, about, _)| (name, about)).collect()
}

/// Makes the inputs, and lists the commands to be timed against each other.
type Prepare = fn(&Bench) -> Result<Trial>;

fn race(bench: &Bench, cases: &[Case<Prepare>], picked: &[&str]) -> Result<String> {
    let mut results = Vec::new();
    for (name, _, prepare) in cases.iter().filter(|(name, ..)| picked.contains(name)) {
        let trial = prepare(bench).with_context(|| format!("preparing {name}"))?;
        eprintln!("Timing {name}");
        results.push((*name, measure::race(trial, bench.runs)?));
    }
    Ok(table::render(&results))
}

const BESIDE_A_PEER: &str = "| Measure | keyward | Beside | Result | Target |\n|---|--:|--:|--:|---|\n";

/// For a suite whose cases take their own measurements, and give rows of a table.
fn tabulate<F, const COLUMNS: usize>(
    heading: &str,
    cases: &[Case<F>],
    picked: &[&str],
    run: impl Fn(&F) -> Result<Vec<[String; COLUMNS]>>,
) -> Result<String> {
    let mut table = heading.to_owned();
    for (name, _, case) in cases.iter().filter(|(name, ..)| picked.contains(name)) {
        eprintln!("Timing {name}");
        table.extend(run(case)?.iter().map(|row| format!("| {} |\n", row.join(" | "))));
    }
    Ok(table)
}

/// What every case is given.
pub struct Bench {
    pub keyward: PathBuf,
    pub inputs: Inputs,
    pub runs: u32,
}

impl Bench {
    /// A peer's program, from beside the server or from `PATH`. The error is for the table.
    pub fn find(&self, program: &str) -> Result<OsString, String> {
        let found = which::which(self.inputs.server().path.with_file_name(program)).or_else(|_| which::which(program));
        found.map(OsString::from).map_err(|_| format!("{program} is not installed"))
    }
}
