//! What surrounds the records: replication framing, the header, the checksum and whatever follows it.

use std::io::Read;

use crate::error::{Error, ErrorKind, Result};
use crate::format::{Dialect, Format};
use crate::input::Input;

const HEADER_LEN: usize = 9;
const MARK_LEN: usize = 40;
const FIRST_VERSION_WITH_CHECKSUM: u16 = 5;
/// Longer than any line that a server sends before a dump.
const MAX_LINE_LEN: usize = 256;
const FULL_RESYNC: &[u8] = b"+FULLRESYNC";
const NO_HEADER: &str = "it does not start with REDIS or VALKEY and a version";

/// What ends the transfer.
enum Framing {
    EndOfInput,
    Mark([u8; MARK_LEN]),
    EndOffset(u64),
}

pub(crate) struct Container {
    pub format: Format,
    /// Such as `REDIS0012`.
    pub header: String,
    framing: Framing,
}

impl Container {
    /// Reads up to the first record.
    pub fn open(input: &mut Input<impl Read>) -> Result<Self> {
        if input.peek_up_to(1)?.is_empty() {
            return Err(input.error(ErrorKind::Empty));
        }
        let framing = read_framing(input)?;
        // The checksum starts at the header.
        input.take_checksum();

        let header = input.peek_up_to(HEADER_LEN)?.to_vec();
        let (dialect, digits) = match &header[..] {
            [b'R', b'E', b'D', b'I', b'S', digits @ ..] => (Dialect::Redis, digits),
            [b'V', b'A', b'L', b'K', b'E', b'Y', digits @ ..] => (Dialect::Valkey, digits),
            start if b"REDIS".starts_with(start) || b"VALKEY".starts_with(start) => return Err(input.truncated()),
            start => return Err(input.error(identify(start))),
        };
        if !digits.iter().all(u8::is_ascii_digit) {
            return Err(input.error(ErrorKind::NotADump(NO_HEADER)));
        }
        let version = digits.iter().fold(0, |version, digit| version * 10 + u16::from(digit - b'0'));
        let (format, header) = (Format { dialect, version }, String::from_utf8_lossy(&header).into_owned());
        if header.len() == HEADER_LEN && !format.is_possible() {
            return Err(input.error(ErrorKind::UnknownVersion(header)));
        }
        input.take(HEADER_LEN)?;
        Ok(Self { format, header, framing })
    }

    /// Checks all that comes after the end opcode.
    pub fn close(&self, input: &mut Input<impl Read>) -> Result<()> {
        if self.format.version >= FIRST_VERSION_WITH_CHECKSUM {
            let (offset, computed) = (input.offset(), input.take_checksum());
            let stored = u64::from_le_bytes(input.array()?);
            // Zero is what `rdbchecksum no` writes.
            if stored != 0 && stored != computed {
                return Err(Error::new(ErrorKind::Checksum { stored, computed }, offset));
            }
            if stored == 0 && self.format.is_newer() {
                return Err(Error::new(ErrorKind::UncheckedVersion(self.header.clone()), offset));
            }
        }
        match self.framing {
            Framing::Mark(mark) if input.array()? == mark => Ok(()),
            Framing::Mark(_) => Err(input.damaged("the transfer does not end with the mark it announced")),
            Framing::EndOffset(end) if input.offset() == end => Ok(()),
            Framing::EndOffset(_) => Err(input.damaged("the transfer does not have the size it announced")),
            Framing::EndOfInput => expect_end(input),
        }
    }
}

fn expect_end(input: &mut Input<impl Read>) -> Result<()> {
    // `redis-cli --rdb -` cannot take back the closing mark of a diskless transfer.
    let mark = input.peek_up_to(MARK_LEN)?;
    if mark.len() == MARK_LEN && mark.iter().all(u8::is_ascii_hexdigit) {
        input.skip(MARK_LEN as u64)?;
    }
    // Exports and block devices pad a file with zeros.
    while input.peek_up_to(1)? == [0] {
        input.skip(input.buffered().iter().take_while(|&&byte| byte == 0).count() as u64)?;
    }
    let fault = match input.peek_up_to(HEADER_LEN)? {
        [] => return Ok(()),
        rest if is_aof(rest) => ErrorKind::AofTail,
        rest if rest.starts_with(b"REDIS") || rest.starts_with(b"VALKEY") => ErrorKind::TrailingData("a second dump"),
        _ => ErrorKind::TrailingData("other data"),
    };
    Err(input.error(fault))
}

/// A RESP array, or the timestamp comment that may precede one.
fn is_aof(start: &[u8]) -> bool {
    matches!(start, [b'*', b'0'..=b'9', ..] | [b'#', b'T', b'S', b':', ..])
}

fn identify(start: &[u8]) -> ErrorKind {
    const SIGNATURES: [(&[u8], &str); 7] = [
        (b"file ", "it looks like an AOF manifest"),
        (b"VCS", "it looks like Valkey's compressed VCS envelope"),
        (b"\x1f\x8b", "it looks like gzip data"),
        (b"\x28\xb5\x2f\xfd", "it looks like zstd data"),
        (b"\xfd7zXZ", "it looks like xz data"),
        (b"BZh", "it looks like bzip2 data"),
        (b"PK\x03\x04", "it looks like a zip archive"),
    ];
    ErrorKind::NotADump(match SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
        Some((_, description)) => description,
        None if is_aof(start) => "it looks like an AOF of commands",
        None => NO_HEADER,
    })
}

/// Reads what a primary sends between `PSYNC` or `SYNC` and the dump, if that is there.
fn read_framing(input: &mut Input<impl Read>) -> Result<Framing> {
    skip_keep_alives(input)?;
    if input.peek_up_to(FULL_RESYNC.len())? == FULL_RESYNC {
        read_line(input)?;
        skip_keep_alives(input)?;
    }
    if !matches!(input.peek_up_to(2)?, [b'$', b'E' | b'0'..=b'9']) {
        return Ok(Framing::EndOfInput);
    }
    let line = read_line(input)?;
    let framing = match line.strip_prefix(b"$EOF:") {
        Some(mark) => mark.try_into().ok().map(Framing::Mark),
        None => String::from_utf8_lossy(&line[1..])
            .parse()
            .ok()
            .and_then(|size| input.offset().checked_add(size))
            .map(Framing::EndOffset),
    };
    framing.ok_or_else(|| input.error(ErrorKind::NotADump(NO_HEADER)))
}

fn skip_keep_alives(input: &mut Input<impl Read>) -> Result<()> {
    while input.peek_up_to(1)? == b"\n" {
        input.skip(1)?;
    }
    Ok(())
}

fn read_line(input: &mut Input<impl Read>) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    while line.len() < MAX_LINE_LEN {
        line.push(input.byte()?);
        if let Some(text) = line.strip_suffix(b"\r\n") {
            return Ok(text.to_vec());
        }
    }
    Err(input.error(ErrorKind::NotADump(NO_HEADER)))
}
