//! How much of a server's memory reading may take. It all counts against `maxmemory`, so on a full cache it evicts.
//!
//! A connection costs up to 40 KB, whatever it does. Two things come on top of that, and are kept down here:
//!
//! - From Redis 7.0 on, the first use of each command allocates a latency histogram of 24 KB, which is never freed.
//! - Replies that overflow the connection's buffer, and on Valkey 9 the commands that are parsed ahead.

use crate::{Command, Info};

/// With less room than this, the histograms of all our commands might not fit.
const FULL_BYTES: u64 = 512 << 10;
/// So many bytes of replies fit in the buffer of 16 KiB that every connection has.
const FREE_REPLY_BYTES: usize = 12 << 10;
/// We take one part in so many of the room beyond [`FULL_BYTES`].
const ROOM_PARTS: u64 = 8;
/// What Valkey 9 allocates for a command that waits in a pipeline, beside its key. Measured.
const PARSED_COMMAND_BYTES: usize = 80;

/// What a server had to spare when it was opened.
#[derive(Clone, Default)]
pub(crate) struct Headroom {
    /// The bytes left under `maxmemory`, if there is one.
    room: Option<u64>,
    /// On a full server that evicts, the `latencystats` section of INFO, which names the commands with a histogram.
    pub histograms: Info,
    parses_ahead: bool,
}

impl Headroom {
    pub fn of(info: &Info) -> Self {
        let parses_ahead = info.get("valkey_version").is_some_and(|version| !version.starts_with(['7', '8']));
        Self { room: info.room(), histograms: Info::default(), parses_ahead }
    }

    /// Whether the server is at its `maxmemory`, or nearly.
    pub fn is_full(&self) -> bool {
        self.room.is_some_and(|room| room < FULL_BYTES)
    }

    /// Whether sending this command would allocate a histogram that there is no room for.
    pub fn would_evict(&self, command: Command) -> bool {
        let has_histogram = |command: Command| {
            let name = command.words().iter().take(2).copied().collect::<Vec<_>>().join("|").to_lowercase();
            self.histograms.get(&format!("latency_percentiles_usec_{name}")).is_some()
        };
        // We have run INFO, so it has none only if the server keeps none.
        has_histogram(Command::Info) && !has_histogram(command)
    }

    /// How many bytes the commands in flight and their replies may take on the server.
    pub fn bytes_in_flight(&self) -> usize {
        let spare = |room: u64| usize::try_from(room.saturating_sub(FULL_BYTES) / ROOM_PARTS).unwrap_or(usize::MAX);
        self.room.map_or(usize::MAX, spare).max(FREE_REPLY_BYTES)
    }

    /// What a command about a key with so long a name takes on the server while it waits its turn.
    pub fn waiting_command_bytes(&self, name_bytes: usize) -> usize {
        if self.parses_ahead { PARSED_COMMAND_BYTES + name_bytes } else { 0 }
    }
}
