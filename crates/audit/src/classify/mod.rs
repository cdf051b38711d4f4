//! Finds each key's group and the rules that it breaks. None of this needs a tally, so any thread can do it.

mod batch;
mod checker;
mod classifier;
mod grouped;
mod policy;

pub use batch::Batch;
pub(crate) use checker::PolicyChecker;
pub use classifier::BatchClassifier;
pub(crate) use grouped::TallyId;
pub(crate) use policy::{KeyInContext, NameChecks};
