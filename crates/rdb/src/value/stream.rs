//! Streams, with their consumer groups.

use std::io::Read;

use super::{Value, Values};
use crate::error::Result;
use crate::memory::IdTree;
use crate::{Encoding, ValueType, string};

const ID_LEN: u64 = 16;

impl<R: Read> Values<'_, R> {
    /// Each `revision` of the layout, from 1 to 5, adds to the one before.
    pub(super) fn stream(&mut self, revision: u8) -> Result<Value> {
        let mut memory = self.model.stream();
        let mut node_ids = IdTree::default();
        let mut node_bytes = 0;
        for _ in 0..self.input.length()? {
            let id = string::read_short(self.input, ID_LEN, self.scratch)?.try_into();
            node_ids.add(id.map_err(|_| self.input.damaged("a stream id has the wrong size"))?);
            let bytes = string::skip(self.input)?;
            node_bytes += bytes;
            memory += self.model.blob(bytes);
        }
        memory += self.model.id_tree(node_ids);

        // Nodes keep deleted entries, so only the stored length is right.
        let len = self.input.length()?;
        if len > node_bytes {
            return Err(self.input.damaged("a stream claims more entries than it can hold"));
        }
        // The last id; later also the first id, the highest deleted id and the number ever added.
        self.input.skip_lengths(if revision >= 2 { 7 } else { 2 })?;
        for _ in 0..self.input.length()? {
            memory += self.consumer_group(revision)?;
        }
        if revision >= 4 {
            memory += self.idempotency_records()?;
        }
        Ok(Value::new(ValueType::Stream, len, (Encoding::Stream, memory)))
    }

    fn consumer_group(&mut self, revision: u8) -> Result<u64> {
        string::skip(self.input)?;
        // The last delivered id; later also the number read.
        self.input.skip_lengths(if revision >= 2 { 3 } else { 2 })?;

        let mut pending = IdTree::default();
        for _ in 0..self.input.length()? {
            pending.add(self.input.array()?);
            let _delivered_at = self.input.time()?;
            let _deliveries = self.input.length()?;
        }
        let mut memory = self.model.consumer_group(pending);

        for _ in 0..self.input.length()? {
            let name_len = string::skip(self.input)?;
            // When it was last seen; later also when it was last active.
            self.input.skip(if revision >= 3 { 16 } else { 8 })?;
            let mut ids = IdTree::default();
            for _ in 0..self.input.length()? {
                ids.add(self.input.array()?);
            }
            memory += self.model.consumer(name_len) + self.model.id_tree(ids);
        }
        if revision >= 5 {
            let released = self.input.length()?;
            self.input.skip(released.saturating_mul(ID_LEN))?;
        }
        Ok(memory)
    }

    fn idempotency_records(&mut self) -> Result<u64> {
        let mut memory = 0;
        // The duration and size settings.
        self.input.skip_lengths(2)?;
        for _ in 0..self.input.length()? {
            string::skip(self.input)?;
            let records = self.input.length()?;
            let mut id_bytes = 0;
            for _ in 0..records {
                id_bytes += string::skip(self.input)?;
                self.input.skip_lengths(2)?;
            }
            memory += self.model.idempotent_producer(records, id_bytes);
        }
        // How many ids were added, and how many duplicates seen.
        self.input.skip_lengths(2)?;
        Ok(memory)
    }
}
