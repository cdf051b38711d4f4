//! Notices keys that leave a shard while it is read. Their new shard may have been read already.

use crate::{Connection, Dialer, Error, Node, Result, Shard, Topology};

/// What a shard's primary said when the reading began.
pub struct Resharding {
    shard: Shard,
    migrations: Option<u64>,
}

impl Resharding {
    /// Outside a Cluster it does nothing.
    pub fn watch(dialer: &Dialer, shard: &Shard) -> Result<Self> {
        let migrations = if shard.slots.is_some() { dial_and_look(dialer, shard)? } else { None };
        Ok(Self { shard: shard.clone(), migrations })
    }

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
    dialer.when_ready(|| look(&mut dialer.connect(&shard.primary)?, shard))
}

/// Fails if the shard's slots have changed. A slot that is half moved shows only in the count of MIGRATE calls.
fn look(connection: &mut Connection, shard: &Shard) -> Result<Option<u64>> {
    let shards = Topology::of_cluster(connection, &shard.primary, false)?.shards;
    if shards.into_iter().find(|now| now.id == shard.id).and_then(|now| now.slots) != shard.slots {
        return Err(Error::Changed("its slots changed hands, by a resharding or a failover".into()));
    }
    Ok(connection.info(&["commandstats"])?.calls("migrate"))
}

pub(crate) fn moving() -> Error {
    Error::Changed("slots are moving between shards, so keys may have been missed".into())
}
