//! Hash tables and skiplists.

use keyward_core::Encoding;

use super::MemoryModel::{self, *};
use super::alloc::{class, sds};

/// Skiplist nodes have a random height, so their average size is kept in these fractions of a byte.
pub(super) const FRACTION: u64 = 256;

/// The average allocation of a skiplist node that has `fixed` bytes besides its levels.
const fn average_node(fixed: u64) -> u64 {
    // Each level is a quarter as likely as the one below.
    192 * class(fixed + 16) + 48 * class(fixed + 32) + 12 * class(fixed + 48) + 4 * class(fixed + 64)
}

impl MemoryModel {
    fn has_buckets(self) -> bool {
        matches!(self, Valkey81 | Valkey90 | Valkey91)
    }

    /// A table of `len` entries, without what they point to.
    fn table(self, len: u64) -> u64 {
        if self.has_buckets() {
            return 80 + bucket_bytes(len);
        }
        (if self == Redis6 { 96 } else { 56 }) + 8 * slots(len) + 24 * len
    }

    #[inline(always)]
    pub(crate) fn set_member(self, len: u64) -> u64 {
        self.text(len)
    }

    pub(crate) fn set_table(self, len: u64, members: u64) -> (Encoding, u64) {
        let mut table = self.table(len);
        if self == Valkey80 {
            // Only a member that finds its slot taken has an entry, and a smaller one.
            let slots = slots(len) as f64;
            let taken = slots * -(-(len as f64) / slots).exp_m1();
            table -= 8 * len + 16 * taken.round() as u64;
        }
        (Encoding::Hashtable, table + members)
    }

    #[inline(always)]
    pub(crate) fn hash_field(self, field: u64, value: u64, expires: bool) -> u64 {
        let ttl = u64::from(expires);
        match self {
            Redis86 => match value + 4 + if expires { field + 20 } else { sds(field) } {
                together @ ..=128 => together,
                _ => field + 12 + 16 * ttl + self.text(value),
            },
            Valkey81 | Valkey90 | Valkey91 => match value + 4 + if expires { field + 12 } else { sds(field) } {
                together @ ..=128 => class(together),
                _ => class(field + 12 + 8 * ttl) + self.text(value),
            },
            _ if expires => class(field + 19) + self.text(value),
            _ => self.text(field) + self.text(value),
        }
    }

    /// A hash whose fields and values take `fields` bytes.
    pub(crate) fn hash_table(self, len: u64, fields: u64, expiries: &FieldExpiries) -> (Encoding, u64) {
        let ttl_index = match self {
            Valkey90 => expiries.index_bytes(),
            Valkey91 => 8 + expiries.index_bytes(),
            _ => 0,
        };
        (Encoding::Hashtable, self.table(len) + fields + ttl_index)
    }

    /// A member and its node, in [`FRACTION`]s.
    #[inline(always)]
    pub(crate) fn skiplist_member(self, len: u64) -> u64 {
        match self {
            Redis86 => average_node(16 + sds(len)),
            Valkey91 => average_node(17 + sds(len)),
            _ => average_node(24) + FRACTION * self.text(len),
        }
    }

    pub(super) fn skiplist_head(self) -> u64 {
        match self {
            Redis86 => 700,
            Valkey91 => 544,
            _ => 688,
        }
    }

    pub(crate) fn skiplist(self, len: u64, members: u64) -> (Encoding, u64) {
        (Encoding::Skiplist, self.table(len) + self.skiplist_head() + members / FRACTION)
    }
}

pub(super) fn slots(len: u64) -> u64 {
    len.max(4).next_power_of_two()
}

/// Valkey's tables have buckets of seven entries, and chain another to each that overflows.
pub(super) fn bucket_bytes(len: u64) -> u64 {
    chained_bucket_bytes(len, (len * 5).div_ceil(32).next_power_of_two())
}

/// The same for a table with so many buckets of its own.
pub(super) fn chained_bucket_bytes(len: u64, buckets: u64) -> u64 {
    const BUCKET: u64 = 64;
    if len <= 7 {
        return BUCKET;
    }
    // The entries in a bucket follow a Poisson distribution.
    let mean = len as f64 / buckets as f64;
    let mut chance = (-mean).exp();
    let mut chained = 0.0;
    for entries in 1..32u32 {
        chance *= mean / f64::from(entries);
        // A bucket gives up one entry to link to the next.
        chained += chance * f64::from(entries.saturating_sub(2) / 6);
    }
    BUCKET * buckets + ((BUCKET * buckets) as f64 * chained) as u64
}

/// When the fields of one hash expire, in milliseconds from any origin.
#[derive(Default)]
pub(crate) struct FieldExpiries {
    count: u64,
    range: Option<(u64, u64)>,
}

impl FieldExpiries {
    pub fn add(&mut self, time: u64) {
        let (earliest, latest) = self.range.unwrap_or((time, time));
        self.range = Some((earliest.min(time), latest.max(time)));
        self.count += 1;
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }

    /// Valkey keeps a few fields in one vector, and more in a tree of time windows.
    fn index_bytes(&self) -> u64 {
        const WINDOW_MS: u64 = 8192;
        let windows = self.range.map_or(0, |(earliest, latest)| (latest - earliest) / WINDOW_MS + 1);
        match self.count {
            ..2 => 0,
            count @ ..128 => class(8 + 8 * count),
            count => (9 * count + 52 * windows).min(45 * count),
        }
    }
}
