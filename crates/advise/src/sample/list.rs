//! Measures a list from its first items, by packing them into nodes as a server does.

use keyward_rdb::{Text, allocation};

use super::lzf;

/// The default `list-max-listpack-size`.
const NODE_BYTES: usize = 8 << 10;
/// A listpack's header and end.
const EMPTY_NODE_BYTES: usize = 7;
/// What links a node into its list, and what a compressed node starts with.
const LINK_BYTES: u64 = 40;
const COMPRESSED_HEAD_BYTES: u64 = 8;
/// So many bytes of items tell what the others are like.
const ENOUGH_BYTES: u64 = 96 << 10;

/// What a list takes, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct ListSize {
    /// Its nodes, with their links.
    pub nodes: u64,
    /// The one listpack that it is from Redis 7.2 on, if it is that short.
    pub packed: Option<u64>,
    /// What compressing all nodes but the first and the last would free.
    pub compressible: u64,
}

#[derive(Default)]
pub struct ListMeter {
    /// The items of the node that is being filled, laid out much as in a listpack.
    node: Vec<u8>,
    /// That node's size, which is more than the above if an item came in parts.
    node_bytes: u64,
    items: u64,
    /// Of the nodes that are full.
    full: FullNodes,
}

#[derive(Default)]
struct FullNodes {
    count: u64,
    items: u64,
    bytes: u64,
    compressible: u64,
}

impl ListMeter {
    pub fn add(&mut self, item: &Text<'_>) {
        let bytes = item.listpack_bytes();
        if self.node_bytes > 0 && self.node_bytes + bytes > (NODE_BYTES - EMPTY_NODE_BYTES) as u64 {
            self.close_node();
        }
        let (len, integer) = (item.len as u8, item.integer());
        match integer {
            Some(number) => self.node.extend([0xf0].iter().chain(&number.to_le_bytes()).take(bytes as usize - 1)),
            None if item.len < 64 => self.node.extend([len | 0x80].iter().chain(item.bytes)),
            None => self.node.extend([0xe0, len].iter().chain(item.bytes)),
        }
        if item.len >= 126 {
            self.node.push((item.len >> 7) as u8);
        }
        self.node.push(bytes as u8);
        self.node_bytes = self.node_bytes.saturating_add(bytes);
        self.items += 1;
    }

    fn close_node(&mut self) {
        let ratio = lzf::compressed_len(&self.node) as f64 / self.node.len() as f64;
        let bytes = self.node_bytes + EMPTY_NODE_BYTES as u64;
        let compressed = allocation((bytes as f64 * ratio) as u64 + COMPRESSED_HEAD_BYTES);
        self.full.count += 1;
        self.full.items = self.items;
        self.full.bytes += LINK_BYTES + allocation(bytes);
        self.full.compressible += allocation(bytes).saturating_sub(compressed);
        self.node.clear();
        self.node_bytes = 0;
    }

    pub fn has_enough(&self) -> bool {
        self.full.bytes >= ENOUGH_BYTES
    }

    /// The size of a list of `len` items, of which those that were added are the first.
    pub fn finish(mut self, len: u64) -> ListSize {
        let last = allocation(self.node_bytes + EMPTY_NODE_BYTES as u64);
        let is_whole = self.items >= len;
        if !is_whole && self.full.count == 0 {
            self.close_node();
        }
        let FullNodes { count, items, bytes, compressible } = self.full;
        let (nodes, inner_share) = match is_whole {
            true => (bytes + LINK_BYTES + last, count.saturating_sub(1) as f64 / count.max(1) as f64),
            false => {
                let scale = len as f64 / items as f64;
                ((bytes as f64 * scale) as u64, (scale - 1.5 / count as f64).max(0.0))
            }
        };
        let packed = (is_whole && count == 0 && last <= NODE_BYTES as u64).then_some(last);
        ListSize { nodes, packed, compressible: (compressible as f64 * inner_share) as u64 }
    }
}
