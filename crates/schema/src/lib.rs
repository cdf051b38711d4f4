//! The keyward schema language: patterns, kinds, policies and the matcher.
//!
//! [`load`] turns `keyward.toml` into a [`Schema`]. A [`Classifier`] then says which family a key belongs to, and the
//! family's [`Pattern`] takes the key apart or builds a new one.

mod automaton;
mod buckets;
mod case;
mod classifier;
mod code;
mod compare;
mod diagnostic;
mod extend;
mod groups;
mod kind;
mod load;
mod matcher;
mod model;
mod overlap;
mod pattern;
mod precedence;
pub mod preset;
mod scope;

pub use automaton::Automaton;
pub use buckets::Buckets;
pub use case::Case;
pub use classifier::{Classifier, Verdict, without_prefix};
pub use code::{Access, CodeSettings, DescribedCall};
pub use compare::compare;
pub use diagnostic::{Diagnostic, SourceFile, Span};
pub use extend::{Checks, Extended, extend};
pub use groups::{DeclaredGroup, Standing, route_name};
pub use kind::{BuiltIn, DateSpelling, Kind, KindDef, Kinds};
pub use load::{FILE_NAME, Loaded, find, json_schema, load, load_text, load_with_addition};
pub use matcher::Matcher;
pub use model::{Env, Family, Form, Grants, Limits, Naming, OldName, Role, Route, Schema, TtlPolicy};
pub use overlap::{PatternIndex, first_matches};
pub use pattern::{Param, Part, Pattern, PatternError, escape_glob};
pub use precedence::{Ranking, Tie, rank};
pub use scope::Scope;

/// Starts the names that keys have for a moment while keyward moves them.
pub const STAGING_PREFIX: &str = "keyward:staging:";
