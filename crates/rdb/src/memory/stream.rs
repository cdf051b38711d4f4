//! Streams, which keep their nodes and pending entries in radix trees.

use super::MemoryModel::{self, *};
use super::alloc::class;

const ID_LEN: usize = 16;

impl MemoryModel {
    /// Newer servers count the allocations of a stream's trees. Older ones guess from the number of nodes, far too high.
    pub fn measures_trees(self) -> bool {
        matches!(self, Redis84 | Redis86 | Valkey81 | Valkey90 | Valkey91)
    }

    pub(crate) fn stream(self) -> u64 {
        match self {
            Redis6 => 40,
            Redis86 => 160,
            _ => 80,
        }
    }

    pub(crate) fn consumer_group(self, pending: IdTree) -> u64 {
        let (entries, tree) = (pending.ids, self.id_tree(pending));
        match self {
            Redis6 => 32 + 24 * entries + tree,
            // A second tree leads from each pending id back to its groups.
            Redis86 => 120 + 64 * entries + 2 * tree,
            _ => 40 + 24 * entries + tree,
        }
    }

    pub(crate) fn consumer(self, name_len: u64) -> u64 {
        match self {
            Redis6 | Redis70 => name_len + 24,
            Redis86 => name_len + 66,
            _ => name_len + 32,
        }
    }

    /// A producer whose records, kept to spot duplicate messages, have ids of `id_bytes` in all.
    pub(crate) fn idempotent_producer(self, records: u64, id_bytes: u64) -> u64 {
        48 + 38 * records + id_bytes
    }

    pub(crate) fn id_tree(self, mut tree: IdTree) -> u64 {
        tree.finish();
        if self.measures_trees() { 32 + tree.bytes } else { 16 * tree.ids + 244 * tree.nodes }
    }
}

/// The shape of a radix tree, worked out from its ids in ascending order without keeping them.
#[derive(Default)]
pub(crate) struct IdTree {
    previous: u128,
    /// For each depth on the path to the previous id, how many finished children its branch has.
    children: [u64; ID_LEN],
    ids: u64,
    nodes: u64,
    bytes: u64,
}

impl IdTree {
    pub fn add(&mut self, id: [u8; ID_LEN]) {
        let id = u128::from_be_bytes(id);
        if self.ids > 0 {
            let shared = ((id ^ self.previous) | 1).leading_zeros() as usize / 8;
            self.close_from(shared + 1);
            self.children[shared] += 1;
        }
        self.previous = id;
        self.ids += 1;
    }

    pub fn len(&self) -> u64 {
        self.ids
    }

    fn finish(&mut self) {
        if self.ids == 0 { self.count_node(0, 0) } else { self.close_from(0) }
    }

    /// Counts the nodes on the path to the previous id that no later id can change: those from `top` down.
    fn close_from(&mut self, top: usize) {
        self.count_node(0, 1);
        let mut below = ID_LEN;
        for depth in (top..ID_LEN).rev() {
            let children = std::mem::take(&mut self.children[depth]);
            if children > 0 {
                self.count_run(below - depth - 1);
                self.count_node(children + 1, children + 1);
                below = depth;
            }
        }
        self.count_run(below - top);
    }

    /// Bytes without a branch share one node.
    fn count_run(&mut self, len: usize) {
        if len > 0 {
            self.count_node(len as u64, 1);
        }
    }

    fn count_node(&mut self, id_bytes: u64, pointers: u64) {
        self.nodes += 1;
        self.bytes += class((4 + id_bytes).next_multiple_of(8) + 8 * pointers);
    }
}
