//! Reads MONITOR's feed into a tally, as fast as it comes.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use keyward_client::{Error, Result};
use keyward_core::units;

use crate::commands::CommandTable;
use crate::line::Line;
use crate::tally::ShardCounter;
use crate::wire::OWN_INFO;

const BUFFER: usize = 256 << 10;
const MAX_LINE: usize = 64 << 20;
/// A line's time, origin, command and key fit in this many bytes. What is beyond counts as a large value.
const USUAL_LINE: usize = 256;

/// The watch sends commands of its own through the feed: they show how far behind it is, and where it ends.
pub struct LagMarkers {
    pub beat: String,
    pub end: String,
    pub beats_seen: AtomicU64,
    /// The bytes of large values that the reader has met.
    pub value_bytes: AtomicU64,
    /// How many connections the reader has met.
    pub connections: AtomicU64,
}

impl LagMarkers {
    pub fn new(id: u64) -> Self {
        let beat = format!("keyward:watch:{id:016x}");
        let [beats_seen, value_bytes, connections] = [0; 3].map(AtomicU64::new);
        Self { end: format!("{beat}:end"), beat, beats_seen, value_bytes, connections }
    }
}

/// The times of the first and last lines.
#[derive(Default)]
pub struct Span(Option<(u64, u64)>);

impl Span {
    pub fn seconds(&self) -> f64 {
        self.0.map_or(0.0, |(first, last)| last.saturating_sub(first) as f64 / 1e6)
    }
}

/// Up to the end mark. It drops `feed` at once, since the server buffers for as long as that is open.
pub fn follow<'w>(
    mut feed: impl Read,
    marks: &LagMarkers,
    table: &'w CommandTable,
    tally: &mut ShardCounter<'w>,
    span: &mut Span,
) -> Result<()> {
    let (mut buffer, mut words) = (vec![0; BUFFER], Vec::new());
    let mut kept = 0;
    loop {
        let filled = match feed.read(&mut buffer[kept..]).map_err(Error::from) {
            Ok(0) => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            Ok(count) => kept + count,
            // The guard decides whether silence is a fault.
            Err(Error::Timeout(_)) => continue,
            Err(error) => return Err(error),
        };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[kept..filled]).map(|at| kept + at) {
            let text = buffer[start..end].strip_suffix(b"\r");
            let line = text.and_then(|text| Line::parse(text, &mut words)).ok_or(Error::Protocol)?;
            if end - start > USUAL_LINE {
                marks.value_bytes.fetch_add((end - start - USUAL_LINE) as u64, Ordering::Relaxed);
            }
            start = end + 1;
            span.0.get_or_insert((line.micros, 0)).1 = line.micros;
            tally.advance(&line);
            if line.word(1) == marks.end.as_bytes() {
                return Ok(());
            } else if line.word(0) == OWN_INFO.as_bytes() {
                continue;
            } else if line.word(1) != marks.beat.as_bytes() {
                tally.add(&line, table);
            } else if line.has(0, "ping") {
                tally.beat();
                marks.beats_seen.fetch_add(1, Ordering::Relaxed);
            }
        }
        marks.connections.store(tally.connections(), Ordering::Relaxed);
        if start > 0 {
            buffer.copy_within(start..filled, 0);
        }
        kept = filled - start;
        if kept == MAX_LINE {
            return Err(Error::Refused(format!("a command is longer than {}", units::size(MAX_LINE as u64))));
        } else if kept == buffer.len() {
            buffer.resize(kept * 2, 0);
        }
    }
}
