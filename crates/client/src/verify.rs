//! Checks that an announced address leads to the node that was meant.
//!
//! Servers announce addresses as they see them. From behind a tunnel or NAT, the same address may be another server's.

use keyward_core::Endpoint;

use crate::error::code;
use crate::shard::Role;
use crate::{Command, Connection, Dialer, Error, Info, Result, Shard, Value, slot_table};

const MAP_HINT: &str = "behind a tunnel or NAT, give --address-map";

impl Shard {
    /// Fails unless the primary's address leads to the primary. [`Node::open`](crate::Node::open) checks that too;
    /// this is for those who only [`Dialer::dial`].
    pub fn check_primary(&self, dialer: &Dialer) -> Result<()> {
        if self.expected.primary.is_empty() {
            return Ok(());
        }
        let connected = dialer.when_ready(|| self.connect(dialer, &self.primary, Role::Primary));
        connected.map(drop).map_err(|error| self.with_hint(error, Role::Primary))
    }

    /// A connection to a node of this shard that has this role, and the default sections of its INFO.
    pub(crate) fn connect(&self, dialer: &Dialer, endpoint: &Endpoint, role: Role) -> Result<(Connection, Info)> {
        let mut connection = dialer.connect(endpoint)?;
        connection.ask_info(&["default"]);
        let asks_id = self.slots.is_some() && !self.ids(role).is_empty();
        if asks_id {
            connection.send(Command::ClusterMyId, &[]);
        }
        let info = connection.read_info(&["default"])?;
        let own_id = asks_id.then(|| connection.value()).transpose()?;
        if self.is_meant(&mut connection, &info, own_id, role)? {
            return Ok((connection, info));
        }
        let (meant, or_else) = match (role, &self.slots) {
            (Role::Replica, _) => ("a replica of this primary", ""),
            (Role::Primary, Some(_)) => ("this shard's primary", ""),
            (Role::Primary, None) => ("the Sentinel's primary", ", or that has restarted in the last 10 seconds"),
        };
        Err(Error::Refused(format!("{endpoint} leads to a server that is not {meant}{or_else}; {MAP_HINT}")))
    }

    /// Adds the way on to a failure to reach an announced address.
    pub(crate) fn with_hint(&self, error: Error, role: Role) -> Error {
        match error {
            _ if self.ids(role).is_empty() => error,
            Error::Connect(cause) => Error::Connect(format!("{cause}; {MAP_HINT}")),
            Error::Timeout(_) => Error::Connect(format!("{error}; {MAP_HINT}")),
            _ => error,
        }
    }

    fn ids(&self, role: Role) -> &[String] {
        if role == Role::Primary { &self.expected.primary } else { &self.expected.replicas }
    }

    /// `own_id` is the node's reply to CLUSTER MYID, in a Cluster.
    fn is_meant(&self, connection: &mut Connection, info: &Info, own_id: Option<Value>, role: Role) -> Result<bool> {
        let (ids, identity) = (self.ids(role), info.identity());
        if role == Role::Replica && info.get("role").is_some() && !identity.is_replica {
            Ok(false)
        } else if ids.is_empty() {
            Ok(true)
        } else if let Some(own_id) = own_id {
            self.is_meant_in_cluster(connection, &own_id, role)
        } else {
            // A user who may not run INFO can learn no id.
            let shown = Vec::from_iter([identity.run_id, identity.replication_id].into_iter().flatten());
            Ok(shown.is_empty() || shown.iter().any(|id| ids.contains(id)))
        }
    }

    /// Where CLUSTER MYID is not allowed, or a service makes its ids up, the node must know this shard and serve
    /// one of its slots.
    fn is_meant_in_cluster(&self, connection: &mut Connection, own_id: &Value, role: Role) -> Result<bool> {
        if self.ids(role).iter().any(|id| own_id.text() == Some(id)) {
            return Ok(true);
        }
        let listed = match slot_table::listed_shards(connection) {
            Err(Error::Refused(_)) => return Ok(false),
            listed => listed?,
        };
        let Some(listed) = listed.iter().find(|listed| listed.primary.id == self.id) else { return Ok(false) };
        if role == Role::Replica {
            connection.query(Command::ReadOnly, &[])?;
        }
        connection.send(Command::TimeLeft, &[listed.slots.key_within().as_bytes()]);
        Ok(match connection.value()? {
            // NOPERM comes before a redirection, and so shows nothing.
            Value::Error(reply) if code(&reply) == b"NOPERM" => own_id.is_error(),
            Value::Error(reply) => code(&reply) != b"MOVED",
            _ => true,
        })
    }
}
