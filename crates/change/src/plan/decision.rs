//! What the planner and its parts make of one key.

use crate::Action;
use crate::report::Reason;

/// What is wanted for a key, and why it is not done, if it is not.
pub type Decision = (Action, Option<Reason>);
