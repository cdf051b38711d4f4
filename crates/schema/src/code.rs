//! The schema's `[code]` table: what reading an application's source can't show.

use std::collections::BTreeMap;
use std::time::Duration;

use keyward_core::Level;

/// The `[code]` table.
#[derive(Clone, Debug, Default)]
pub struct CodeSettings {
    /// What the application's clients put before every key, where that is set up outside the source.
    pub prefix: Option<String>,
    /// Globs of the files that are not read.
    pub exclude: Vec<String>,
    /// The values of settings and environment variables, by name. They beat the project's own files.
    pub settings: BTreeMap<String, String>,
    /// The methods that reach Redis in libraries whose source is not there.
    pub calls: Vec<DescribedCall>,
    /// The levels of the lint's rules. They beat those of `[rules]`.
    pub rule_levels: BTreeMap<String, Level>,
}

impl CodeSettings {
    /// The described methods that have this name.
    pub fn call<'a>(&'a self, method: &str) -> impl Iterator<Item = &'a DescribedCall> {
        self.calls.iter().filter(move |call| call.method == method)
    }
}

/// An entry of `[code.calls]`: a method, and what it does with its arguments.
#[derive(Clone, Debug)]
pub struct DescribedCall {
    /// The class or variable that it is called on. Empty for any.
    pub owner: String,
    /// The method's name.
    pub method: String,
    /// The position of the key among the arguments, from 1.
    pub key: usize,
    /// What it does with the key.
    pub access: Access,
    /// What TYPE answers for the key, or empty.
    pub value_type: String,
    /// The position of the TTL among the arguments, from 1.
    pub ttl: Option<usize>,
    /// What a TTL of 1 means there.
    pub unit: Duration,
}

/// What code does with a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It reads the key.
    Read,
    /// It makes or changes the key.
    Write,
    /// It deletes the key.
    Delete,
    /// It gives the key a TTL.
    Expire,
}

impl Access {
    /// Every access.
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Delete, Self::Expire];

    /// As a schema and a report write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Expire => "expire",
        }
    }
}
