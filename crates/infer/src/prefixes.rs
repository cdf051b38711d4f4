//! The envs' prefixes. Like declared patterns, inferred ones leave them out.

use std::cmp::Reverse;
use std::ops::Range;

use keyward_core::KeyBuffer;
use keyward_schema::Schema;

/// Longest first.
#[derive(Clone)]
pub struct Prefixes(Vec<Vec<u8>>);

impl Prefixes {
    pub fn of(schema: &Schema) -> Self {
        let prefixes = schema.envs.iter().map(|env| env.prefix.clone().into_bytes());
        let mut prefixes: Vec<_> = prefixes.filter(|prefix| !prefix.is_empty()).collect();
        prefixes.sort_by_key(|prefix| Reverse(prefix.len()));
        Self(prefixes)
    }

    #[inline]
    pub fn strip<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        self.0.iter().find_map(|prefix| name.strip_prefix(&prefix[..])).unwrap_or(name)
    }

    /// The same for a key of a batch, as a span of the batch's names.
    #[inline(always)]
    pub fn strip_span(&self, batch: &KeyBuffer, index: usize) -> Range<usize> {
        let span = batch.name_span(index);
        if self.0.is_empty() { span } else { span.end - self.strip(batch.key(index).name).len()..span.end }
    }
}
