//! Reads keys from dumps, folders of dumps and running servers, and audits them.
//!
//! [`audit`] is all that most programs need. [`Sources`] gives the options, and the keys themselves.
//!
//! ```no_run
//! let report = keyward_source::audit(&["dump.rdb"], None)?;
//! println!("{} keys, {} findings", report.totals.keys, report.findings.len());
//! # Ok::<(), anyhow::Error>(())
//! ```

mod aof;
mod bucket;
mod connect;
mod copies;
mod databases;
mod dump;
mod file_kind;
mod fleet;
mod folder;
mod gaps;
mod history;
mod listing;
mod members;
mod name_sample;
mod pipeline;
mod progress;
mod replay;
mod request;
mod saved;
mod schema_choice;
mod server;
mod shard;
mod slots;
mod sources;
mod unpack;

use std::ffi::{OsStr, OsString};

use keyward_audit::{Options, Report};
use keyward_schema::Schema;

pub use connect::ConnectOptions;
pub use dump::DumpValues;
pub use fleet::{Fleet, Roster, failures, join};
pub use gaps::{gap_warnings, require_whole};
pub use history::HistoryFolder;
pub use listing::Listing;
pub use members::names_saved_report;
pub use pipeline::Samplers;
pub use progress::Progress;
pub use request::{Lengths, Request};
pub use saved::open_report;
pub use schema_choice::SchemaChoice;
pub use server::ServerOptions;
pub use sources::{SourceOptions, Sources};

/// Audits dumps, folders of dumps and server addresses, and joins their reports, as `keyward audit` does with no options.
///
/// With no schema, families are inferred. Check [`Report::complete`]: a source that breaks off is not an error.
pub fn audit(sources: &[impl AsRef<OsStr>], schema: Option<Schema>) -> anyhow::Result<Report> {
    let names: Vec<OsString> = sources.iter().map(Into::into).collect();
    Fleet::open(Roster::Named(&names), SchemaChoice::new(schema), SourceOptions::default())?.audit(&Options::default())
}
