//! The schema and env that keys are checked against.

use crate::{Classifier, Env, Schema, Standing};

/// What keys are judged by.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    /// Empty when `is_declared` is false.
    pub schema: &'s Schema,
    /// Whether the user gave a schema at all.
    pub is_declared: bool,
    /// The env that the keys were found in, if that is known.
    pub env: Option<&'s Env>,
}

impl Scope<'_> {
    /// The standing of keys that the schema lacks.
    pub fn undeclared_standing(&self) -> Standing {
        if self.is_declared { Standing::Unknown } else { Standing::Inferred }
    }

    /// A new classifier for this schema and env.
    pub fn classifier(&self) -> Classifier {
        Classifier::new(self.schema, self.env)
    }
}
