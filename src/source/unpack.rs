//! Decompresses a dump if it is compressed. That takes longer than all the rest, so it gets a thread to itself.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::Scope;

const CHUNK_BYTES: usize = 256 << 10;
const QUEUED_CHUNKS: usize = 4;

pub fn unpacked<'s>(mut input: impl Read + Send + 's, scope: &'s Scope<'s, '_>) -> io::Result<Box<dyn Read + 's>> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let input = Cursor::new(magic.clone()).chain(input);
    let decoder: Box<dyn Read + Send> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(input)),
        // The second is a skippable frame, which pzstd starts with.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(input)?),
        _ => return Ok(Box::new(input)),
    };
    let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
    scope.spawn(move || send_chunks(decoder, &sender));
    Ok(Box::new(Received { chunks, current: Cursor::default() }))
}

/// Ends with the input, at its first error, or when nobody receives any more.
fn send_chunks(mut input: impl Read, sender: &SyncSender<io::Result<Vec<u8>>>) {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let outcome = input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        // What came before an error is sent too, so that the error is reported at its true offset.
        if sender.send(Ok(chunk)).is_err() || !matches!(outcome, Ok(CHUNK_BYTES)) {
            return outcome.err().into_iter().for_each(|error| _ = sender.send(Err(error)));
        }
    }
}

struct Received {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Received {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Ok(chunk) = self.chunks.recv() else { break };
            self.current = Cursor::new(chunk?);
        }
        self.current.read(buffer)
    }
}
