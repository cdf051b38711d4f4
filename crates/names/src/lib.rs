//! What the text of a key name holds: words, random tokens, secrets, personal data, and what Java libraries add.
//!
//! Inference and the rules both read names with it. Its [`Masker`] hides what must not be shown.

pub mod java;
mod mask;
pub mod secrets;
pub mod tokens;
pub mod words;

pub use mask::{MASK, Masker};
