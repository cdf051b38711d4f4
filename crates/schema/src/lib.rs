//! The keyward schema language: patterns, kinds, policies and the matcher.
//!
//! [`load`] turns `keyward.toml` into a [`Schema`]. A [`Classifier`] then says which family a key belongs to, and the
//! family's [`Pattern`] takes the key apart or builds a new one.

mod address;
mod automaton;
mod buckets;
mod classifier;
mod diagnostic;
mod kind;
mod load;
mod matcher;
mod model;
mod overlap;
mod passwords;
mod pattern;
mod precedence;
pub mod preset;
pub mod units;

pub use address::{Address, AddressError, Endpoint};
pub use automaton::Automaton;
pub use buckets::Buckets;
pub use classifier::{Classifier, Verdict, without_prefix};
pub use diagnostic::{Diagnostic, Level, SourceFile, Span, nearest};
pub use kind::{BuiltIn, DateSpelling, Kind, KindDef, Kinds};
pub use load::{FILE_NAME, Loaded, find, load, load_text};
pub use matcher::Matcher;
pub use model::{Env, Family, Form, Grants, Limits, Naming, OldName, Role, Route, Schema, TtlPolicy};
pub use overlap::{PatternIndex, fates};
pub use passwords::without_passwords;
pub use pattern::{Param, Part, Pattern, PatternError, escape_glob};
pub use precedence::{Ranking, Tie, rank};

/// Starts the names that keys have for a moment while keyward moves them.
pub const STAGING_PREFIX: &str = "keyward:staging:";
