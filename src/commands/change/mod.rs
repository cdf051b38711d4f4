//! `purge`, `rename`, `fix-ttl`, `restore` and `undo`.

mod run;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use keyward_change::{Job, Winner};
use keyward_core::units;

use super::options::{Layout, Masking, Selection, pattern_text};
use crate::Status;
use crate::output::OutputArgs;
use crate::source::SourceArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete the selected keys, saving them for undo
    #[command(mut_args = for_changes, after_help = "\
Examples:
  keyward purge redis://localhost --match 'tmp:*'
  keyward purge --env prod --family product --rule retired-key --apply --confirm prod")]
    Purge {
        /// Don't save the values, so that nothing can be brought back
        #[arg(long)]
        no_undo: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Give keys with a `was` name their family's name, or rename by pattern
    #[command(mut_args = for_changes, after_help = "\
Examples:
  keyward rename redis://localhost --family product
  keyward rename redis://localhost --from 'u:{id:int}' --to 'shop:user:{id}' --apply
  keyward rename redis://localhost/3 --to-db 0 --apply")]
    Rename {
        /// Rename the keys that match this pattern. The env's prefix stands before it
        #[arg(long, value_name = "PATTERN", requires = "to", value_parser = pattern_text)]
        from: Option<String>,
        /// The new name, built from the parameters of --from
        #[arg(long, value_name = "PATTERN", requires = "from", value_parser = pattern_text)]
        to: Option<String>,
        /// Also move the keys into this database. Without --from, that is every selected key
        #[arg(long, value_name = "DB")]
        to_db: Option<u32>,
        /// Where both names exist, keep this key and purge the other [default: leave both]
        #[arg(long, value_name = "WHICH", ignore_case = true)]
        on_conflict: Option<OnConflict>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Add, shorten, remove and spread TTLs as the schema says
    #[command(mut_args = for_changes, after_help = "\
Examples:
  keyward fix-ttl redis://localhost
  keyward fix-ttl redis://localhost --family product --rule missing-ttl --apply")]
    FixTtl {
        /// Save no values in the journal. Undo puts TTLs back, but can't --revive
        #[arg(long)]
        no_values: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Write the selected keys of a backup to a running server
    #[command(mut_args = for_restore, after_help = "\
Examples:
  keyward restore backup.rdb --into redis://localhost --where tenant=de
  keyward restore backup.rdb --into redis://localhost --name cart:7 --overwrite --apply
  keyward restore backup.rdb --into redis://localhost --from 'cart:{id}' --to 'yesterday:cart:{id}' --apply")]
    Restore {
        /// The server, any node of a Cluster, or Sentinels [default: the url of --env]
        #[arg(long, value_name = "ADDRESS", required_unless_present = "env")]
        into: Option<OsString>,
        /// Replace the keys that exist, saving their values for undo
        #[arg(long)]
        overwrite: bool,
        /// Restore the keys that match this pattern under other names. The env's prefix stands before it
        #[arg(long, value_name = "PATTERN", requires = "to", value_parser = pattern_text)]
        from: Option<String>,
        /// The new name, built from the parameters of --from
        #[arg(long, value_name = "PATTERN", requires = "from", value_parser = pattern_text)]
        to: Option<String>,
        /// Put the keys into this database, and not into the one that they were in
        #[arg(long, value_name = "DB")]
        to_db: Option<u32>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Take back a purge, rename, fix-ttl or restore
    #[command(mut_args = for_changes, after_help = "\
Example:
  keyward undo redis://localhost --journal keyward-purge-20270102-120000.journal --apply")]
    Undo(UndoArgs),
}

/// Which key a rename keeps where both names exist.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OnConflict {
    /// The value under the old name, which gets the new name
    KeepOld,
    /// The value under the new name
    KeepNew,
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// A new file for the journal, or an unfinished one to go on with [default: a new file in this folder]
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Also change the selected keys of this family of locks, queues or data. The selection stays as it is
    #[arg(long, value_name = "FAMILY")]
    allow: Vec<String>,
    /// First end the half-done moves of a stopped run whose journal is lost
    #[arg(long, requires = "apply")]
    settle: bool,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The journal of the change
    #[arg(long, value_name = "FILE")]
    journal: PathBuf,
    /// It is meant that this is not the journal's server or database
    #[arg(long, conflicts_with = "same_server")]
    elsewhere: bool,
    /// Include what an earlier undo has finished with
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    /// Make the changes. Without it, only the plan is shown
    #[arg(long)]
    apply: bool,
    /// The name of the env, if it is protected
    #[arg(long, value_name = "ENV")]
    confirm: Option<String>,
    /// This is the journal's server, though that can't be shown, as after a restart
    #[arg(long)]
    same_server: bool,
    /// Bring back keys that are gone, though a client may have deleted them on purpose
    #[arg(long)]
    revive: bool,
    /// Skip a key that takes more memory than this, if its value would have to be read [default: 8MiB and 100,000
    /// elements; 4MiB and 40,000 for a collection that can't be read in pieces]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_size: Option<u64>,
    /// Go on even if the server is so full that it will evict keys for this
    #[arg(long)]
    allow_eviction: bool,
    #[command(flatten)]
    masking: Masking,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    source: SourceArgs,
}

/// The options of reading commands that make no sense here are still parsed, so that they get a reason.
fn for_changes(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "replica" | "sample" | "snapshot" | "ignore_headroom" => argument.hide(true),
        "env" => argument.help("The env that the keys belong to. With no ADDRESS, use its url"),
        "sources" => argument.value_name("ADDRESS").help(
            "A server, any node of a Cluster, or Sentinels: redis://, rediss://, valkey://, valkeys://, \
             redis+sentinel:// or unix://",
        ),
        _ => argument,
    }
}

fn for_restore(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "env" => argument.help("The env that the keys belong to. With no --into, use its url"),
        "sources" => argument
            .value_name("BACKUP")
            .required(true)
            .help("A dump (plain, gzip or zstd; - for standard input), or a folder of dumps"),
        _ => for_changes(argument),
    }
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Purge { no_undo, change } => run::change(Job::Purge { no_undo }, change, &[], false),
            Self::Rename { from, to, to_db, on_conflict, change } => {
                let winner = on_conflict.map(|keep| match keep {
                    OnConflict::KeepOld => Winner::Old,
                    OnConflict::KeepNew => Winner::New,
                });
                run::change(Job::Rename { patterns: from.zip(to), to_db, winner }, change, &[], false)
            }
            Self::Restore { into, overwrite, from, to, to_db, mut change } => {
                let names = std::mem::replace(&mut change.common.source.sources, Vec::from_iter(into));
                let backups = names.iter().map(|name| name.to_string_lossy().into()).collect();
                run::change(Job::Restore { backups, patterns: from.zip(to), to_db, overwrite }, change, &names, false)
            }
            Self::FixTtl { no_values, change } => run::change(Job::FixTtl, change, &[], no_values),
            Self::Undo(args) => run::undo(args),
        }
    }
}
