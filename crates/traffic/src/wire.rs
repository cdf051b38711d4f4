//! Single commands on a bare connection.

use keyward_client::{Error, Result, Value, Wire};

/// INFO as the watch itself sends it. It takes no argument that could mark it, so its spelling keeps it out of the tally.
pub const OWN_INFO: &str = "iNfO";

/// Whether the watch itself sends this command, so that the server's figures for it are partly its own.
pub fn is_own_command(name: &str) -> bool {
    const OWN: [&str; 7] = ["client", "commandlog", "info", "monitor", "ping", "slowlog", "subscribe"];
    name.split('|').next().is_some_and(|name| OWN.contains(&name))
}

/// One round trip.
pub fn ask(wire: &mut Wire, command: &[&str]) -> Result<Value> {
    wire.push(command, &[]);
    wire.value()
}

/// The reply, unless the server refused the command.
pub fn require(command: &str, reply: Value) -> Result<Value> {
    if let Value::Error(reply) = &reply { Err(Error::refusal(command, reply)) } else { Ok(reply) }
}
