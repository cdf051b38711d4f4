//! Works out families for the keys that the schema lacks, in one pass and in bounded memory.
//!
//! Keys wait in a buffer. When it fills, they are lexed into shapes, and each shape with enough keys gets a tally
//! and a place in a matcher, so that its later keys are counted at once and not kept. Only merges that are beyond
//! doubt happen on the way. The judgement calls in `merge` wait for the end, when all the evidence is there.
//!
//! What a tally holds is up to the caller: an audit counts memory and TTLs, and a watch reads and writes.

mod families;
mod finder;
mod house_style;
mod inference;
mod kinds;
mod lex;
mod library_clues;
mod merge;
mod naming;
mod prefixes;
mod presets;
mod schema_text;
mod shape;
mod spans;
mod spellings;
mod strays;
mod tallied;
pub mod toml_text;
mod values;
mod vocabulary;

pub use finder::{FamilyFinder, ShapeFinder};
pub use house_style::house_style;
pub use inference::{Inference, Inferred};
pub use library_clues::LibraryClues;
pub use schema_text::reason_to_expect_ttl;
pub use tallied::{Observed, Tallied};
