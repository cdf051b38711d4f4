//! `cargo bench-peers`: times keyward beside the tools people use today, and prints Markdown tables.

mod inputs;
mod measure;
mod shapes;
mod suites;
mod table;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::inputs::Inputs;
use crate::suites::{Bench, SUITES};

/// Times keyward beside its peers. Inputs are made once and kept under target/bench-inputs.
#[derive(Parser)]
#[command(name = "cargo bench-peers", bin_name = "cargo bench-peers")]
struct Options {
    /// The suites to run [default: all]
    #[arg(value_name = "SUITE", value_parser = PossibleValuesParser::new(SUITES.iter().map(|suite| suite.name)))]
    suites: Vec<String>,
    /// Run only these cases; see --list
    #[arg(short, long = "case", value_name = "NAME", value_delimiter = ',')]
    cases: Vec<String>,
    /// List the cases and exit
    #[arg(long)]
    list: bool,
    /// Keys in the shop workload. The other inputs grow and shrink with it [default: 5,000,000; for live, 1,000,000]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1000..))]
    keys: Option<u64>,
    /// Runs of each command; the fastest counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Time this keyward instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Run one command and print what it used
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    launch: Vec<OsString>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let [program, arguments @ ..] = &options.launch[..] {
        return measure::launch(program, arguments);
    }
    let picked = |names: &[String], name| names.is_empty() || names.iter().any(|picked| picked == name);
    let suites = || SUITES.iter().filter(|suite| picked(&options.suites, suite.name));
    for name in &options.cases {
        let known = suites().flat_map(|suite| (suite.cases)()).any(|(known, _)| known == name);
        ensure!(known, "there is no case named {name}; --list shows them");
    }
    if options.list {
        for suite in suites() {
            (suite.cases)().iter().for_each(|(name, about)| println!("{:<8}{name:<16}{about}", suite.name));
        }
        return Ok(());
    }

    let this_program = env::current_exe()?;
    let target = this_program.ancestors().nth(2).context("the benchmark runs from cargo's target folder")?;
    let keyward = match &options.binary {
        Some(path) => which::which(path).with_context(|| format!("cannot run {}", path.display()))?,
        None => build_keyward(target)?,
    };
    for suite in suites() {
        let cases = (suite.cases)().into_iter().map(|(name, _)| name);
        let cases: Vec<_> = cases.filter(|name| picked(&options.cases, name)).collect();
        if !cases.is_empty() {
            let (name, keys, runs) = (suite.name, options.keys.unwrap_or(suite.default_keys), options.runs);
            let bench =
                Bench { keyward: keyward.clone(), inputs: Inputs::new(&target.join("bench-inputs"), keys)?, runs };
            let table = (suite.run)(&bench, &cases)?;
            let (cores, server) = (std::thread::available_parallelism()?, bench.inputs.server());
            println!(
                "### {name}\n\n`--keys {keys}`, {server}, {cores} cores, best of {runs} interleaved runs.\n\n{table}"
            );
        }
    }
    Ok(())
}

fn build_keyward(target: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--package", "keyward", "--target-dir"]).arg(target);
    ensure!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status()?.success(), "keyward did not build");
    Ok(target.join("release/keyward"))
}
