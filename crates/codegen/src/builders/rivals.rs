//! What would claim some of the keys that a pattern matches. A builder must not hand out those keys.

use foldhash::{HashMap, HashSet};
use keyward_schema::{BuiltIn, Form, Part, Pattern, PatternIndex, Schema};

/// The name of a family or env, and the pattern by which it claims keys.
pub(super) type Rival<'s> = (&'s str, &'s Pattern);

/// The rivals of one family.
#[derive(Default)]
pub(super) struct Rivals<'s> {
    /// Those of its pattern.
    pub current: Vec<Rival<'s>>,
    /// Those of its old names, by their index in `was`.
    pub was: HashMap<usize, Vec<Rival<'s>>>,
}

/// Whether the pattern's fixed parts are UTF-8, and so fit in a string of every language.
pub(super) fn is_text(pattern: &Pattern) -> bool {
    pattern.literals().all(|literal| str::from_utf8(literal).is_ok())
}

/// The keys that an env's prefix would take over, with the env's name. The patterns start with what is left of that
/// prefix after the builder's own.
pub(super) fn env_patterns(schema: &Schema) -> Vec<(String, Pattern)> {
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

/// For each family: what outranks its names and shares keys with them, and the envs whose prefix they could start with.
pub(super) fn by_family<'s>(schema: &'s Schema, envs: &'s [(String, Pattern)]) -> Vec<Rivals<'s>> {
    let routes = schema.route_index();
    let env_index = PatternIndex::new(envs.iter().map(|(_, pattern)| pattern), schema.naming.separator);
    let mut rivals: Vec<_> = schema.families.iter().map(|_| Rivals::default()).collect();
    for (rank, route) in schema.routes.iter().enumerate() {
        let pattern = schema.pattern_of(route);
        let list = match route.form {
            // Nothing outranks a fixed name.
            Form::Current if pattern.params().next().is_none() => continue,
            Form::Current => &mut rivals[route.family].current,
            Form::Was(index) => rivals[route.family].was.entry(index).or_default(),
            Form::Retired(_) => continue,
        };
        let above = routes.near(pattern).into_iter().take_while(|&other| other < rank);
        let above = above.map(|other| &schema.routes[other]);
        let families = above.map(|other| (&*schema.families[other.family].name, schema.pattern_of(other)));
        let families = families.filter(|(_, other)| is_text(other) && pattern.common_key(other).is_some());
        // A pattern that spells out an env's prefix means to.
        let envs = env_index.overlapping(pattern).map(|at| (&*envs[at].0, &envs[at].1));
        let envs = envs.filter(|(_, other)| !pattern.literal_prefix().starts_with(other.literal_prefix()));
        list.extend(families.chain(envs));
    }
    rivals
}
