//! The entries of a report, before they become text. Every key is in exactly one.

use keyward_schema::{Family, Form, Pattern, Route, Schema};
use serde::{Deserialize, Serialize};

use crate::report::Storm;
use crate::rules;
use crate::tally::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Declared,
    /// Matches a `was`.
    Legacy,
    Retired,
    /// Carries another env's prefix.
    Foreign,
    /// There is a schema, and it lacks these keys.
    Unknown,
    /// There is no schema.
    Inferred,
}

impl Standing {
    pub fn of(form: Form) -> Self {
        match form {
            Form::Current => Self::Declared,
            Form::Was(_) => Self::Legacy,
            Form::Retired(_) => Self::Retired,
        }
    }
}

pub struct Group<'s> {
    pub name: String,
    pub standing: Standing,
    pub pattern: Pattern,
    /// The family that it is, or is an old name of. For undeclared keys, the one that was inferred.
    pub family: Option<&'s Family>,
    pub tally: Tally,
    /// The highest first.
    pub storms: Vec<Storm>,
}

impl<'s> Group<'s> {
    pub fn new(name: String, standing: Standing, pattern: Pattern, family: Option<&'s Family>, tally: Tally) -> Self {
        Self { storms: rules::storms(family, &tally), name, standing, pattern, family, tally }
    }

    pub fn owner(&self) -> Option<&str> {
        self.family?.owner.as_deref()
    }

    pub fn is_preset(&self) -> bool {
        self.family.is_some_and(|family| family.preset.is_some())
    }

    pub fn is_old_name(&self) -> bool {
        matches!(self.standing, Standing::Legacy | Standing::Retired)
    }
}

/// The name of a route's entry: `product`, or `product.was1` and `product.retired1` for its old names.
pub fn route_entry(schema: &Schema, route: &Route) -> String {
    let family = &schema.families[route.family].name;
    match route.form {
        Form::Current => family.clone(),
        Form::Was(index) => unused_name(schema, format!("{family}.was{}", index + 1)),
        Form::Retired(index) => unused_name(schema, format!("{family}.retired{}", index + 1)),
    }
}

pub fn env_entry(schema: &Schema, env: usize) -> String {
    unused_name(schema, format!("env.{}", schema.envs[env].name))
}

fn unused_name(schema: &Schema, mut name: String) -> String {
    while schema.family(&name).is_some() {
        name.push('_');
    }
    name
}
