//! RESP2 over a stream. A scan reads millions of tiny replies, so they are borrowed from one buffer.

use std::io::{self, Read};
use std::ops::Range;

use crate::socket::Stream;
use crate::{Error, Result};

const BUFFER: usize = 64 << 10;
const MAX_LINE: usize = 64 << 10;
const MAX_DEPTH: usize = 16;

/// One piece of a reply. An array's items follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'w> {
    /// A simple or bulk string.
    Text(&'w [u8]),
    /// An error reply, without its leading `-`.
    Error(&'w [u8]),
    /// An integer.
    Int(i64),
    /// A null reply.
    Nil,
    /// The start of an array, whose items are the next so many replies.
    Array(usize),
}

/// A whole reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A simple or bulk string.
    Text(Vec<u8>),
    /// An error reply, without its leading `-`.
    Error(Vec<u8>),
    /// An integer.
    Int(i64),
    /// A null reply.
    Nil,
    /// An array, with its items.
    Array(Vec<Value>),
}

impl Value {
    /// Its text, if it is a string in UTF-8.
    pub fn text(&self) -> Option<&str> {
        let Self::Text(bytes) = self else { return None };
        str::from_utf8(bytes).ok()
    }

    /// An integer, or text that spells one.
    pub fn number<N: TryFrom<i64>>(&self) -> Option<N> {
        let number = if let Self::Int(number) = self { *number } else { self.text()?.parse().ok()? };
        number.try_into().ok()
    }

    /// Empty for all but an array.
    pub fn items(&self) -> &[Value] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// In an array of alternating names and values.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.items().chunks_exact(2).find(|pair| pair[0].text() == Some(name)).map(|pair| &pair[1])
    }

    /// Whether it is an error reply.
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }
}

/// A connection that is logged in, and knows no command. After an error it is out of step, and must be dropped.
pub struct Wire {
    stream: Box<dyn Stream>,
    requests: Vec<u8>,
    replies: Vec<u8>,
    unread: Range<usize>,
    /// A write that failed may have left half a command, after which a key's bytes could be taken for one.
    broken: Option<Error>,
}

