//! The server that the advice is for: its release and its settings.

use keyward_audit::report::Source;
use keyward_core::{Encoding, ValueType};
use keyward_rdb::MemoryModel;

use crate::sample::{Sample, Shape};

/// A product and a release line, such as Valkey 9.1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    pub is_valkey: bool,
    pub line: (u32, u32),
}

impl Release {
    pub const fn redis(major: u32, minor: u32) -> Self {
        Self { is_valkey: false, line: (major, minor) }
    }

    pub const fn valkey(major: u32, minor: u32) -> Self {
        Self { is_valkey: true, line: (major, minor) }
    }

    /// From a name such as `Redis 7.4.7`.
    fn parse(server: &str) -> Option<Self> {
        let (product, version) = server.split_once(' ')?;
        let mut numbers = version.split('.').map(str::parse);
        Some(Self { is_valkey: product == "Valkey", line: (numbers.next()?.ok()?, numbers.next()?.ok()?) })
    }

    pub fn product(self) -> &'static str {
        if self.is_valkey { "Valkey" } else { "Redis" }
    }

    pub fn version(self) -> String {
        format!("{}.{}", self.line.0, self.line.1)
    }

    pub fn model(self) -> MemoryModel {
        MemoryModel::for_server(self.is_valkey, &self.version())
    }
}

/// One of the limits up to which a server packs a collection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    HashEntries,
    HashValue,
    ZSetEntries,
    ZSetValue,
    SetEntries,
    SetValue,
    IntsetEntries,
}

impl Limit {
    pub const ALL: [Self; 7] = [
        Self::HashEntries,
        Self::HashValue,
        Self::ZSetEntries,
        Self::ZSetValue,
        Self::SetEntries,
        Self::SetValue,
        Self::IntsetEntries,
    ];

    /// The limits on the number of elements and on their length, for a type that has a listpack form.
    pub fn of_listpack(value_type: ValueType) -> Option<(Self, Self)> {
        match value_type {
            ValueType::Hash => Some((Self::HashEntries, Self::HashValue)),
            ValueType::ZSet => Some((Self::ZSetEntries, Self::ZSetValue)),
            ValueType::Set => Some((Self::SetEntries, Self::SetValue)),
            _ => None,
        }
    }

    /// Its name in the configuration of such a server.
    pub fn name(self, model: MemoryModel) -> String {
        let name = match self {
            Self::HashEntries => "hash-max-listpack-entries",
            Self::HashValue => "hash-max-listpack-value",
            Self::ZSetEntries => "zset-max-listpack-entries",
            Self::ZSetValue => "zset-max-listpack-value",
            Self::SetEntries => "set-max-listpack-entries",
            Self::SetValue => "set-max-listpack-value",
            Self::IntsetEntries => "set-max-intset-entries",
        };
        if model == MemoryModel::Redis6 { name.replace("listpack", "ziplist") } else { name.into() }
    }
}

/// A value for each [`Limit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits([u64; 7]);

impl Default for Limits {
    fn default() -> Self {
        Self([512, 64, 128, 64, 128, 64, 512])
    }
}

impl Limits {
    pub fn get(self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    pub fn with(mut self, limit: Limit, value: u64) -> Self {
        self.0[limit as usize] = value;
        self
    }

    /// The same with this limit at `value` or more.
    pub fn raised(self, limit: Limit, value: u64) -> Self {
        self.with(limit, value.max(self.get(limit)))
    }

    /// The defaults, raised as far as the packed keys show that they must have been.
    pub fn shown_by<'s>(samples: impl Iterator<Item = &'s Sample>) -> Self {
        samples.fold(Self::default(), |limits, sample| {
            let len = sample.key.len.unwrap_or(0);
            match (sample.key.encoding, Limit::of_listpack(sample.key.value_type), sample.shape()) {
                (Encoding::Intset, ..) => limits.raised(Limit::IntsetEntries, len),
                (Encoding::Listpack | Encoding::Ziplist, Some((entries, value)), Some(Shape::Collection(size))) => {
                    limits.raised(entries, len).raised(value, size.longest())
                }
                _ => limits,
            }
        })
    }
}

/// What decides how keys are laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    pub model: MemoryModel,
    pub limits: Limits,
    /// Whether `list-compress-depth` is set.
    pub compresses_lists: bool,
}

/// The server as it is now.
pub struct Server {
    /// `None` for a dump that does not name its writer.
    pub release: Option<Release>,
    pub settings: Settings,
    /// Whether the keys are spread over the tables of several shards or slots.
    pub is_spread: bool,
    /// Whether the idle times are a replica's, which does not see the reads on its primary.
    pub is_replica: bool,
}

impl Server {
    /// What the sources say of it. `settings` are the server's own answer, if it gave one.
    pub fn of(sources: &[Source], samples: &[Sample], settings: Option<Settings>) -> Self {
        let model = sources.first().map(|source| source.model).unwrap_or_default();
        let settings =
            settings.unwrap_or_else(|| Settings { limits: Limits::shown_by(samples.iter()), ..Settings::default() });
        Self {
            release: sources.first().and_then(|source| Release::parse(source.server.as_deref()?)),
            settings: Settings { model, ..settings },
            is_spread: sources.len() > 1 || sources.iter().any(|source| source.cluster),
            is_replica: sources.iter().flat_map(|source| &source.nodes).any(|node| node.is_replica),
        }
    }
}
