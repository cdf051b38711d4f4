//! The keys of others that an owner's globs reach, since a `*` crosses separators.

use bstr::ByteSlice;
use foldhash::HashSet;
use keyward_schema::{BuiltIn, Form, Part, Pattern, PatternIndex, Schema, fates};

use super::globs::{Glob, Reach};

/// Something that can claim a key.
pub struct Claimant<'s> {
    pattern: Pattern,
    owner: Option<&'s str>,
    label: String,
}

/// In order of precedence, as users of the env with this prefix meet them.
pub fn claimants<'s>(schema: &'s Schema, prefix: &str) -> Vec<Claimant<'s>> {
    let placed = |prefix: &str, parts: &[Part]| Pattern::from_parts([&[Part::Literal(prefix.into())], parts].concat());
    let envs = schema.envs.iter().filter(|env| env.prefix.len() > prefix.len()).map(|env| Claimant {
        pattern: placed(&env.prefix, &[schema.kinds.unnamed(BuiltIn::Any)]),
        owner: None,
        label: format!("the keys of env `{}`", env.name),
    });
    let families = schema.routes.iter().filter(|route| route.form == Form::Current).map(|route| {
        let family = &schema.families[route.family];
        let label = match &family.owner {
            Some(owner) => format!("`{}`, of {owner}", family.name),
            None => format!("`{}`, which has no owner", family.name),
        };
        Claimant { pattern: placed(prefix, family.pattern.parts()), owner: family.owner.as_deref(), label }
    });
    envs.chain(families).collect()
}

pub struct Trespasses<'c> {
    claimants: &'c [Claimant<'c>],
    index: PatternIndex<'c>,
    reach: Reach,
}

impl<'c> Trespasses<'c> {
    pub fn new(claimants: &'c [Claimant<'c>], separator: u8) -> Self {
        let index = PatternIndex::new(claimants.iter().map(|claimant| &claimant.pattern), separator);
        Self { claimants, index, reach: Reach::new() }
    }

    /// Names each claimant once, with a glob and a key that show it.
    pub fn of(&self, owner: &str, globs: &[Glob]) -> Vec<String> {
        let (mut messages, mut named) = (Vec::new(), HashSet::default());
        for glob in globs {
            for pattern in self.reach.patterns(glob) {
                let is_news = |at: usize| self.claimants[at].owner != Some(owner) && !named.contains(&at);
                for (at, key) in self.reached(&pattern, is_news) {
                    named.insert(at);
                    let label = &self.claimants[at].label;
                    messages.push(format!("{label}: ~{} matches `{}`", glob.text(), key.escape_bytes()));
                }
            }
        }
        messages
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
        let mut reached: Vec<_> = match fates(glob, &[], &patterns) {
            Some(fates) => fates.into_iter().filter_map(|(heir, key)| Some((near[heir?], key))).collect(),
            // Where the exact search gives up, every overlap counts.
            None => near.iter().filter_map(|&at| Some((at, shared_key(at)?))).collect(),
        };
        reached.retain(|&(at, _)| is_wanted(at));
        reached
    }
}
