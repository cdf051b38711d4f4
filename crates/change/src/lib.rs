//! The only code in keyward that writes to a server.
//!
//! A [`Run`] is the way in. It checks the env, settles what a stopped run left, plans, and then applies or undoes.
//!
//! A `Planner` decides what becomes of each key, and a `Plan` spools those decisions to disk. `apply` carries
//! them out in chunks: it looks at the keys again, saves them in the [`Journal`], syncs it, and has the server change
//! only those that are still as saved. `undo` reads the journal backwards.
//!
//! Three rules make a crash at any moment harmless:
//!
//! - No command that changes a key is sent before its record is on disk, if the change is to be undone.
//! - A record with no outcome is *in doubt*, and stays so. Whatever is done about it later is conditional on what the
//!   server then holds.
//! - Every change is one atomic step on the server, except a move between slots or databases, whose state can always
//!   be read from its staging keys. A value that takes many commands is built under a staging name first.

mod apply;
mod conflict;
mod error;
pub mod journal;
mod plan;
mod preview;
mod record;
pub mod report;
mod restore;
mod run;
mod server;
mod settle;
mod tally;
mod task;
mod undo;
pub mod value;
mod worker;

pub use error::{Error, Result};
pub use journal::Journal;
pub use plan::{Job, Winner};
use plan::{Plan, Planner};
pub use record::{Action, DbKey, NewKey, Record, Seen};
pub use report::Report;
pub use run::{Change, Finished, Operator, Run, Target, Undo};
use server::{Instance, StagingKeys, with_staging_keys};
pub use server::{Limits, ServerIdentity};
use tally::ChangeCounts;
