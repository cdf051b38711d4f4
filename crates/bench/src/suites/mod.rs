//! A suite is one file here and one line in [`SUITES`].

mod change;
mod codegen;
mod dump;
mod live;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::inputs::{FULL_SIZE, Inputs};
use crate::measure::{self, Trial};
use crate::table;

pub const SUITES: &[Suite] = &[
    Suite {
        name: "dump",
        default_keys: FULL_SIZE,
        cases: || dump::CASES.iter().map(|case| (case.name, case.about)).collect(),
        run: |bench, picked| race(bench, dump::CASES, picked),
    },
    Suite {
        name: "live",
        default_keys: live::DEFAULT_KEYS,
        cases: || live::CASES.iter().map(|&(name, about, _)| (name, about)).collect(),
        run: live::run,
    },
    change::SUITE,
    Suite {
        name: "codegen",
        default_keys: FULL_SIZE,
        cases: || codegen::CASES.iter().map(|case| (case.name, case.about)).collect(),
        run: |bench, picked| race(bench, codegen::CASES, picked),
    },
    watch::SUITE,
];

pub struct Suite {
    pub name: &'static str,
    pub default_keys: u64,
    /// The name of each, and what it is about.
    pub cases: fn() -> Vec<(&'static str, &'static str)>,
    /// Gives the Markdown table of the cases with these names.
    pub run: fn(&Bench, &[&str]) -> Result<String>,
}

/// For a suite whose cases are commands to be timed against each other.
fn race(bench: &Bench, cases: &[Case], picked: &[&str]) -> Result<String> {
    let mut results = Vec::new();
    for case in cases.iter().filter(|case| picked.contains(&case.name)) {
        let trial = (case.prepare)(bench).with_context(|| format!("preparing {}", case.name))?;
        eprintln!("Timing {}", case.name);
        results.push((case.name, measure::race(trial, bench.runs)?));
    }
    Ok(table::render(&results))
}

pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    /// Makes the inputs and lists the commands. It runs only when the case is picked.
    pub prepare: fn(&Bench) -> Result<Trial>,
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
