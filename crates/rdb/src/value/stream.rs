//! Streams, with their consumer groups.

use std::io::Read;

use keyward_core::{Encoding, ValueType};

use super::template::send_name;
use super::{Value, Values};
use crate::error::Result;
use crate::memory::IdTree;
use crate::packed::{Elements, Layout};
use crate::piece::{Piece, Role, StreamId};
use crate::sink::{Names, Sink};
use crate::string;

const ID_LEN: u64 = 16;

impl<R: Read, S: Sink> Values<'_, R, S> {
    /// Each `revision` of the layout, from 1 to 5, adds to the one before.
    pub(super) fn stream(&mut self, revision: u8) -> Result<Value> {
        let mut memory = self.model.stream();
        let mut node_ids = IdTree::default();
        let mut node_bytes = 0;
        for _ in 0..self.input.length()? {
            let id = string::read_short(self.input, ID_LEN, self.scratch)?.try_into();
            let id = id.map_err(|_| self.input.damaged("a stream id has the wrong size"))?;
            node_ids.add(id);
            let bytes =
                if self.sink.wants_pieces() { self.node(StreamId::from_bytes(id))? } else { string::skip(self.input)? };
            node_bytes += bytes;
            memory += self.model.blob(bytes);
        }
        memory += self.model.id_tree(node_ids);

        // Nodes keep deleted entries, so only the stored length is right.
        let len = self.input.length()?;
        if len > node_bytes {
            return Err(self.input.damaged("a stream claims more entries than it can hold"));
        }
        let last_id = self.id()?;
        let (mut max_deleted_id, mut entries_added) = (None, None);
        if revision >= 2 {
            let _first_id = self.id()?;
            (max_deleted_id, entries_added) = (Some(self.id()?), Some(self.input.length()?));
        }
        self.sink.send(Piece::StreamState { last_id, entries_added, max_deleted_id });

        for _ in 0..self.input.length()? {
            memory += self.consumer_group(revision)?;
        }
        if revision >= 4 {
            memory += self.idempotency_records()?;
        }
        Ok(Value::new(ValueType::Stream, len, (Encoding::Stream, memory)))
    }

    fn id(&mut self) -> Result<StreamId> {
        Ok(StreamId { ms: self.input.length()?, sequence: self.input.length()? })
    }

    /// Decodes one node, and returns its size.
    ///
    /// A node is a listpack. It opens with the field names of its first entry, which later entries may share, and it
    /// stores each id as the difference from `base`.
    fn node(&mut self, base: StreamId) -> Result<u64> {
        const DELETED: i64 = 1;
        const SHARES_NAMES: i64 = 2;
        let mut entries = Elements::open(self.input, Layout::Listpack, self.scratch)?;
        let (live, deleted, shared_fields) = (entries.count()?, entries.count()?, entries.count()?);
        let mut names = Names::new(true);
        for _ in 0..shared_fields {
            entries.send_next(Role::Field, &mut names)?;
        }
        let _end_of_names = entries.integer()?;

        for _ in 0..live + deleted {
            let flags = entries.integer()?;
            let id = StreamId {
                ms: base.ms.wrapping_add_signed(entries.integer()?),
                sequence: base.sequence.wrapping_add_signed(entries.integer()?),
            };
            let (is_live, shares_names) = (flags & DELETED == 0, flags & SHARES_NAMES != 0);
            let fields = if shares_names { shared_fields } else { entries.count()? };
            if is_live {
                self.sink.send(Piece::StreamEntry { id, fields });
            }
            for field in 0..fields {
                match (is_live, shares_names) {
                    (true, true) => send_name(&names, field, entries.input(), self.sink)?,
                    (true, false) => entries.send_next(Role::Field, self.sink)?,
                    (false, true) => {}
                    (false, false) => _ = entries.expect()?,
                }
                if is_live { entries.send_next(Role::Value, self.sink)? } else { _ = entries.expect()? }
            }
            let _entries_used = entries.integer()?;
        }
        if entries.next()?.is_some() {
            return Err(entries.damaged("a stream node holds more entries than it says"));
        }
        Ok(entries.finish()?.bytes)
    }

    fn consumer_group(&mut self, revision: u8) -> Result<u64> {
        self.text_len(Role::Group)?;
        let last_delivered_id = self.id()?;
        // The server writes -1 when it does not know.
        let entries_read = if revision >= 2 { Some(self.input.length()?).filter(|&n| n != u64::MAX) } else { None };
        self.sink.send(Piece::GroupState { last_delivered_id, entries_read });

        let mut pending = IdTree::default();
        for _ in 0..self.input.length()? {
            let (id, delivered_at_ms, deliveries) = (self.input.array()?, self.input.time()?, self.input.length()?);
            pending.add(id);
            self.sink.send(Piece::Pending { id: StreamId::from_bytes(id), delivered_at_ms, deliveries });
        }
        let mut memory = self.model.consumer_group(pending);

        for _ in 0..self.input.length()? {
            memory += self.consumer(revision)?;
        }
        if revision >= 5 {
            for _ in 0..self.input.length()? {
                self.sink.send(Piece::Released(StreamId::from_bytes(self.input.array()?)));
            }
        }
        Ok(memory)
    }

    fn consumer(&mut self, revision: u8) -> Result<u64> {
        let name_len = self.text_len(Role::Consumer)?;
        let seen_at_ms = self.input.time()?;
        let active_at_ms = if revision >= 3 { Some(self.input.time()?).filter(|&time| time != -1) } else { None };
        self.sink.send(Piece::ConsumerState { seen_at_ms, active_at_ms });
        let mut ids = IdTree::default();
        for _ in 0..self.input.length()? {
            let id = self.input.array()?;
            ids.add(id);
            self.sink.send(Piece::Owned(StreamId::from_bytes(id)));
        }
        Ok(self.model.consumer(name_len) + self.model.id_tree(ids))
    }

    fn idempotency_records(&mut self) -> Result<u64> {
        let mut memory = 0;
        self.sink.send(Piece::IdempotencySettings { seconds: self.input.length()?, max_ids: self.input.length()? });
        for _ in 0..self.input.length()? {
            self.text_len(Role::Producer)?;
            let records = self.input.length()?;
            let mut id_bytes = 0;
            for _ in 0..records {
                id_bytes += self.text_len(Role::MessageId)?;
                let id = self.id()?;
                self.sink.send(Piece::AddedAs(id));
            }
            memory += self.model.idempotent_producer(records, id_bytes);
        }
        self.sink.send(Piece::IdempotencyCounts { added: self.input.length()?, duplicates: self.input.length()? });
        Ok(memory)
    }
}
