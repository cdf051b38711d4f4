//! A socket on which no wait outlasts the timeout or an interrupt.

#[cfg(windows)]
mod windows;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use keyward_core::{Endpoint, INTERRUPT_POLL, Interrupt};

use crate::{Error, Result};

pub(crate) trait Stream: Read + Write + Send {}
impl<S: Read + Write + Send> Stream for S {}

pub(crate) struct Socket {
    stream: Box<dyn Stream>,
    pub timeout: Duration,
    interrupt: Interrupt,
}

impl Socket {
    pub fn connect(endpoint: &Endpoint, timeout: Duration, interrupt: &Interrupt) -> Result<Self> {
        // Neither a name lookup nor a connect can be interrupted, so another thread waits for them.
        let (sender, opened) = mpsc::channel();
        let endpoint = endpoint.clone();
        std::thread::spawn(move || sender.send(open(&endpoint, timeout)));
        let start = Instant::now();
        loop {
            interrupt.check()?;
            match opened.recv_timeout(INTERRUPT_POLL) {
                Ok(stream) => {
                    let stream = stream.map_err(|error| Error::Connect(error.to_string()))?;
                    return Ok(Self { stream, timeout, interrupt: interrupt.clone() });
                }
                Err(RecvTimeoutError::Timeout) if start.elapsed() < timeout => {}
                Err(_) => return Err(Error::Timeout(timeout)),
            }
        }
    }

    fn patiently(&mut self, mut attempt: impl FnMut(&mut dyn Stream) -> io::Result<usize>) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            self.interrupt.check().map_err(|stop| io::Error::other(Error::from(stop)))?;
            match attempt(&mut *self.stream) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    if start.elapsed() >= self.timeout {
                        return Err(io::Error::other(Error::Timeout(self.timeout)));
                    }
                }
                done => return done,
            }
        }
    }
}

fn open(endpoint: &Endpoint, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    match endpoint {
        #[cfg(windows)]
        Endpoint::Unix(_) => Err(io::Error::other("unix:// is not available on Windows; give a host and port")),
        #[cfg(unix)]
        Endpoint::Unix(path) => {
            let stream = std::os::unix::net::UnixStream::connect(path)?;
            stream.set_read_timeout(Some(INTERRUPT_POLL))?;
            stream.set_write_timeout(Some(INTERRUPT_POLL))?;
            Ok(Box::new(stream))
        }
        Endpoint::Tcp { host, port } => {
            let addresses = (&**host, *port).to_socket_addrs()?.collect::<Vec<_>>();
            let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
            for address in &addresses {
                outcome = outcome.or_else(|_| TcpStream::connect_timeout(address, timeout / addresses.len() as u32));
            }
            let stream = outcome?;
            stream.set_nodelay(true)?;
            #[cfg(windows)]
            let stream = windows::Polled::new(stream)?;
            #[cfg(unix)]
            {
                stream.set_read_timeout(Some(INTERRUPT_POLL))?;
                stream.set_write_timeout(Some(INTERRUPT_POLL))?;
            }
            Ok(Box::new(stream))
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.write(bytes))
    }

    fn write_vectored(&mut self, pieces: &[io::IoSlice<'_>]) -> io::Result<usize> {
        self.patiently(|stream| stream.write_vectored(pieces))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
