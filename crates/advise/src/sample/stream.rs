//! Measures a stream: how much of it each consumer group is done with, and what the groups themselves take.

use keyward_rdb::{PendingSize, Piece, Role, StreamId, Text, allocation, listpack_entry};

/// The defaults of `stream-node-max-bytes` and `stream-node-max-entries`.
const NODE_BYTES: u64 = 4096;
const NODE_ENTRIES: u64 = 100;
/// A listpack's header and end, and the counters that open a node.
const EMPTY_NODE_BYTES: u64 = 15;
/// A node's place in the stream's tree.
const TREE_BYTES: u64 = 45;
/// A consumer, with its name and its empty tree.
const CONSUMER_BYTES: u64 = 100;
const MAX_MARKS: usize = 2048;
/// Further groups are counted as one that is alive.
const MAX_GROUPS: usize = 64;
const MAX_GROUP_NAME_LEN: usize = 100;

/// What a stream takes, in bytes.
#[derive(Clone, Debug, Default)]
pub struct StreamSize {
    /// All its entries.
    pub entries: u64,
    /// Its consumer groups.
    pub groups: Vec<GroupSize>,
}

/// One consumer group.
#[derive(Clone, Debug, Default)]
pub struct GroupSize {
    /// The start of its name.
    pub name: Vec<u8>,
    /// Its oldest pending entry, or else the last that it was given. It needs nothing before that.
    pub needs_from: StreamId,
    /// The bytes of the whole nodes before that entry.
    pub done_bytes: u64,
    /// How many entries it has not acknowledged.
    pub pending: u64,
    /// What those and its consumers take.
    pub bytes: u64,
    /// Whether entries were added after the last that it was given.
    pub is_behind: bool,
    /// When any of its consumers last tried to read, in Unix milliseconds. `None` if it has no consumer.
    pub seen_at_ms: Option<i64>,
}

/// Packs the entries into nodes as a server does, and notes how many bytes lie before some of the ids.
#[derive(Default)]
pub struct StreamMeter {
    node: Node,
    entry: Option<Entry>,
    /// The bytes of the closed nodes.
    bytes: u64,
    entries: u64,
    /// Each is an id, and the bytes before it. They are `mark_step` bytes or more apart.
    marks: Vec<(StreamId, u64)>,
    mark_step: u64,
    last_id: StreamId,
    groups: Vec<GroupSize>,
    pending: PendingSize,
}

#[derive(Default)]
struct Node {
    first_id: StreamId,
    /// The bytes of the first entry's field names. Entries with the same names don't repeat them.
    names: u64,
    entries: u64,
    bytes: u64,
}

/// The packed bytes of an entry's names and values, and the length of both as text.
#[derive(Default)]
struct Entry {
    id: StreamId,
    names: u64,
    values: u64,
    text: u64,
}

impl StreamMeter {
    pub fn add(&mut self, piece: &Piece<'_>) {
        match *piece {
            Piece::StreamEntry { id, .. } => {
                self.close_entry();
                self.entry = Some(Entry { id, ..Entry::default() });
            }
            Piece::Text(text) if text.is_first() => self.add_text(&text),
            Piece::StreamState { last_id, .. } => self.last_id = last_id,
            _ => self.add_to_group(piece),
        }
    }

    fn add_text(&mut self, text: &Text<'_>) {
        match (text.role, &mut self.entry) {
            (Role::Field | Role::Value, Some(entry)) => {
                *(if text.role == Role::Field { &mut entry.names } else { &mut entry.values }) += text.listpack_bytes();
                entry.text += text.len;
            }
            (Role::Group, _) => {
                self.close_group();
                let name = text.bytes[..text.bytes.len().min(MAX_GROUP_NAME_LEN)].into();
                self.groups.push(GroupSize { name, ..GroupSize::default() });
            }
            _ => {}
        }
    }

