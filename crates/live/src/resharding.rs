//! Notices keys that leave a shard while it is read. Their new shard may have been read already.

use crate::{Connection, Dialer, Error, Result, Shard, Slots, Topology};

/// What a shard's primary said when the reading began.
pub struct Resharding {
    shard: Shard,
    migrations: Option<u64>,
}

impl Resharding {
    /// Outside a Cluster it does nothing.
    pub fn watch(dialer: &Dialer, shard: &Shard) -> Result<Self> {
        let migrations = if shard.slots.is_some() { look(dialer, shard)? } else { None };
        Ok(Self { shard: shard.clone(), migrations })
    }

    pub fn check(&self, dialer: &Dialer) -> Result<()> {
        if self.shard.slots.is_some() && look(dialer, &self.shard)? != self.migrations {
            return Err(moving());
        }
        Ok(())
    }
}

/// Fails if the shard's slots have changed. A slot that is half moved shows only in the count of MIGRATE calls.
fn look(dialer: &Dialer, shard: &Shard) -> Result<Option<u64>> {
    dialer.when_ready(|| {
        let mut connection = dialer.connect(&shard.primary)?;
        if own_slots(&mut connection, shard)? != shard.slots {
            return Err(Error::Changed("its slots changed hands, by a resharding or a failover".into()));
        }
        Ok(connection.info(&["commandstats"])?.calls("migrate"))
    })
}

fn own_slots(connection: &mut Connection, shard: &Shard) -> Result<Option<Slots>> {
    let shards = Topology::of_cluster(connection, &shard.primary, false)?.shards;
    Ok(shards.into_iter().find(|now| now.id == shard.id).and_then(|now| now.slots))
}

pub(crate) fn moving() -> Error {
    Error::Changed("slots are moving between shards, so keys may have been missed".into())
}
