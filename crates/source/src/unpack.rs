//! Decompresses a dump if it is compressed. That takes longer than all the rest, so it gets a thread to itself.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::Scope;

const CHUNK_BYTES: usize = 256 << 10;
const QUEUED_CHUNKS: usize = 4;
/// Valkey's envelope is `VCS`, its version, the codec, a zero and the kind of content. One frame follows.
const ENVELOPE_BYTES: u64 = 7;

#[derive(Clone, Copy)]
enum Codec {
    Gzip,
    Zstd,
    Lz4,
}

/// The dump in `input`, which may be plain, gzip, zstd or in Valkey's compressed envelope.
pub fn unpacked<'s>(mut input: impl Read + Send + 's, scope: &'s Scope<'s, '_>) -> io::Result<Box<dyn Read + 's>> {
    let mut magic = Vec::new();
    input.by_ref().take(ENVELOPE_BYTES).read_to_end(&mut magic)?;
    let start = if magic.starts_with(b"VCS") { Vec::new() } else { magic.clone() };
    let input = Cursor::new(start).chain(input);
    let codec = match magic[..] {
        [b'V', b'C', b'S', ref settings @ ..] => envelope_codec(settings).map_err(io::Error::other)?,
        [0x1f, 0x8b, ..] => Codec::Gzip,
        // The second is a skippable frame, which pzstd starts with.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Codec::Zstd,
        _ => return Ok(Box::new(input)),
    };
    let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
    scope.spawn(move || {
        if let Err(error) = send_frames(BufReader::with_capacity(CHUNK_BYTES, input), codec, &sender) {
            _ = sender.send(Err(error));
        }
    });
    Ok(Box::new(Received { chunks, current: Cursor::default() }))
}

fn envelope_codec(settings: &[u8]) -> Result<Codec, String> {
    let fault = match *settings {
        [1, 1, 0, 1] => return Ok(Codec::Lz4),
        [1, 2, 0, 1] => return Ok(Codec::Zstd),
        [1, 1 | 2, 0, 2] => "holds a replication stream, not a dump".into(),
        [1, codec, 0, 1] => format!("has the unknown codec {codec}"),
        [_, _, _, _] => "is of an unknown version, or damaged".into(),
        _ => "is cut off".into(),
    };
    Err(format!("Valkey's compressed VCS envelope {fault}"))
}

/// Decompresses frame after frame, and passes over the zeros that a file may be padded with.
fn send_frames(mut input: impl BufRead, codec: Codec, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    loop {
        match (input.fill_buf()?, codec) {
            ([], _) => return Ok(()),
            (padding @ [0, ..], _) => {
                let zeros = padding.iter().take_while(|&&byte| byte == 0).count();
                input.consume(zeros);
            }
            (_, Codec::Gzip) => send_chunks(flate2::bufread::GzDecoder::new(&mut input), sender)?,
            (_, Codec::Zstd) => send_chunks(zstd::Decoder::with_buffer(&mut input)?.single_frame(), sender)?,
            (_, Codec::Lz4) => {
                send_chunks(lz4_flex::frame::FrameDecoder::new(&mut input), sender)?;
                // What follows the frame is judged as if it followed a plain dump.
                return send_chunks(input, sender);
            }
        }
    }
}

/// Ends with the frame, at its first error, or when nobody receives any more.
fn send_chunks(mut frame: impl Read, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let outcome = frame.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        // What came before an error is sent too, so that the error is reported at its true offset.
        sender.send(Ok(chunk)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        if outcome? < CHUNK_BYTES {
            return Ok(());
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
