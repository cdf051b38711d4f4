//! Records on disk, in a file that no other process can open and that goes when it is closed.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::{Error, Record, Result};

const BLOCK: usize = 64 << 10;

/// A queue for each shard.
pub struct Spool {
    file: File,
    end: u64,
    queues: Vec<Queue>,
}

#[derive(Clone, Default)]
struct Queue {
    /// Offsets and lengths.
    blocks: VecDeque<(u64, usize)>,
    tail: Vec<u8>,
}

impl Spool {
    pub fn new(folder: &Path, shards: usize) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(Error::Spool)?;
        Ok(Self { file, end: 0, queues: vec![Queue::default(); shards] })
    }

    pub fn push(&mut self, shard: usize, record: &Record) -> Result<()> {
        let queue = &mut self.queues[shard];
        record.write_as(&mut queue.tail, true);
        if queue.tail.len() >= BLOCK {
            self.file.seek(SeekFrom::Start(self.end)).map_err(Error::Spool)?;
            self.file.write_all(&queue.tail).map_err(Error::Spool)?;
            queue.blocks.push_back((self.end, queue.tail.len()));
            self.end += queue.tail.len() as u64;
            queue.tail.clear();
        }
        Ok(())
    }

    /// Whether the shard has records left.
    pub fn has_more(&self, shard: usize) -> bool {
        !self.queues[shard].blocks.is_empty() || !self.queues[shard].tail.is_empty()
    }

    /// The shard's next records. None at all when it has no more.
    pub fn pop(&mut self, shard: usize) -> Result<Vec<Record>> {
        let queue = &mut self.queues[shard];
        let bytes = match queue.blocks.pop_front() {
            None => std::mem::take(&mut queue.tail),
            Some((offset, length)) => {
                let mut bytes = vec![0; length];
                self.file.seek(SeekFrom::Start(offset)).map_err(Error::Spool)?;
                self.file.read_exact(&mut bytes).map_err(Error::Spool)?;
                bytes
            }
        };
        Record::read_all(&bytes).ok_or_else(|| Error::Spool(ErrorKind::InvalidData.into()))
    }
}