    fn add_to_group(&mut self, piece: &Piece<'_>) {
        let Some(group) = self.groups.last_mut() else { return };
        match *piece {
            Piece::GroupState { last_delivered_id, .. } => {
                (group.needs_from, group.is_behind) = (last_delivered_id, last_delivered_id < self.last_id);
            }
            Piece::Pending { id, .. } => {
                group.needs_from = group.needs_from.min(id);
                group.pending += 1;
                self.pending.add(id);
            }
            Piece::ConsumerState { seen_at_ms, .. } => {
                group.seen_at_ms = group.seen_at_ms.max(Some(seen_at_ms));
                group.bytes += CONSUMER_BYTES;
            }
            _ => {}
        }
    }

    /// Says how many pending entries the latest group has, if only the first were added.
    pub fn set_pending(&mut self, pending: u64) {
        self.groups.last_mut().into_iter().for_each(|group| group.pending = pending);
    }

    fn close_group(&mut self) {
        let Some(group) = self.groups.last_mut() else { return };
        group.bytes += std::mem::take(&mut self.pending).footprint(group.pending);
        if self.groups.len() > MAX_GROUPS
            && let Some(extra) = self.groups.pop()
        {
            let rest = &mut self.groups[MAX_GROUPS - 1];
            rest.needs_from = rest.needs_from.min(extra.needs_from);
            (rest.pending, rest.bytes, rest.seen_at_ms) =
                (rest.pending + extra.pending, rest.bytes + extra.bytes, None);
        }
    }

    fn close_entry(&mut self) {
        let Some(entry) = self.entry.take() else { return };
        if self.node.entries == 0 || self.node.entries >= NODE_ENTRIES || self.node.bytes + entry.text >= NODE_BYTES {
            self.close_node();
            self.mark(entry.id);
            self.node =
                Node { first_id: entry.id, names: entry.names, entries: 0, bytes: EMPTY_NODE_BYTES + entry.names };
        }
        let first = self.node.first_id;
        let difference = |ours: u64, firsts: u64| listpack_entry(0, Some(ours.wrapping_sub(firsts).cast_signed()));
        let id = difference(entry.id.ms, first.ms) + difference(entry.id.sequence, first.sequence);
        // Each entry also has its flags and its length, and one with names of its own has their count.
        self.node.bytes += 4 + id + entry.values + if entry.names == self.node.names { 0 } else { entry.names + 2 };
        self.node.entries += 1;
        self.entries += 1;
    }

    fn close_node(&mut self) {
        let node = std::mem::take(&mut self.node);
        self.bytes += if node.entries == 0 { 0 } else { allocation(node.bytes) + TREE_BYTES };
    }

    fn mark(&mut self, id: StreamId) {
        if self.marks.last().is_none_or(|&(_, bytes)| self.bytes >= bytes + self.mark_step) {
            self.marks.push((id, self.bytes));
        }
        if self.marks.len() > MAX_MARKS {
            self.marks = self.marks.iter().copied().step_by(2).collect();
            self.mark_step = self.bytes / self.marks.len() as u64;
        }
    }

    /// Counts so many entries, like those so far, that lie before `id` and were not read.
    pub fn pass_over(&mut self, entries: u64, id: StreamId) {
        self.close_entry();
        let open = self.node.entries;
        let each = match self.entries - open {
            0 => self.node.bytes as f64 / open.max(1) as f64,
            closed => self.bytes as f64 / closed as f64,
        };
        self.node = Node::default();
        self.bytes += (each * (entries + open) as f64) as u64;
        self.entries += entries;
        self.mark(id);
    }

    /// The size of a stream of `len` entries. That corrects the count, if some were passed over.
    pub fn finish(mut self, len: u64) -> StreamSize {
        self.close_entry();
        self.close_node();
        self.close_group();
        let scaled = |bytes: u64| (bytes as f64 * len as f64 / self.entries.max(1) as f64) as u64;
        for group in &mut self.groups {
            let marks = &self.marks[..self.marks.partition_point(|&(id, _)| id <= group.needs_from)];
            group.done_bytes = marks.last().map_or(0, |&(_, bytes)| scaled(bytes));
        }
        StreamSize { entries: scaled(self.bytes), groups: self.groups }
    }
}
