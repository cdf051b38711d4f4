//! Notices keys that leave a shard while it is read. Their new shard may have been read already.

use crate::node::IDENTITY_SECTIONS;
use crate::shard::Role;
use crate::{Command, Connection, Dialer, Error, Info, Node, Result, Shard, Value, slot_table};

/// What a shard's primary said when the reading began.
pub struct Resharding {
    shard: Shard,
    migrations: Option<u64>,
}

impl Resharding {
    /// Watches the shard of this node. Outside a Cluster it does nothing.
    pub fn watch(node: &mut Node) -> Result<Self> {
        let shard = node.shard.clone();
        let migrations = if shard.slots.is_some() { look_from(node, &shard) } else { Ok(None) };
        let migrations = migrations.map_err(|error| shard.with_hint(error, Role::Primary))?;
        Ok(Self { shard, migrations })
    }

    /// Fails if keys may have left the shard since the watch began. It opens a connection of its own.
    pub fn check(&self, dialer: &Dialer) -> Result<()> {
        self.compare(|| dial_and_look(dialer, &self.shard))
    }

    /// The same from a node that is still open.
    pub fn check_on(&self, node: &mut Node) -> Result<()> {
        self.compare(|| look_from(node, &self.shard))
    }

    /// The same and [`Node::check_identity`] for a primary, in one round trip if it has room for both replies.
    pub fn check_with_identity(&self, primary: &mut Node) -> Result<()> {
        if self.shard.slots.is_none() || primary.headroom.is_full() {
            primary.check_identity()?;
            return self.check_on(primary);
        }
        let (table, info) = primary.persist(|node| ask(&mut node.connection, IDENTITY_SECTIONS))?;
        primary.expect_same(&info)?;
        self.compare(|| migrations_if_unchanged(&self.shard, &table, &info))
    }

    fn compare(&self, look: impl FnOnce() -> Result<Option<u64>>) -> Result<()> {
        if self.shard.slots.is_some() && look()? != self.migrations { Err(moving()) } else { Ok(()) }
    }
}

/// It opens no second connection to a primary, which may be full or far away.
fn look_from(node: &mut Node, shard: &Shard) -> Result<Option<u64>> {
    match node.endpoint == shard.primary {
        true => node.persist(|node| look(&mut node.connection, shard)),
        false => dial_and_look(&node.dialer, shard),
    }
}

fn dial_and_look(dialer: &Dialer, shard: &Shard) -> Result<Option<u64>> {
    dialer.when_ready(|| look(&mut shard.connect(dialer, &shard.primary, Role::Primary)?.0, shard))
}

fn look(connection: &mut Connection, shard: &Shard) -> Result<Option<u64>> {
    let (table, info) = ask(connection, &["commandstats"])?;
    migrations_if_unchanged(shard, &table, &info)
}

/// The reply to CLUSTER SLOTS, and these sections of INFO.
fn ask(connection: &mut Connection, sections: &[&str]) -> Result<(Value, Info)> {
    connection.send(Command::ClusterSlots, &[]);
    connection.ask_info(sections);
    Ok((connection.value()?, connection.read_info(sections)?))
}

/// Fails if the shard's slots have changed. A slot that is half moved shows only in the count of MIGRATE calls.
fn migrations_if_unchanged(shard: &Shard, table: &Value, info: &Info) -> Result<Option<u64>> {
    let shards = slot_table::shards_in(table)?;
    let is_unchanged =
        |now: &slot_table::ListedShard| now.primary.id == shard.id && Some(&now.slots) == shard.slots.as_ref();
    if !shards.iter().any(is_unchanged) {
        return Err(Error::Changed("slots changed hands, by a resharding or a failover".into()));
    }
    Ok(info.calls("migrate"))
}

pub(crate) fn moving() -> Error {
    Error::Changed("slots are moving between shards, so keys may have been missed".into())
}
