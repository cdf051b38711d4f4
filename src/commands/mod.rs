//! The commands, a file each.

mod advise;
mod audit;
mod change;
mod check;
mod explain;
mod generate;
mod infer;
mod keys;
mod lint;
mod manual;
mod options;
mod serve;
mod tree;
mod watch;

use anyhow::Result;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Audit(audit::Args),
    Advise(advise::Args),
    Infer(infer::Args),
    Keys(keys::Args),
    Tree(tree::Args),
    Watch(watch::Args),
    Serve(serve::Args),
    Explain(explain::Args),
    #[command(flatten)]
    Change(change::Command),
    Check(check::Args),
    Generate(generate::Args),
    Lint(lint::Args),
    #[command(flatten)]
    Manual(manual::Command),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Audit(args) => audit::run(args),
            Self::Advise(args) => advise::run(args),
            Self::Infer(args) => infer::run(args),
            Self::Keys(args) => keys::run(args),
            Self::Tree(args) => tree::run(args),
            Self::Watch(args) => watch::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Change(command) => command.run(),
            Self::Check(args) => check::run(args),
            Self::Generate(args) => generate::run(args),
            Self::Lint(args) => lint::run(args),
            Self::Manual(command) => command.run(),
        }
    }
}
