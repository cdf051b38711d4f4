//! A dump streamed over replication.

use std::io::{self, Read};

use keyward_core::units;

use crate::{Command, Connection, Error, Info, Node, Result, Token};

/// The newest Valkey release whose dumps can be read. A replica that names none is sent an older format, and the
/// transfer breaks off at the first key which that can't hold.
const VALKEY_VERSION: &[u8] = b"9.1.0";
/// A Sentinel remembers for good each replica that its primary lists, unless the port is out of range.
const NO_PORT: &[u8] = b"65536";

/// The reply to SYNC, framing included, as `keyward_rdb::Reader` takes it.
pub struct Snapshot(Connection);

impl Snapshot {
    /// Makes the server fork. It keeps a replica's slot for us until this is dropped.
    pub fn request(node: Node) -> Result<Self> {
        let mut connection = node.connection;
        // Without these, the server would write its dump file, and buffer every write for us.
        connection.query(Command::WantDiskless, &[])?;
        connection.query(Command::WantDumpOnly, &[])?;
        // Redis does not know this option, and has no need of it.
        connection.send(Command::AnnounceVersion, &[VALKEY_VERSION]);
        connection.send(Command::AnnouncePort, &[NO_PORT]);
        let (_, port) = (connection.value()?, connection.value()?);
        // A Sentinel subscribes to a channel on each server that it watches.
        let may_be_watched = node.shard.slots.is_none() && node.info.number::<u64>("pubsub_channels") != Some(0);
        if port.is_error() && may_be_watched && !node.info.identity().is_replica {
            return Err(Error::Refused(
                "a Sentinel would take this snapshot for a new replica; scan instead, or give --replica".into(),
            ));
        }
        connection.send(Command::Sync, &[]);
        // Bare newlines keep the link alive until the dump starts.
        while connection.wire.peek()? == b'\n' {
            connection.wire.read_exact(&mut [0])?;
        }
        if connection.wire.peek()? == b'-'
            && let Token::Error(reply) = connection.token()?
        {
            return Err(Command::Sync.refused(reply));
        }
        Ok(Self(connection))
    }
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.wire.read(buffer)
    }
}

/// While the fork lives, each page that is written to is copied. Half the data again must fit in the machine, and a
/// quarter under `maxmemory`, which often stands for a container's limit that the server can't see.
pub fn check_headroom(info: &Info) -> Result<()> {
    let refuse = |cause: String| {
        Err(Error::Refused(format!(
            "a snapshot forks the server, and {cause}; scan instead, or give --ignore-headroom"
        )))
    };
    let Some(used) = info.number::<u64>("used_memory") else { return refuse("its memory headroom is unknown".into()) };
    let resident = info.number("used_memory_rss").unwrap_or(used).max(used);
    for (field, taken, spare) in [("maxmemory", used, used / 4), ("total_system_memory", resident, resident / 2)] {
        if let Some(limit) = info.number::<u64>(field).filter(|&limit| limit > 0 && taken.saturating_add(spare) > limit)
        {
            let (taken, limit) = (units::size(taken), units::size(limit));
            return refuse(format!("its memory headroom is too small: {taken} used of {limit} ({field})"));
        }
    }
    Ok(())
}
