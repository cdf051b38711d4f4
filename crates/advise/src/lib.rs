//! Says which changes would free a server's memory, and how much.
//!
//! 1. An audit counts every key, while `sample` draws some of them and measures their values. `live` fetches those
//!    values from a server; a dump gives them in the same pass. No value is kept.
//! 2. `keyspace` sorts the sample into the audit's families, and weights it so that it adds up to their totals.
//! 3. Each file of `kinds` proposes changes.
//! 4. `price` works out what the keys would take after a change. The saving is the difference, and `ranking` makes the
//!    total by applying one change after another.
//!
//! ```no_run
//! use keyward_source::{SchemaChoice, SourceOptions, Sources};
//!
//! let sources = Sources::open(&["dump.rdb".into()], SchemaChoice::default(), SourceOptions::default())?;
//! let report = keyward_advise::advise(sources, &keyward_advise::Options::default())?;
//! println!("{} bytes can be freed", report.saves_together);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod keyspace;
mod kinds;
mod live;
mod price;
mod ranking;
mod report;
mod run;
mod sample;
mod server;
mod values;
mod weights;

pub use report::{Advice, AdviceReport, FORMAT, FamilyValues, Kind, Percentiles, Setting};
pub use run::{Options, advise};
