//! Reads an application's source code, with no build and no dependencies, and finds every key that it sends to Redis.
//!
//! [`analyse`] goes through these steps:
//!
//! 1. `sources` reads the files, and `words` indexes which of them mention what.
//! 2. `languages` translates a file into one small language, `ir`, when something first needs it.
//! 3. `search` picks the functions to run. `eval` runs them on partly known values, asking `project` what names mean
//!    and `redis` what clients do. `spring` adds the keys that annotations make.
//! 4. `spelling` turns keys into templates, and `attribution` gives each to the application's own call.
//!    `folding` joins those that are keys of another's family.
//!
//! [`lint`] holds the result against rules, [`Draft`] writes a schema from it, and [`Writers`] leads from keys to lines.

mod analysis;
mod attribution;
mod draft;
mod eval;
mod families;
mod file;
mod folding;
mod group;
mod hierarchy;
mod ir;
mod languages;
mod layout;
pub mod lint;
mod project;
mod redis;
mod search;
mod settings;
mod sources;
mod spelling;
mod spring;
mod template;
mod uses;
mod word_list;
mod words;
mod writers;

pub use analysis::analyse;
pub use draft::Draft;
pub use families::{Builder, Families};
pub use template::{Kind, Parameter, Template};
pub use uses::{Analysis, Constant, Effect, Place, Region, Ttl, Unresolved, Use};
pub use writers::Writers;
