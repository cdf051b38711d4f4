//! One element of a value, and its bytes in a journal. `docs/changes.md` has the format.

use crate::Result;

/// Opens a saved value that is a list of elements. No DUMP starts with this byte.
pub const ELEMENTS_MARK: u8 = 0xff;
/// The length of each [`Kind::Chunk`] but the last. It goes into digests, so it must never change.
pub const STRING_CHUNK: usize = 64 << 10;

/// Is called for each element of a value, in order.
pub type Visit<'v> = &'v mut dyn FnMut(Element<'_>) -> Result<()>;

/// What an element is, and so what its words mean. Numbers are decimal text, and an unknown one is an empty word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// A part of a string.
    Chunk = b'c',
    /// An item of a list.
    Item = b'i',
    /// A member of a set.
    Member = b'm',
    /// A member of a sorted set, and the eight bytes of its score.
    Scored = b'z',
    /// A field of a hash, and its value.
    Field = b'f',
    /// A field or member that came earlier, and its deadline.
    Expiry = b't',
    /// An index of an array, and its item.
    Slot = b'a',
    /// The index that an array's next `ARINSERT` writes to.
    Cursor = b'n',
    /// The id of a stream entry, then its fields and values.
    Entry = b'e',
    /// A stream's last id, its count of entries added, and its highest deleted id.
    StreamState = b's',
    /// A consumer group, its last delivered id, and its count of entries read.
    Group = b'g',
    /// A group, and one of its consumers.
    Consumer = b'u',
    /// A pending entry: its group, consumer, id, count of deliveries, and last delivery. One that was given back with
    /// `XNACK` has neither consumer nor time.
    Pending = b'p',
    /// How many seconds, and how many message ids, a stream remembers of each producer.
    Idempotency = b'd',
    /// A producer, one of its message ids, and the entry that it became.
    Message = b'r',
}

impl Kind {
    fn of(byte: u8) -> Option<Self> {
        use Kind::*;
        [Chunk, Item, Member, Scored, Field, Expiry, Slot, Cursor, Entry, StreamState, Group, Consumer, Pending]
            .into_iter()
            .chain([Idempotency, Message])
            .find(|&kind| kind as u8 == byte)
    }
}

/// An element: the byte of its kind, then each word after its length in four bytes.
#[derive(Clone, Copy)]
pub struct Element<'e> {
    /// What it is.
    pub kind: Kind,
    bytes: &'e [u8],
}

impl<'e> Element<'e> {
    /// `None` unless the bytes start with a kind.
    pub fn parse(bytes: &'e [u8]) -> Option<Self> {
        Some(Self { kind: Kind::of(*bytes.first()?)?, bytes })
    }

    /// Its words, in order.
    pub fn words(self) -> impl Iterator<Item = &'e [u8]> {
        let mut rest = &self.bytes[1..];
        std::iter::from_fn(move || take_counted(&mut rest))
    }

    /// One of its words. A missing one is empty.
    pub fn word(self, index: usize) -> &'e [u8] {
        self.words().nth(index).unwrap_or_default()
    }

    /// The score of a [`Kind::Scored`].
    pub fn score(self) -> f64 {
        f64::from_le_bytes(self.word(1).try_into().unwrap_or_default())
    }

    /// All its bytes.
    pub fn bytes(self) -> &'e [u8] {
        self.bytes
    }

    /// Its bytes up to the end of so many words.
    pub fn start(self, words: usize) -> &'e [u8] {
        &self.bytes[..1 + self.words().take(words).map(|word| 4 + word.len()).sum::<usize>()]
    }

    /// Adds it to a list, after its length in four bytes.
    pub fn append_to(self, list: &mut Vec<u8>) {
        list.extend_from_slice(&(self.bytes.len() as u32).to_le_bytes());
        list.extend_from_slice(self.bytes);
    }
}

/// Splits off bytes that follow their length. `None`, with nothing taken, unless they are all there.
pub(super) fn take_counted<'b>(input: &mut &'b [u8]) -> Option<&'b [u8]> {
    let (length, rest) = input.split_first_chunk()?;
    let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *input = rest;
    Some(bytes)
}

/// Puts one element together at a time, and keeps its memory for the next.
#[derive(Default)]
pub struct ElementBuffer {
    kind: Option<Kind>,
    bytes: Vec<u8>,
    /// Where the last word's bytes start.
    last_word: usize,
}

impl ElementBuffer {
    /// Replaces the element by one with these words.
    pub fn set(&mut self, kind: Kind, words: &[&[u8]]) -> Element<'_> {
        self.kind = Some(kind);
        self.bytes.clear();
        self.bytes.push(kind as u8);
        words.iter().for_each(|word| self.push(word));
        Element { kind, bytes: &self.bytes }
    }

    /// Adds a word.
    pub fn push(&mut self, word: &[u8]) {
        self.bytes.extend_from_slice(&(word.len() as u32).to_le_bytes());
        self.last_word = self.bytes.len();
        self.bytes.extend_from_slice(word);
    }

    /// Makes the last word longer.
    pub fn extend(&mut self, more: &[u8]) {
        self.bytes.extend_from_slice(more);
        let length = (self.bytes.len() - self.last_word) as u32;
        self.bytes[self.last_word - 4..self.last_word].copy_from_slice(&length.to_le_bytes());
    }

    /// The element so far, if one has been started.
    pub fn get(&self) -> Option<Element<'_>> {
        Some(Element { kind: self.kind?, bytes: &self.bytes })
    }

    /// The same, after which there is none.
    pub fn take(&mut self) -> Option<Element<'_>> {
        Some(Element { kind: self.kind.take()?, bytes: &self.bytes })
    }
}
