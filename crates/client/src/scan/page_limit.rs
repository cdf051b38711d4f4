//! Keeps pages small enough for the memory that the server has to spare.

use super::Probes;
use crate::Node;
use crate::headroom::Headroom;

/// The length of a name until some have been seen. It is long, so that the first page is small.
const FIRST_NAME_BYTES: usize = 512;
/// What RESP puts around a name.
const FRAMING_BYTES: usize = 8;
/// The replies to all the probes of one key.
const PROBE_REPLY_BYTES: usize = 40;
/// The probes that nearly every key gets: its deadline and its memory.
const PROBES_PER_KEY: usize = 2;

/// The most keys that may be in flight, going by the lengths of the names so far.
pub struct PageLimit {
    headroom: Headroom,
    name_bytes: usize,
}

impl PageLimit {
    pub fn new(node: &Node) -> Self {
        Self { headroom: node.headroom.clone(), name_bytes: FIRST_NAME_BYTES }
    }

    /// How many keys may be listed at a time, if each is then asked these `probes`.
    pub fn keys(&self, probes: Probes) -> usize {
        let mut per_key = self.name_bytes + FRAMING_BYTES;
        if probes != Probes::NAMES {
            // A SCAN by type lists the name a second time.
            per_key = 2 * per_key + PROBE_REPLY_BYTES;
            per_key += PROBES_PER_KEY * self.headroom.waiting_command_bytes(self.name_bytes);
        }
        (self.headroom.bytes_in_flight() / per_key).max(1)
    }

    /// Takes in a page of so many `names`, of so many `bytes` in all. The limit falls at once, and rises slowly.
    pub fn learn(&mut self, names: usize, bytes: usize) {
        self.name_bytes = bytes.checked_div(names).unwrap_or(0).max(self.name_bytes / 2);
    }

    /// Takes the first names of a database as typical of it.
    pub fn start_from(&mut self, names: usize, bytes: usize) {
        self.name_bytes = bytes.checked_div(names).unwrap_or(self.name_bytes);
    }
}
