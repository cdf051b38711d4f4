//! The part of the keyspace that users are made for: one env, or some values of the parameters.

use std::collections::{BTreeMap, BTreeSet};

use keyward_core::nearest;
use keyward_schema::{Env, Route, Schema};

use super::globs::Glob;
use crate::Error;

/// A schema, narrowed by `--env` and `--where`.
pub struct Scope<'s> {
    /// The whole schema.
    pub schema: &'s Schema,
    /// The env's prefix, or nothing.
    pub prefix: &'s str,
    /// For a parameter's name, the values that it is limited to.
    limits: BTreeMap<String, Vec<String>>,
}

impl<'s> Scope<'s> {
    /// Fails if one of `values` names no parameter, or is a value that no key can have here.
    pub fn new(schema: &'s Schema, env: Option<&'s Env>, values: &[(String, String)]) -> Result<Self, Error> {
        let only = env.map(|env| env.only.clone()).unwrap_or_default();
        let params = || schema.families.iter().flat_map(|family| family.pattern.params());
        let mut chosen: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, value) in values {
            if !params().any(|param| param.name == *name) {
                let names: BTreeSet<_> = params().map(|param| &*param.name).collect();
                return Err(Error(format!("no family has a parameter `{name}`: {}", nearest(name, names))));
            }
            if !params().any(|param| param.name == *name && param.kind.accepts(value.as_bytes())) {
                return Err(Error(format!("`{value}` is not a value that `{name}` can have")));
            }
            if only.get(name).is_some_and(|allowed| !allowed.contains(value)) {
                return Err(Error(format!("the env's `only` does not allow {name}={value}")));
            }
            chosen.entry(name.clone()).or_default().push(value.clone());
        }

        let limits = only.into_iter().chain(chosen).collect();
        Ok(Self { schema, prefix: env.map_or("", |env| &env.prefix), limits })
    }

    /// The globs of a family's pattern or old name. There are none if all its keys lie outside the scope.
    pub fn globs(&self, route: &Route) -> Vec<Glob> {
        let fixed = self.schema.families[route.family].old_name(route.form).map(|old| &old.fixed);
        let is_excluded =
            |(name, value)| self.limits.get(name).is_some_and(|allowed: &Vec<_>| !allowed.contains(value));
        if fixed.into_iter().flatten().any(is_excluded) {
            return Vec::new();
        }
        Glob::all_of(self.prefix, self.schema.pattern_of(route), |name| self.limits.get(name).cloned())
    }
}
