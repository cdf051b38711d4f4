//! An open TLS connection.

use std::io::{self, Read, Write};

use rustls::{ClientConnection, StreamOwned};

use crate::socket::Socket;

/// Gives all that was decrypted before it reports a bad record, which rustls does the other way round.
///
/// Redis 8.8 follows a snapshot with a record that can't be decrypted, and that may arrive with the dump's last bytes.
pub(super) struct TlsStream {
    stream: StreamOwned<ClientConnection, Socket>,
    bad_record: Option<io::Error>,
}

impl TlsStream {
    pub fn new(session: ClientConnection, socket: Socket) -> Self {
        Self { stream: StreamOwned::new(session, socket), bad_record: None }
    }
}

impl Read for TlsStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bad_record = match self.bad_record.take().map_or_else(|| self.stream.read(buffer), Err) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => error,
            other => return other,
        };
        let Ok(length @ 1..) = self.stream.conn.reader().read(buffer) else { return Err(bad_record) };
        self.bad_record = Some(bad_record);
        Ok(length)
    }
}

impl Write for TlsStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
