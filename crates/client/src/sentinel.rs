//! Asks a Sentinel for a primary and its replicas.

use keyward_core::Endpoint;

use crate::shard::Expected;
use crate::{Command, Dialer, Error, Result, Shard, Value};

/// The shard that this Sentinel watches under the name `service`.
pub(crate) fn discover(dialer: &Dialer, sentinel: &Endpoint, service: &str) -> Result<Shard> {
    let mut connection = dialer.connect_to_sentinel(sentinel)?;
    for command in [Command::SentinelPrimary, Command::SentinelPrimaryState, Command::SentinelReplicas] {
        connection.send(command, &[service.as_bytes()]);
    }
    let primary = match connection.value()? {
        Value::Error(reply) if reply.starts_with(b"ERR unknown") => {
            return Err(Error::Refused("this is no Sentinel; use redis://".into()));
        }
        Value::Error(reply) => return Err(Command::SentinelPrimary.refused(&reply)),
        reply => reply.items().first_chunk().and_then(|[host, port]| endpoint(host, port)),
    };
    let primary =
        primary.ok_or_else(|| Error::Refused(format!("the Sentinel watches no primary named `{service}`")))?;
    let (primary_state, replicas) = (connection.value()?, connection.value()?);
    // Late in a failover, the Sentinel names a primary that it still lists among the replicas.
    let mut states = replicas.items().iter().chain([&primary_state]);
    let id = states.find(|state| address_of(state).as_ref() == Some(&primary)).and_then(run_id_of);
    let healthy =
        || replicas.items().iter().filter(|state| state.field("flags").and_then(Value::text) == Some("slave"));
    Ok(Shard {
        primary: dialer.address_map.apply(primary),
        replicas: healthy().filter_map(address_of).map(|replica| dialer.address_map.apply(replica)).collect(),
        slots: None,
        expected: Expected { primary: Vec::from_iter(id.clone()), replicas: healthy().filter_map(run_id_of).collect() },
        id,
    })
}

fn endpoint(host: &Value, port: &Value) -> Option<Endpoint> {
    Some(Endpoint::Tcp { host: host.text()?.into(), port: port.number()? })
}

fn address_of(state: &Value) -> Option<Endpoint> {
    endpoint(state.field("ip")?, state.field("port")?)
}

/// `None` until the Sentinel has heard from the node.
fn run_id_of(state: &Value) -> Option<String> {
    state.field("runid")?.text().filter(|id| !id.is_empty()).map(str::to_owned)
}
