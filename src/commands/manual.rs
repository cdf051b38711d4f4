//! Shell completions and man pages.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::output::Output;
use crate::{Cli, Status};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print completions for a shell
    #[command(after_help = "Example:\n  keyward completions bash > ~/.local/share/bash-completion/completions/keyward")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command into a folder
    #[command(after_help = "Example:\n  keyward man ~/.local/share/man/man1")]
    Man {
        /// It is made if it doesn't exist
        folder: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "keyward", &mut script);
                Output::Standard.finish_with(&script)?;
            }
            Self::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("can't write to {}", folder.display()))?,
        }
        Ok(Status::Clean)
    }
}