impl Wire {
    pub(crate) fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, requests: Vec::new(), replies: vec![0; BUFFER], unread: 0..0, broken: None }
    }

    /// Queues one command, given in two parts for the caller's convenience.
    #[inline]
    pub fn push(&mut self, name: &[&str], arguments: &[&[u8]]) {
        self.push_header(b'*', name.len() + arguments.len());
        for word in name.iter().map(|word| word.as_bytes()).chain(arguments.iter().copied()) {
            self.push_header(b'$', word.len());
            self.requests.extend_from_slice(word);
            self.requests.extend_from_slice(b"\r\n");
        }
    }

    #[inline]
    fn push_header(&mut self, kind: u8, size: usize) {
        let digit = |number: usize| b'0' + (number % 10) as u8;
        match size {
            0..10 => self.requests.extend_from_slice(&[kind, digit(size), b'\r', b'\n']),
            10..100 => self.requests.extend_from_slice(&[kind, digit(size / 10), digit(size), b'\r', b'\n']),
            _ => {
                self.requests.push(kind);
                self.requests.extend_from_slice(itoa::Buffer::new().format(size).as_bytes());
                self.requests.extend_from_slice(b"\r\n");
            }
        }
    }

    /// Sends what is queued. Waiting for a reply does so too.
    pub fn flush(&mut self) -> Result<()> {
        if !self.requests.is_empty() && self.broken.is_none() {
            self.broken =
                self.stream.write_all(&self.requests).and_then(|()| self.stream.flush()).err().map(Error::from);
            self.requests.clear();
        }
        self.broken.clone().map_or(Ok(()), Err)
    }

    /// A reply about the server's state, such as LOADING, is an `Err`.
    #[inline]
    pub fn token(&mut self) -> Result<Token<'_>> {
        let kind = self.peek()?;
        if !matches!(kind, b'+' | b'-' | b':' | b'$' | b'*') {
            return Err(Error::Protocol);
        }
        let line = self.line()?;
        let number = || parse_int(&self.replies[line.clone()]).ok_or(Error::Protocol);
        Ok(match kind {
            b'+' => Token::Text(&self.replies[line]),
            b'-' => Error::of_state(&self.replies[line.clone()]).map_or(Ok(Token::Error(&self.replies[line])), Err)?,
            b':' => Token::Int(number()?),
            b'*' => usize::try_from(number()?).map_or(Token::Nil, Token::Array),
            _ => match usize::try_from(number()?) {
                Ok(length) => Token::Text(self.bulk(length)?),
                Err(_) => Token::Nil,
            },
        })
    }

    /// Reads one whole reply into memory of its own.
    pub fn value(&mut self) -> Result<Value> {
        self.value_at(0)
    }

    fn value_at(&mut self, depth: usize) -> Result<Value> {
        Ok(match self.token()? {
            Token::Text(text) => Value::Text(text.into()),
            Token::Error(text) => Value::Error(text.into()),
            Token::Int(number) => Value::Int(number),
            Token::Nil => Value::Nil,
            Token::Array(_) if depth == MAX_DEPTH => return Err(Error::Protocol),
            Token::Array(length) => Value::Array((0..length).map(|_| self.value_at(depth + 1)).collect::<Result<_>>()?),
        })
    }

    #[inline]
    pub(crate) fn peek(&mut self) -> Result<u8> {
        if self.unread.is_empty() {
            self.fill()?;
        }
        Ok(self.replies[self.unread.start])
    }

    /// Where the next line is, without its first byte and its ending.
    #[inline]
    fn line(&mut self) -> Result<Range<usize>> {
        loop {
            let start = self.unread.start;
            match memchr::memchr(b'\n', &self.replies[self.unread.clone()]) {
                Some(length @ 2..) => {
                    self.unread.start += length + 1;
                    return Ok(start + 1..start + length - 1);
                }
                None if self.unread.len() < MAX_LINE => self.fill()?,
                _ => return Err(Error::Protocol),
            }
        }
    }

    #[inline]
    fn bulk(&mut self, length: usize) -> Result<&[u8]> {
        while self.unread.len() < length.saturating_add(2) {
            self.fill()?;
        }
        let start = self.unread.start;
        self.unread.start += length + 2;
        Ok(&self.replies[start..start + length])
    }

    /// The buffer grows with what has arrived, never with what was announced.
    #[cold]
    fn fill(&mut self) -> Result<()> {
        self.flush()?;
        if self.unread.start > 0 {
            self.replies.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        } else if self.unread.end == self.replies.len() {
            self.replies.resize(self.replies.len() * 2, 0);
        }
        match self.stream.read(&mut self.replies[self.unread.end..])? {
            0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            count => self.unread.end += count,
        }
        Ok(())
    }
}

/// The bytes as they come, for what is not RESP.
impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            return self.stream.read(buffer);
        }
        (&self.replies[self.unread.clone()]).read(buffer).inspect(|count| self.unread.start += count)
    }
}

#[inline]
fn parse_int(digits: &[u8]) -> Option<i64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives its bytes in pieces of random size.
    struct Trickle(io::Cursor<Vec<u8>>, fastrand::Rng);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let size = self.1.usize(1..5000).min(buffer.len());
            self.0.read(&mut buffer[..size])
        }
    }

    impl io::Write for Trickle {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.get_mut().write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn wire(bytes: &[u8], seed: u64) -> Wire {
        Wire::new(Box::new(Trickle(io::Cursor::new(bytes.into()), fastrand::Rng::with_seed(seed))))
    }

    #[test]
    fn what_is_written_reads_back_however_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut wire = wire(b"", 2);
        for length in (0..300).chain([BUFFER - 1, BUFFER, 3 * BUFFER]) {
            let word: Vec<u8> = (0..length).map(|_| *random.choice(b"\r\n$a\0").unwrap()).collect();
            wire.push(&["ECHO"], &[&word]);
            assert_eq!(wire.value().unwrap(), Value::Array(vec![Value::Text(b"ECHO".into()), Value::Text(word)]));
        }
    }

    #[test]
    fn noise_ends_in_an_error() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = ["*", "$", ":", "+", "-", "1", "9223372036854775807", "\r\n", "\r\n", "\n", "*1\r\n"];
        for seed in 0..2000 {
            let noise: String = (0..40).map(|_| *random.choice(&pieces).unwrap()).collect();
            let mut wire = wire(noise.as_bytes(), seed);
            assert!((0..41).any(|_| wire.value().is_err()));
        }
        assert!(matches!(wire(&b"*1\r\n".repeat(100_000), 0).value(), Err(Error::Protocol)));
    }
}
