//! An object as a stream of bytes that outlasts dropped connections.

use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use ureq::BodyReader;

use crate::store::{Object, PAUSES, Store, accepted, header};

/// Gives every byte of one version of an object, or an error. It never ends early.
pub struct Download {
    store: Store,
    object: Object,
    offset: u64,
    body: Option<BodyReader<'static>>,
}

impl Download {
    /// The request is sent on the first read.
    pub fn new(store: &Store, object: &Object) -> Self {
        Self { store: store.clone(), object: object.clone(), offset: 0, body: None }
    }

    /// Asks for the bytes that have not been read, and checks that the answer holds just those.
    fn resume(&self) -> Result<BodyReader<'static>> {
        let Object { location, size, etag } = &self.object;
        ensure!(
            self.offset == 0 || etag.is_some(),
            "the download broke off, and the store gives no ETag to resume it by"
        );
        let range = (self.offset > 0).then(|| format!("bytes={}-", self.offset));
        let reply = accepted(self.store.get(&location.key, range.as_deref())?)?;
        let tag = header(&reply, "etag").map(|tag| tag.trim_matches('"'));
        ensure!(etag.is_none() || tag == etag.as_deref(), "the object was replaced while it was being read");
        let rest = format!("bytes {}-{}/{size}", self.offset, size - 1);
        let is_rest = self.offset == 0 || header(&reply, "content-range") == Some(&rest);
        ensure!(is_rest, "the download broke off, and the store did not resume it");
        let is_as_long = reply.body().content_length().is_none_or(|length| length == size - self.offset);
        ensure!(is_as_long, "the object was replaced while it was being read");
        Ok(reply.into_body().into_reader())
    }

    fn read_some(&mut self, buffer: &mut [u8]) -> Result<usize> {
        for pause in PAUSES {
            let mut body = self.body.take().map_or_else(|| self.resume(), Ok)?;
            if let Ok(count @ 1..) = body.read(buffer) {
                (self.body, self.offset) = (Some(body), self.offset + count as u64);
                return Ok(count);
            }
            self.store.interrupt.sleep(pause)?;
        }
        bail!("the download keeps breaking off, after {} of {} bytes", self.offset, self.object.size)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The buffer is filled whole, since the reader of a dump has to move the bytes of a short read once more.
        let mut filled = 0;
        while filled < buffer.len() && self.offset < self.object.size {
            filled += self.read_some(&mut buffer[filled..]).map_err(io::Error::other)?;
        }
        Ok(filled)
    }
}
