//! The keys of others that an owner's globs reach, since a `*` crosses separators.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use keyward_schema::{BuiltIn, Family, Form, Kind, KindDef, Param, Part, Pattern, PatternIndex, Schema, first_matches};

use super::globs::{Glob, Token};
use super::rights::LibraryGlobs;

/// A family or an env, either of which can claim a key.
pub struct Claimant {
    pattern: Pattern,
    /// An index into `Schema::families`, unless it is an env.
    family: Option<usize>,
    /// The preset that it comes from.
    preset: Option<String>,
    label: String,
}

/// All claimants in order of precedence, as users of the env with this prefix meet them.
pub fn claimants(schema: &Schema, prefix: &str) -> Vec<Claimant> {
    let placed = |prefix: &str, parts: &[Part]| Pattern::from_parts([&[Part::Literal(prefix.into())], parts].concat());
    let envs = schema.envs.iter().filter(|env| env.prefix.len() > prefix.len()).map(|env| Claimant {
        pattern: placed(&env.prefix, &[schema.kinds.unnamed(BuiltIn::Any)]),
        family: None,
        preset: None,
        label: format!("the keys of env `{}`", env.name),
    });
    let current = schema.routes.iter().filter(|route| route.form == Form::Current);
    let families = current.filter(|route| !can_start_with_anything(&schema.families[route.family])).map(|route| {
        let family = &schema.families[route.family];
        // A preset is named once, not once for each of its families.
        let name = match schema.uses.iter().find(|used| used.families.contains(&route.family)) {
            Some(used) => format!("preset `{}`", used.name),
            None => format!("`{}`", family.name),
        };
        let label = match &family.owner {
            Some(owner) => format!("{name}, of {owner}"),
            None => format!("{name}, which has no owner"),
        };
        let pattern = placed(prefix, family.pattern.parts());
        Claimant { pattern, family: Some(route.family), preset: family.preset.clone(), label }
    });
    envs.chain(families).collect()
}

/// Whether it is a preset's family such as `{worker}.celery.pidbox`. Any glob that ends in `*` matches some key of
/// such a family, and none that the library writes.
fn can_start_with_anything(family: &Family) -> bool {
    let is_open = |param: &Param| !matches!(param.kind.def(), KindDef::Values(_));
    family.preset.is_some() && matches!(family.pattern.parts(), [Part::Param(param), ..] if is_open(param))
}

/// Finds the claimants whose keys a glob matches.
pub struct Trespasses<'c> {
    claimants: &'c [Claimant],
    index: PatternIndex<'c>,
    /// The kinds that stand for wildcards, by their regex. Compiling one is slow.
    kinds: HashMap<String, Arc<Kind>>,
}

impl<'c> Trespasses<'c> {
    /// Indexes the claimants, so that a glob is compared with only a few of them.
    pub fn new(claimants: &'c [Claimant], separator: u8) -> Self {
        let index = PatternIndex::new(claimants.iter().map(|claimant| &claimant.pattern), separator);
        Self { claimants, index, kinds: HashMap::default() }
    }

    /// Names each claimant that `globs` reach and that is not one of the `granted` families: once, with a glob and a
    /// key that show it. Those of `library_globs` count only against another use of the same preset.
    pub fn of(&mut self, globs: &[&Glob], granted: &BTreeSet<usize>, library_globs: &LibraryGlobs) -> Vec<String> {
        let claimants = self.claimants;
        let (mut messages, mut named) = (Vec::new(), HashSet::default());
        for glob in globs {
            let library = library_globs.get(*glob).copied();
            for pattern in self.patterns(glob) {
                let is_news = |at: usize| {
                    let Claimant { family, preset, label, .. } = &claimants[at];
                    !family.is_some_and(|family| granted.contains(&family))
                        && !named.contains(label)
                        && (library.is_none() || library == preset.as_deref())
                };
                for (at, key) in self.reached(&pattern, is_news) {
                    let label = &claimants[at].label;
                    if named.insert(label) {
                        messages.push(format!("{label}: ~{} matches `{}`", glob.text(), key.escape_bytes()));
                    }
                }
            }
        }
        messages
    }

    /// Patterns that match the keys of `glob`. A `*` also matches nothing, which a parameter can't, so there is one
    /// pattern as it stands and one without each star. A star that follows a wildcard is made a part of that one.
    fn patterns(&mut self, glob: &Glob) -> Vec<Pattern> {
        let (mut parts, mut stars) = (Vec::new(), Vec::new());
        let mut tokens = glob.tokens().iter().peekable();
        while let Some(token) = tokens.next() {
            let first = match token {
                Token::Literal(bytes) => {
                    parts.push(Part::Literal(bytes.clone()));
                    continue;
                }
                Token::Class(class) => class,
                Token::AnyByte => ".",
                Token::Star => {
                    stars.push(parts.len());
                    ".+"
                }
            };
            let regex = [first, tokens.next_if_eq(&&Token::Star).map_or("", |_| ".*")].concat();
            let compile = |regex: &String| Arc::new(Kind::regex("glob", regex).expect("the expression is valid"));
            parts.push(Part::unnamed(self.kinds.entry(regex).or_insert_with_key(compile).clone()));
        }
        let without = |skipped| parts.iter().enumerate().filter(move |&(at, _)| at != skipped).map(|(_, p)| p.clone());
        [usize::MAX].into_iter().chain(stars).map(|skipped| Pattern::from_parts(without(skipped))).collect()
    }

    /// The wanted claimants that are the first to match some key of `glob`, each with such a key.
    fn reached(&self, glob: &Pattern, is_wanted: impl Fn(usize) -> bool) -> Vec<(usize, Vec<u8>)> {
        let shared_key = |at| glob.common_key(self.index.pattern(at));
        let mut near = self.index.near(glob);
        let Some(last) = near.iter().rposition(|&at| is_wanted(at) && shared_key(at).is_some()) else {
            return Vec::new();
        };
        near.truncate(last + 1);
        let patterns: Vec<_> = near.iter().map(|&at| self.index.pattern(at)).collect();
        let mut reached: Vec<_> = match first_matches(glob, &[], &patterns) {
            Some(first_matches) => {
                first_matches.into_iter().filter_map(|(heir, key)| Some((near[heir?], key))).collect()
            }
            // Where the exact search gives up, every overlap counts.
            None => near.iter().filter_map(|&at| Some((at, shared_key(at)?))).collect(),
        };
        reached.retain(|&(at, _)| is_wanted(at));
        reached
    }
}
