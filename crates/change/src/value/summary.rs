//! What the elements of a value add up to: a digest, a size, and what a server needs to hold them.

use keyward_core::ValueType;

use super::element::{Element, Kind};
use crate::journal::crc;

/// The lengths of the strings whose listpack entry just fills two, three or four groups of seven bits. Redis 8.8 ends
/// such an entry with one byte fewer than other releases do, and crashes on a RESTORE of theirs.
const DISPUTED_LENGTHS: [usize; 3] = [(1 << 14) - 6, (1 << 21) - 6, (1 << 28) - 6];

/// The sum of a value's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The same for equal values, whatever their encoding or server. Journals hold it, so it must never change.
    pub digest: u64,
    /// How many elements there are.
    pub elements: u64,
    /// Their bytes.
    pub bytes: u64,
    /// What the command for its type's length answers.
    pub length: u64,
    /// Whether an element has one of the [`DISPUTED_LENGTHS`].
    pub has_disputed_length: bool,
    has_member_ttls: bool,
    has_released_entries: bool,
    has_producers: bool,
}

impl Summary {
    /// For a value that has no elements. Only the very same payload has the same digest.
    pub fn of_payload(payload: &[u8]) -> Self {
        // The last ten bytes are the version and a checksum that covers it.
        let body = &payload[..payload.len().saturating_sub(10)];
        Self { digest: crc(body), elements: 1, bytes: body.len() as u64, ..Self::default() }
    }

    /// Takes in the next element.
    pub fn add(&mut self, element: Element<'_>) {
        // Left out is what a server may change by itself, or can't be told: a stream's counters and times, and the sign
        // of a score of zero.
        let content = match element.kind {
            Kind::Idempotency | Kind::Message => &[],
            Kind::StreamState => element.start(1),
            Kind::Scored if element.score() == 0.0 => element.start(1),
            Kind::Group => element.start(2),
            Kind::Pending => element.start(4),
            _ => element.bytes(),
        };
        // A sum does not depend on the order, which matters only in strings and lists.
        let position = if matches!(element.kind, Kind::Chunk | Kind::Item) { self.elements } else { 0 };
        self.digest = self.digest.wrapping_add(mix(crc(content) ^ mix(position)));
        self.has_disputed_length |= element.kind != Kind::Chunk
            && element.bytes().len() >= DISPUTED_LENGTHS[0]
            && element.words().any(|word| DISPUTED_LENGTHS.contains(&word.len()));
        self.elements += 1;
        self.bytes += element.bytes().len() as u64;
        match element.kind {
            Kind::Chunk => self.length += element.word(0).len() as u64,
            Kind::Item | Kind::Member | Kind::Scored | Kind::Field | Kind::Slot | Kind::Entry => self.length += 1,
            Kind::Expiry => self.has_member_ttls = true,
            Kind::Pending => self.has_released_entries |= element.word(4).is_empty(),
            Kind::Idempotency | Kind::Message => self.has_producers = true,
            Kind::Cursor | Kind::StreamState | Kind::Group | Kind::Consumer => {}
        }
    }

    /// The commands that only a server that can hold this value has. `None` if no supported server can.
    pub fn newer_commands(&self, value_type: ValueType) -> Option<impl Iterator<Item = &'static str> + use<>> {
        let needs = [
            (self.has_member_ttls, "HPEXPIREAT"),
            (value_type == ValueType::Array, "ARSET"),
            (self.has_released_entries, "XNACK"),
            (self.has_producers, "XCFGSET"),
        ];
        let commands = needs.into_iter().filter_map(|(is_needed, command)| is_needed.then_some(command));
        (value_type == ValueType::Hash || !self.has_member_ttls).then_some(commands)
    }
}

/// The finaliser of SplitMix64. A CRC is linear, so without it two changes could cancel out. Zero stays zero.
fn mix(mut number: u64) -> u64 {
    number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::ElementBuffer;

    fn digest(kind: Kind, elements: &[Vec<Vec<u8>>]) -> u64 {
        let (mut summary, mut buffer) = (Summary::default(), ElementBuffer::default());
        for words in elements {
            summary.add(buffer.set(kind, &Vec::from_iter(words.iter().map(Vec::as_slice))));
        }
        summary.digest
    }

    #[test]
    fn order_counts_only_in_lists_and_any_change_shows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let pair = |id: usize| vec![id.to_string().into_bytes(), vec![id as u8; random.usize(1..20)]];
            let mut elements = Vec::from_iter((0..12).map(pair));
            let [hash, list] = [Kind::Field, Kind::Item].map(|kind| digest(kind, &elements));
            let (one, other) = (random.usize(..6), random.usize(6..12));
            elements.swap(one, other);
            assert!(digest(Kind::Field, &elements) == hash && digest(Kind::Item, &elements) != list);
            (elements[one][1], elements[other][1]) = (elements[other][1].clone(), elements[one][1].clone());
            assert_ne!(digest(Kind::Field, &elements), hash);
        }
    }
}
