//! A suite is one file here and one line in [`SUITES`].

mod codegen;
mod dump;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::inputs::Inputs;
use crate::measure::Trial;

pub const SUITES: &[Suite] =
    &[Suite { name: "dump", cases: dump::CASES }, Suite { name: "codegen", cases: codegen::CASES }];

pub struct Suite {
    pub name: &'static str,
    pub cases: &'static [Case],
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
}

impl Bench {
    /// A peer's program, from beside the server or from `PATH`. The error is for the table.
    pub fn find(&self, program: &str) -> Result<OsString, String> {
        let found = which::which(self.inputs.server().path.with_file_name(program)).or_else(|_| which::which(program));
        found.map(OsString::from).map_err(|_| format!("{program} is not installed"))
    }
}
