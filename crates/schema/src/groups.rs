//! The groups that a schema puts keys in, with their numbers and their names in a report.
//!
//! There is a group for each route (a family's pattern, or one of its old names), and then one for each env, which
//! takes the keys that carry that env's prefix in another env. Whatever counts keys by group numbers them this way.

use serde::{Deserialize, Serialize};

use crate::{BuiltIn, Env, Family, Form, Param, Part, Pattern, Route, Schema, Verdict};

/// How a schema regards a group of keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Matches a family's current pattern.
    Declared,
    /// Matches a `was`.
    Legacy,
    /// Matches a `retired`.
    Retired,
    /// Carries another env's prefix.
    Foreign,
    /// There is a schema, and it lacks these keys.
    Unknown,
    /// There is no schema.
    Inferred,
}

impl Standing {
    /// The standing of keys that match a pattern of this form.
    pub fn of(form: Form) -> Self {
        match form {
            Form::Current => Self::Declared,
            Form::Was(_) => Self::Legacy,
            Form::Retired(_) => Self::Retired,
        }
    }
}

/// One of the groups that a schema puts keys in.
#[derive(Clone, Copy)]
pub struct DeclaredGroup<'s> {
    schema: &'s Schema,
    members: Members<'s>,
}

#[derive(Clone, Copy)]
enum Members<'s> {
    Route(&'s Route),
    OtherEnv(&'s Env),
}

impl Schema {
    /// Every group, in the order of their numbers.
    pub fn groups(&self) -> impl Iterator<Item = DeclaredGroup<'_>> {
        (0..self.group_count()).map(|number| self.group(number))
    }

    /// How many groups there are. Numbers from this one on are free for groups of undeclared keys.
    #[inline]
    pub fn group_count(&self) -> usize {
        self.routes.len() + self.envs.len()
    }

    /// The group with this number.
    pub fn group(&self, number: usize) -> DeclaredGroup<'_> {
        let members = match self.routes.get(number) {
            Some(route) => Members::Route(route),
            None => Members::OtherEnv(&self.envs[number - self.routes.len()]),
        };
        DeclaredGroup { schema: self, members }
    }

    /// The number of the group of a key with this verdict. `None` if the schema lacks the key.
    #[inline(always)]
    pub fn group_of(&self, verdict: Verdict) -> Option<usize> {
        match verdict {
            Verdict::Claimed { route, .. } => Some(route as usize),
            Verdict::OtherEnv { env } => Some(self.routes.len() + usize::from(env)),
            Verdict::Unknown => None,
        }
    }
}

impl<'s> DeclaredGroup<'s> {
    /// Its name in a report: that of its route, or `env.NAME`.
    pub fn name(self) -> String {
        match self.members {
            Members::Route(route) => route_name(self.schema, route),
            Members::OtherEnv(env) => unused_name(self.schema, format!("env.{}", env.name)),
        }
    }

    /// Its route. `None` for the keys of another env.
    pub fn route(self) -> Option<&'s Route> {
        match self.members {
            Members::Route(route) => Some(route),
            Members::OtherEnv(_) => None,
        }
    }

    /// The family that it is, or is an old name of.
    pub fn family(self) -> Option<&'s Family> {
        self.route().map(|route| &self.schema.families[route.family])
    }

    /// How the schema regards its keys.
    pub fn standing(self) -> Standing {
        self.route().map_or(Standing::Foreign, |route| Standing::of(route.form))
    }

    /// The pattern that its keys match.
    pub fn pattern(self) -> Pattern {
        match self.members {
            Members::Route(route) => self.schema.pattern_of(route).clone(),
            Members::OtherEnv(env) => {
                let rest = Param { name: "rest".into(), kind: self.schema.kinds.built_in(BuiltIn::Any) };
                Pattern::from_parts([Part::Literal(env.prefix.clone().into()), Part::Param(rest)])
            }
        }
    }
}

/// The name of a route's group: `product`, or `product.was1` and `product.retired1` for its old names.
pub fn route_name(schema: &Schema, route: &Route) -> String {
    let family = &schema.families[route.family].name;
    match route.form {
        Form::Current => family.clone(),
        Form::Was(index) => unused_name(schema, format!("{family}.was{}", index + 1)),
        Form::Retired(index) => unused_name(schema, format!("{family}.retired{}", index + 1)),
    }
}

fn unused_name(schema: &Schema, mut name: String) -> String {
    while schema.family(&name).is_some() {
        name.push('_');
    }
    name
}
