//! Notices keys that leave a shard while it is read. Their new shard may have been read already.

use crate::shard::Role;
use crate::{Connection, Dialer, Error, Node, Result, Shard, slot_table};

/// What a shard's primary said when the reading began.
pub struct Resharding {
    shard: Shard,
    migrations: Option<u64>,
}

impl Resharding {
    /// Outside a Cluster it does nothing.
    pub fn watch(dialer: &Dialer, shard: &Shard) -> Result<Self> {
        let migrations = if shard.slots.is_some() { dial_and_look(dialer, shard) } else { Ok(None) };
        let migrations = migrations.map_err(|error| shard.with_hint(error, Role::Primary))?;
        Ok(Self { shard: shard.clone(), migrations })
    }

    /// Fails if keys may have left the shard since the watch began. It opens a connection of its own.
    pub fn check(&self, dialer: &Dialer) -> Result<()> {
        self.compare(|| dial_and_look(dialer, &self.shard))
    }

    /// The same with no new connection, for checks that come often.
    pub fn check_on(&self, primary: &mut Node) -> Result<()> {
        self.compare(|| primary.persist(|node| look(&mut node.connection, &self.shard)))
    }

    fn compare(&self, look: impl FnOnce() -> Result<Option<u64>>) -> Result<()> {
        if self.shard.slots.is_some() && look()? != self.migrations { Err(moving()) } else { Ok(()) }
    }
}

fn dial_and_look(dialer: &Dialer, shard: &Shard) -> Result<Option<u64>> {
    dialer.when_ready(|| look(&mut shard.connect(dialer, &shard.primary, Role::Primary)?.0, shard))
}

/// Fails if the shard's slots have changed. A slot that is half moved shows only in the count of MIGRATE calls.
fn look(connection: &mut Connection, shard: &Shard) -> Result<Option<u64>> {
    let shards = slot_table::listed_shards(connection)?;
    let is_unchanged =
        |now: &slot_table::ListedShard| now.primary.id == shard.id && Some(&now.slots) == shard.slots.as_ref();
    if !shards.iter().any(is_unchanged) {
        return Err(Error::Changed("its slots changed hands, by a resharding or a failover".into()));
    }
    Ok(connection.info(&["commandstats"])?.calls("migrate"))
}

pub(crate) fn moving() -> Error {
    Error::Changed("slots are moving between shards, so keys may have been missed".into())
}
