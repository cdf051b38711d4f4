//! What traffic is counted under: the schema's routes, then its envs, then everything that it lacks.

use keyward_audit::{Scope, Standing, route_entry};
use keyward_schema::{Form, Verdict};

pub struct Entry {
    pub name: String,
    pub pattern: String,
    pub owner: Option<String>,
    pub standing: Standing,
    pub wants_ttl: bool,
}

pub struct Entries {
    pub all: Vec<Entry>,
    routes: u32,
}

impl Entries {
    pub fn new(scope: Scope<'_>) -> Self {
        let schema = scope.schema;
        let routes = schema.routes.iter().map(|route| Entry {
            name: route_entry(schema, route),
            pattern: schema.pattern_of(route).to_string(),
            owner: schema.families[route.family].owner.clone(),
            standing: Standing::of(route.form),
            wants_ttl: route.form == Form::Current && schema.families[route.family].ttl.wants_ttl(),
        });
        let other = |name, pattern, standing| Entry { name, pattern, owner: None, standing, wants_ttl: false };
        let envs = schema.envs.iter();
        let envs =
            envs.map(|env| other(format!("env.{}", env.name), env.prefix.clone() + "{rest:any}", Standing::Foreign));
        let standing = if scope.is_declared { Standing::Unknown } else { Standing::Inferred };
        let undeclared = other(String::new(), String::new(), standing);
        Self { all: routes.chain(envs).chain([undeclared]).collect(), routes: schema.routes.len() as u32 }
    }

    pub fn undeclared(&self) -> u32 {
        self.all.len() as u32 - 1
    }

    #[inline]
    pub fn of(&self, verdict: Verdict) -> u32 {
        match verdict {
            Verdict::Claimed { route, .. } => route,
            Verdict::OtherEnv { env } => self.routes + u32::from(env),
            Verdict::Unknown => self.undeclared(),
        }
    }
}
