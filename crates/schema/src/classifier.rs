//! Decides what a key is, given a schema and the environment that the key was found in.

use std::cmp::Reverse;

use crate::{Env, Matcher, Schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The key, after an env prefix of `prefix_len` bytes, matches `Schema::routes[route]`.
    Claimed {
        route: u32,
        prefix_len: u16,
    },
    /// The key carries the prefix of `Schema::envs[env]`, which is not the env being looked at.
    OtherEnv {
        env: u16,
    },
    Unknown,
}

/// Clone one for each thread.
#[derive(Clone, Debug)]
pub struct Classifier {
    matcher: Matcher,
    /// Longest first, each with the env that it belongs to if it is foreign here.
    prefixes: Vec<(Vec<u8>, Option<u16>)>,
    allows_unprefixed: bool,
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
        Self {
            matcher: Matcher::new(schema.routes.iter().map(|route| schema.pattern_of(route))),
            prefixes,
            allows_unprefixed: env.is_none_or(|env| env.prefix.is_empty()),
        }
    }

    #[inline]
    pub fn classify(&mut self, key: &[u8]) -> Verdict {
        match self.prefixes.iter().find(|(prefix, _)| key.starts_with(prefix)) {
            Some(&(_, Some(env))) => return Verdict::OtherEnv { env },
            Some((prefix, None)) => {
                if let Some(route) = self.matcher.find(&key[prefix.len()..]) {
                    return Verdict::Claimed { route: route as u32, prefix_len: prefix.len() as u16 };
                }
            }
            None => {}
        }
        let route = if self.allows_unprefixed { self.matcher.find(key) } else { None };
        route.map_or(Verdict::Unknown, |route| Verdict::Claimed { route: route as u32, prefix_len: 0 })
    }
}
