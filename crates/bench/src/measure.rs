//! Times whole commands, as a user would run them.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Commands to be timed against each other.
pub struct Trial {
    /// What they work on, for the table.
    pub input: String,
    pub entrants: Vec<Entrant>,
}

pub struct Entrant {
    pub label: String,
    /// A peer is a baseline for ratios. It may be missing or fail, which keyward may not.
    pub is_peer: bool,
    /// The program and its arguments, or why it cannot run.
    pub command: Result<Vec<OsString>, String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
}

pub struct Standings {
    pub input: String,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub label: String,
    pub is_peer: bool,
    /// The times of its fastest run and its highest peak of all, or why there are none.
    pub usage: Result<Usage, String>,
}

impl Entrant {
    pub fn keyward(label: &str, command: impl IntoIterator<Item = OsString>) -> Self {
        Self { label: label.to_owned(), is_peer: false, command: Ok(command.into_iter().collect()) }
    }

    pub fn peer(label: &str, command: Result<Vec<OsString>, String>) -> Self {
        Self { label: label.to_owned(), is_peer: true, command }
    }
}

/// Runs the entrants in turn, `runs` times over, so that a busy moment slows them all alike.
pub fn race(mut trial: Trial, runs: u32) -> Result<Standings> {
    let mut samples = vec![Vec::new(); trial.entrants.len()];
    for _ in 0..runs {
        for (entrant, samples) in trial.entrants.iter_mut().zip(&mut samples) {
            let Ok(command) = &entrant.command else { continue };
            match run(command) {
                Ok(usage) => samples.push(usage),
                Err(error) if entrant.is_peer => {
                    eprintln!("{} failed: {error}", entrant.label);
                    entrant.command = Err("failed".to_owned());
                }
                Err(error) => bail!("{command:?} failed: {error}"),
            }
        }
    }
    let row = |(entrant, samples): (Entrant, Vec<Usage>)| Row {
        label: entrant.label,
        is_peer: entrant.is_peer,
        usage: entrant.command.map(|_| best(&samples)),
    };
    Ok(Standings { input: trial.input, rows: trial.entrants.into_iter().zip(samples).map(row).collect() })
}

pub fn best(samples: &[Usage]) -> Usage {
    let fastest = samples.iter().min_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds)).expect("at least one run");
    Usage { peak_bytes: samples.iter().map(|usage| usage.peak_bytes).fold(0.0, f64::max), ..*fastest }
}

/// A child inherits its parent's peak memory, so a fresh, small copy of this program starts the command.
pub fn run(command: &[OsString]) -> Result<Usage> {
    let output = Command::new(env::current_exe()?).arg("--launch").args(command).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let figures = str::from_utf8(&output.stdout)?.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
    let [wall_seconds, cpu_seconds, peak_bytes] = figures[..] else { bail!("the launcher printed {figures:?}") };
    Ok(Usage { wall_seconds, cpu_seconds, peak_bytes })
}

/// The other end of [`run`].
pub fn launch(program: &OsStr, arguments: &[OsString]) -> Result<()> {
    let start = Instant::now();
    let status = Command::new(program).args(arguments).stdout(Stdio::null()).status();
    let wall_seconds = start.elapsed().as_secs_f64();
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), "{status}");
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu_seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    let peak_bytes = usage.max_rss() * if cfg!(target_os = "macos") { 1 } else { 1024 };
    println!("{wall_seconds} {cpu_seconds} {peak_bytes}");
    Ok(())
}
