//! What would claim some of the keys that a family's pattern matches. Its builder must refuse to make those.

use foldhash::HashSet;
use keyward_schema::{BuiltIn, Form, Part, Pattern, PatternIndex, Schema};

use super::model::is_text;

/// The keys that an env's prefix would take over, with the env's name. The patterns start with what is left of that
/// prefix after the builder's own.
pub fn env_patterns(schema: &Schema) -> Vec<(String, Pattern)> {
    let (mut patterns, mut seen) = (Vec::new(), HashSet::from_iter([""]));
    for env in &schema.envs {
        let own_prefixes = schema.envs.iter().map(|own| &*own.prefix).chain([""]);
        for start in own_prefixes.filter_map(|own| env.prefix.strip_prefix(own)).filter(|start| seen.insert(start)) {
            let start = Part::Literal(start.into());
            for parts in [vec![start.clone(), schema.kinds.unnamed(BuiltIn::Any)], vec![start]] {
                patterns.push((format!("env {}", env.name), Pattern::from_parts(parts)));
            }
        }
    }
    patterns
}

/// For each family: those that outrank it and share keys with it, and the envs whose prefix its keys could start with.
pub fn by_family<'s>(schema: &'s Schema, envs: &'s [(String, Pattern)]) -> Vec<Vec<(&'s str, &'s Pattern)>> {
    let routes = schema.route_index();
    let env_index = PatternIndex::new(envs.iter().map(|(_, pattern)| pattern), schema.naming.separator);
    let mut rivals = vec![Vec::new(); schema.families.len()];
    for (rank, route) in schema.routes.iter().enumerate().filter(|(_, route)| route.form == Form::Current) {
        let pattern = schema.pattern_of(route);
        if pattern.params().next().is_none() {
            continue;
        }
        let above = routes.near(pattern).into_iter().take_while(|&other| other < rank);
        let families = above.map(|other| &schema.families[schema.routes[other].family]);
        let families = families.map(|family| (&*family.name, &family.pattern));
        let families = families.filter(|(_, other)| is_text(other) && pattern.common_key(other).is_some());
        // A pattern that spells out an env's prefix means to.
        let envs = env_index.overlapping(pattern).map(|at| (&*envs[at].0, &envs[at].1));
        let envs = envs.filter(|(_, other)| !pattern.literal_prefix().starts_with(other.literal_prefix()));
        rivals[route.family] = families.chain(envs).collect();
    }
    rivals
}
