//! Short waits on a socket, on Windows.
//!
//! A socket's own timeouts won't do there: once one has run out, Winsock may have lost data, and the socket must not
//! be used again. So the socket never blocks, and the waiting is done by `poll`.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use keyward_core::INTERRUPT_POLL;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A stream whose reads and writes fail with `WouldBlock` after `INTERRUPT_POLL`, and may then be tried again.
pub struct Polled(TcpStream);

impl Polled {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self(stream))
    }

    fn when_ready(
        &self,
        ready_for: PollFlags,
        mut attempt: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        match attempt(&self.0) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                let timeout = Timespec::try_from(INTERRUPT_POLL).map_err(io::Error::other)?;
                poll(&mut [PollFd::new(&self.0, ready_for)], Some(&timeout))?;
                attempt(&self.0)
            }
            done => done,
        }
    }
}

impl Read for Polled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |mut stream| stream.read(buffer))
    }
}

impl Write for Polled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |mut stream| stream.write(bytes))
    }

    fn write_vectored(&mut self, pieces: &[io::IoSlice<'_>]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |mut stream| stream.write_vectored(pieces))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
