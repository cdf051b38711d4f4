//! Decides what a key is, given a schema and the environment that the key was found in.

use std::cmp::Reverse;
use std::sync::Arc;

use keyward_core::KeyBuffer;

use crate::model::TypedRoute;
use crate::{Env, Matcher, Route, Schema};

/// What a schema says of one key's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The key, after an env prefix of `prefix_len` bytes, matches `Schema::routes[route]`.
    Claimed {
        /// An index into `Schema::routes`.
        route: u32,
        /// The length of the env's prefix in the key, or 0.
        prefix_len: u16,
    },
    /// The key carries the prefix of `Schema::envs[env]`, which is not the env being looked at.
    OtherEnv {
        /// An index into `Schema::envs`.
        env: u16,
    },
    /// No pattern matches the key.
    Unknown,
}

impl TypedRoute {
    fn all_of(schema: &Schema) -> Arc<[Self]> {
        let is_needed = schema.families.iter().any(|family| family.needs_type);
        let typed = |route: &Route| {
            let family = &schema.families[route.family];
            let types = if family.needs_type { family.types.clone() } else { Vec::new() };
            Self { pattern: schema.pattern_of(route).clone(), types }
        };
        schema.routes.iter().filter(|_| is_needed).map(typed).collect()
    }

    fn claims(&self, type_name: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|claimed| claimed.eq_ignore_ascii_case(type_name))
    }
}

/// Clone one for each thread.
#[derive(Clone, Debug)]
pub struct Classifier {
    matcher: Matcher,
    /// Longest first, each with the env that it belongs to if it is foreign here.
    prefixes: Vec<(Vec<u8>, Option<u16>)>,
    allows_unprefixed: bool,
    typed_routes: Arc<[TypedRoute]>,
}

impl Classifier {
    /// With no `env`, nothing is foreign: a key may carry the prefix of any env, or none.
    pub fn new(schema: &Schema, env: Option<&Env>) -> Self {
        let mut prefixes: Vec<_> = (0..)
            .zip(&schema.envs)
            .filter(|(_, other)| !other.prefix.is_empty())
            .map(|(index, other)| {
                let is_foreign = env.is_some_and(|env| env.prefix != other.prefix);
                (other.prefix.clone().into_bytes(), is_foreign.then_some(index))
            })
            .collect();
        prefixes.sort_by_key(|(prefix, _)| Reverse(prefix.len()));
        let patterns = schema.routes.iter().map(|route| schema.pattern_of(route));
        Self {
            matcher: schema.matcher.get_or_init(|| Matcher::new(patterns)).clone(),
            prefixes,
            allows_unprefixed: env.is_none_or(|env| env.prefix.is_empty()),
            typed_routes: schema.typed_routes.get_or_init(|| TypedRoute::all_of(schema)).clone(),
        }
    }

    /// The verdict on a key by its name alone.
    pub fn classify(&mut self, key: &[u8]) -> Verdict {
        match self.prefix_len(key) {
            Err(verdict) => verdict,
            Ok(prefix_len) => self.find(key, prefix_len).unwrap_or_else(|| self.despite_prefix(key, prefix_len)),
        }
    }

    /// For a key whose type is known, as `TYPE` answers it.
    pub fn classify_typed(&mut self, key: &[u8], type_name: &str) -> Verdict {
        let verdict = self.classify(key);
        self.given_type(verdict, key, || type_name)
    }

    /// Whether a key's type can change its verdict.
    pub fn goes_by_type(&self) -> bool {
        !self.typed_routes.is_empty()
    }

    /// Corrects the verdict on a name: a family that [needs its type](crate::Family::needs_type) leaves a key of
    /// another type to the next pattern that matches.
    #[inline]
    pub fn given_type<'t>(&self, verdict: Verdict, key: &[u8], type_name: impl FnOnce() -> &'t str) -> Verdict {
        let Verdict::Claimed { route, prefix_len } = verdict else { return verdict };
        let first = self.typed_routes.get(route as usize).filter(|first| !first.types.is_empty());
        let Some(first) = first else { return verdict };
        let (type_name, prefix_len) = (type_name(), usize::from(prefix_len));
        if first.claims(type_name) {
            return verdict;
        }
        let mut later = self.typed_routes.iter().enumerate().skip(route as usize + 1);
        let next = later.find(|(_, route)| route.claims(type_name) && route.pattern.matches(&key[prefix_len..]));
        next.map_or(Verdict::Unknown, |(route, _)| claimed(route, prefix_len))
    }

    /// The same as [`classify`](Self::classify) for each key, only faster.
    pub fn classify_all(&mut self, keys: &KeyBuffer, verdicts: &mut Vec<Verdict>) {
        verdicts.clear();
        verdicts.resize(keys.len(), Verdict::Unknown);
        let (text, spans, verdicts) = (keys.names(), keys.name_spans().enumerate(), &mut verdicts[..]);
        if self.prefixes.is_empty() {
            return self.matcher.find_all(text, spans, |index, route| verdicts[index] = claimed(route, 0));
        }
        let (mut places, mut rests) = (Vec::new(), Vec::new());
        for (index, span) in spans {
            match self.prefix_len(&text[span.clone()]) {
                Err(verdict) => verdicts[index] = verdict,
                Ok(prefix_len) => {
                    places.push((index, prefix_len));
                    rests.push(span.start + prefix_len..span.end);
                }
            }
        }
        let rests = rests.into_iter().enumerate();
        self.matcher.find_all(text, rests, |at, route| verdicts[places[at].0] = claimed(route, places[at].1));
        for (index, prefix_len) in places {
            if verdicts[index] == Verdict::Unknown {
                verdicts[index] = self.despite_prefix(keys.key(index).name, prefix_len);
            }
        }
    }

    /// The length of this env's prefix in the key; or the verdict, if the prefix decides it.
    #[inline]
    fn prefix_len(&self, key: &[u8]) -> Result<usize, Verdict> {
        match self.prefixes.iter().find(|(prefix, _)| key.starts_with(prefix)) {
            Some(&(_, Some(env))) => Err(Verdict::OtherEnv { env }),
            Some((prefix, None)) => Ok(prefix.len()),
            None if self.allows_unprefixed => Ok(0),
            None => Err(Verdict::Unknown),
        }
    }

    fn find(&mut self, key: &[u8], prefix_len: usize) -> Option<Verdict> {
        self.matcher.find(&key[prefix_len..]).map(|route| claimed(route, prefix_len))
    }

    /// What looked like a prefix may be the start of a pattern.
    fn despite_prefix(&mut self, key: &[u8], prefix_len: usize) -> Verdict {
        (prefix_len > 0 && self.allows_unprefixed).then(|| self.find(key, 0)).flatten().unwrap_or(Verdict::Unknown)
    }
}

/// The key after an env's prefix, which may be empty.
#[inline]
pub fn without_prefix<'k>(key: &'k [u8], prefix: &[u8]) -> Option<&'k [u8]> {
    // Comparing with an empty slice takes a hundred nanoseconds where memcmp uses masked loads.
    if prefix.is_empty() { Some(key) } else { key.strip_prefix(prefix) }
}

fn claimed(route: usize, prefix_len: usize) -> Verdict {
    Verdict::Claimed { route: route as u32, prefix_len: prefix_len as u16 }
}
