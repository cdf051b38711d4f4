//! The `keyward` command: flags, wiring and exit codes.

mod code;
mod commands;
mod interrupt;
mod notify;
mod output;
mod schema;
mod schema_update;
mod source;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use keyward_core::text::safe;
use keyward_core::{Level, without_passwords};
use keyward_view::text::{style_of, styled};

/// Gives a Redis or Valkey keyspace a schema.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  keyward audit dump.rdb                  What is in a dump, and what is wrong with it
  keyward audit redis://localhost         The same for a running server or Cluster
  keyward infer dump.rdb > keyward.toml   Start a schema from what is there

Exit codes: 0 done and clean; 1 findings, or keys that a change had to skip; 2 the job could not be finished."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// How a command ended. It is the exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Clean = 0,
    Findings = 1,
    Incomplete = 2,
}

fn main() -> ExitCode {
    let command = Cli::try_parse().map(|cli| cli.command).unwrap_or_else(|error| {
        // A usage error quotes the argument, which may be an address.
        let message = error.render().to_string();
        if error.use_stderr() && without_passwords(&message) != message {
            clap::Error::raw(error.kind(), without_passwords(message.trim_start_matches("error: "))).exit();
        }
        error.exit()
    });
    let status = interrupt::listen().map_err(Into::into).and_then(|()| command.run()).unwrap_or_else(|error| {
        // The reader has all that it wanted, as with `keyward keys … | head`.
        if error.downcast_ref::<output::Closed>().is_some() {
            return Status::Clean;
        }
        tell(Level::Error, &format!("{error:#}"));
        Status::Incomplete
    });
    ExitCode::from(status as u8)
}

/// One line on standard error. There is nowhere to report a failure to write it.
fn tell(level: Level, message: &str) {
    let _: io::Result<()> = writeln!(
        anstream::stderr(),
        "{}: {}",
        styled(style_of(level), level.name()),
        safe(&without_passwords(message))
    );
}
