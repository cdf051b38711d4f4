//! Holds the number of names that SCAN listed against the server's own count of its keys.
//!
//! A real server lists every key that is there throughout a scan. A proxy may scan one shard and count them all.

use std::time::Duration;

use keyward_core::units;

use crate::{Command, Database, Error, Node, Result};

const SECTIONS: [&str; 3] = ["keyspace", "stats", "persistence"];
/// So many databases are asked for their DBSIZE, at two round trips each. For the rest, INFO must do.
const MAX_DBSIZES: usize = 16;
/// However busy the server is, writes explain at most one missing key in so many, beyond what chance does.
const CHURN_PARTS: u64 = 5;
/// How often, and how far apart, a busy server is counted again to see whether its count swings.
const RECOUNTS: u32 = 20;
const RECOUNT_PAUSE: Duration = Duration::from_millis(15);

/// The counts before a scan. A proxy's INFO may be that of one shard, so the first database is also asked its DBSIZE.
pub fn before(node: &mut Node, databases: &[Database]) -> Result<Vec<Database>> {
    let mut counted = databases.to_vec();
    // A user may have no right to come back to database 0, so it must not be left yet.
    if let Some(first) = counted.first_mut().filter(|first| first.number == 0 || databases.len() == 1) {
        first.keys = first.keys.max(node.persist(|node| size_of(node, first.number))?);
    }
    Ok(counted)
}

/// Fails if `listed` names are too few for these databases, and neither expiry nor other clients' writes explain it.
pub fn check(node: &mut Node, before: &[Database], listed: u64) -> Result<()> {
    let (keys, with_ttl) = (sum(before, |db| db.keys), sum(before, |db| db.with_ttl));
    if listed >= keys {
        return Ok(());
    }
    // A replica counts its expired keys and does not list them. A primary deletes those that SCAN meets.
    let is_replica = node.info.identity().is_replica;
    let mut counted = keys;
    for _ in 0..RECOUNTS {
        let now = node.current_info(&SECTIONS)?;
        let rise = |field| now.number::<u64>(field)?.checked_sub(node.info.number(field)?);
        let expired = if is_replica { with_ttl } else { rise("expired_keys").unwrap_or(0).min(with_ttl) };
        // A save starts the count of writes afresh.
        let writes = rise("rdb_changes_since_last_save").filter(|_| rise("rdb_last_save_time") == Some(0));
        let changes = writes.map_or(u64::MAX, |writes| writes.saturating_add(rise("evicted_keys").unwrap_or(0)));

        let mut after = Vec::new();
        let in_info = now.databases();
        for (index, &Database { number, .. }) in before.iter().filter(|db| db.keys > 0).enumerate() {
            let known = in_info.iter().find(|db| db.number == number);
            let size = if index < MAX_DBSIZES { node.persist(|node| size_of(node, number)) } else { Ok(0) };
            let size = size.or_else(|error| if matches!(error, Error::Refused(_)) { Ok(0) } else { Err(error) })?;
            let (keys, with_ttl) = known.map_or((0, 0), |db| (db.keys, db.with_ttl));
            after.push(Database { number, keys: keys.max(size), with_ttl });
        }
        counted = counted.min(sum(&after, |db| db.keys));
        let hidden = if is_replica { sum(&after, |db| db.with_ttl) } else { 0 };
        let expected = keys.saturating_sub(expired).min(counted.saturating_sub(hidden));

        let missing = expected.saturating_sub(listed);
        if missing <= changes.min(most_explained_by_writes(expected)) {
            return Ok(());
        } else if missing > changes {
            break;
        }
        node.dialer.interrupt.sleep(RECOUNT_PAUSE)?;
    }
    let hint = match node.shard.slots {
        // Redis counts the keys that it is importing, and does not list them.
        Some(_) => "slots may be moving between shards",
        None => "if this is a proxy, name the servers behind it",
    };
    Err(Error::Changed(format!(
        "SCAN listed {}, but the server counts {}; {hint}",
        units::counted(listed, "key"),
        units::count(counted)
    )))
}

/// A scan meets about as many keys as there are, however fast they are replaced. The square root is for chance.
fn most_explained_by_writes(keys: u64) -> u64 {
    keys / CHURN_PARTS + 4 * keys.isqrt() + 20
}

fn sum(databases: &[Database], figure: fn(&Database) -> u64) -> u64 {
    databases.iter().map(figure).fold(0, u64::saturating_add)
}

/// What DBSIZE says, or 0 if it is not allowed, not worth an eviction, or out of date as on Kvrocks.
fn size_of(node: &mut Node, db: u32) -> Result<u64> {
    if node.headroom.would_evict(Command::DbSize) || node.info.is_kvrocks() {
        return Ok(0);
    }
    node.select(db)?;
    node.connection.send(Command::DbSize, &[]);
    Ok(node.connection.value()?.number().unwrap_or(0))
}
