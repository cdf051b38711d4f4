//! The checksummed frames that a journal is made of.

use std::io::{self, Read};

use crc_fast::{CrcAlgorithm, checksum};

/// The body's length (4 bytes), the kind (1), the body's checksum (8), and the head's own (4).
pub const HEAD: usize = 17;

pub struct Frame {
    pub offset: u64,
    pub kind: u8,
    pub body: Vec<u8>,
}

pub fn crc(bytes: &[u8]) -> u64 {
    checksum(CrcAlgorithm::Crc64Redis, bytes)
}

/// It covers the offset, so that a saved value that is itself a journal can't pass for frames of this one.
fn head_sum(offset: u64, head: &[u8]) -> [u8; 4] {
    (crc(&[&offset.to_le_bytes(), &head[..13]].concat()) as u32).to_le_bytes()
}

/// `frame` is room for a head, followed by the body.
pub fn seal(offset: u64, kind: u8, frame: &mut [u8]) -> io::Result<()> {
    let (head, body) = frame.split_at_mut(HEAD);
    head[..4].copy_from_slice(&u32::try_from(body.len()).map_err(io::Error::other)?.to_le_bytes());
    head[4] = kind;
    head[5..13].copy_from_slice(&crc(body).to_le_bytes());
    let sum = head_sum(offset, head);
    head[13..].copy_from_slice(&sum);
    Ok(())
}

pub struct Frames<R> {
    pub input: R,
    pub offset: u64,
}

impl<R: Read> Frames<R> {
    /// The next frame that is whole. Whatever else comes before it is passed over, which its offset shows.
    pub fn next(&mut self) -> io::Result<Option<Frame>> {
        let mut head = Vec::with_capacity(HEAD);
        loop {
            let missing = HEAD - head.len();
            if !self.read(missing as u64, &mut head)? {
                return Ok(None);
            }
            let offset = self.offset - HEAD as u64;
            if head[13..] != head_sum(offset, &head) {
                head.remove(0);
                continue;
            }
            let mut body = Vec::new();
            if !self.read(u32::from_le_bytes([head[0], head[1], head[2], head[3]]).into(), &mut body)? {
                return Ok(None);
            }
            if head[5..13] == crc(&body).to_le_bytes() {
                return Ok(Some(Frame { offset, kind: head[4], body }));
            }
            head.clear();
        }
    }

    /// Memory grows with what is there, never with what is announced.
    fn read(&mut self, count: u64, into: &mut Vec<u8>) -> io::Result<bool> {
        let read = self.input.by_ref().take(count).read_to_end(into)? as u64;
        self.offset += read;
        Ok(read == count)
    }
}
