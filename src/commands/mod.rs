//! The commands, a file each.

mod audit;
mod change;
mod check;
mod explain;
mod infer;
mod keys;
mod options;
mod tree;

use anyhow::Result;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Audit(audit::Args),
    Infer(infer::Args),
    Keys(keys::Args),
    Tree(tree::Args),
    Explain(explain::Args),
    #[command(flatten)]
    Change(change::Command),
    Check(check::Args),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Audit(args) => audit::run(args),
            Self::Infer(args) => infer::run(args),
            Self::Keys(args) => keys::run(args),
            Self::Tree(args) => tree::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Change(command) => command.run(),
            Self::Check(args) => check::run(args),
        }
    }
}
