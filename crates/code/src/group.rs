//! The uses of one key, wherever they are, taken together.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::template::Template;
use crate::uses::{Effect, Ttl, Use};

/// The uses whose keys have one shape, or belong to one family of a schema.
pub struct Group<'a> {
    /// In order of place. Never empty.
    pub uses: Vec<&'a Use>,
}

impl<'a> Group<'a> {
    /// The uses outside tests, by shape.
    pub fn by_shape(uses: &'a [Use]) -> Vec<Self> {
        let mut groups = BTreeMap::<&str, Vec<_>>::new();
        uses.iter()
            .filter(|usage| !usage.is_test)
            .for_each(|usage| groups.entry(&usage.pattern.shape).or_default().push(usage));
        groups.into_values().map(|uses| Self { uses }).collect()
    }

    pub fn pattern(&self) -> &'a Template {
        &self.writers().next().unwrap_or(self.uses[0]).pattern
    }

    /// The uses that may bring a key into being.
    pub fn writers(&self) -> impl Iterator<Item = &'a Use> {
        self.uses.iter().copied().filter(|usage| usage.effect.may_create())
    }

    /// The uses that give a key a TTL.
    pub fn expirers(&self) -> impl Iterator<Item = &'a Use> {
        self.uses.iter().copied().filter(|usage| usage.ttl != Ttl::None)
    }

    pub fn has(&self, effect: Effect) -> bool {
        self.uses.iter().any(|usage| usage.effect == effect)
    }

    /// The writes after which a key has no TTL, though it should. SET drops a key's TTL, so it needs one in the same
    /// function. Other writes keep what any call has given.
    pub fn writes_without_ttl(&self) -> Vec<&'a Use> {
        let expires = || self.uses.iter().filter(|usage| usage.effect == Effect::Expire);
        let functions: HashSet<_> = expires().map(|usage| usage.function).collect();
        let places: BTreeSet<_> = expires().map(|usage| &usage.place).collect();
        let may_expire = self.expirers().next().is_some() || self.has(Effect::Unknown);
        let lacks_ttl = |usage: &&Use| match usage.effect {
            Effect::Set => {
                usage.ttl == Ttl::None && !functions.contains(&usage.function) && !places.contains(&usage.place)
            }
            _ => usage.effect == Effect::Create && !may_expire,
        };
        self.writers().filter(lacks_ttl).collect()
    }

    /// The types that it is used as, the one with the most writes first.
    pub fn types(&self) -> Vec<&'a str> {
        let mut counts = BTreeMap::<&str, (usize, usize)>::new();
        for usage in &self.uses {
            if let Some(count) = usage.value_type.as_deref().map(|name| counts.entry(name).or_default()) {
                *count = (count.0 + usize::from(usage.effect.may_create()), count.1 + 1);
            }
        }
        let mut types: Vec<_> = counts.keys().copied().collect();
        types.sort_by_key(|name| std::cmp::Reverse(counts[name]));
        types
    }
}
