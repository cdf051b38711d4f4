//! Finds out whether what looks like one server is a proxy that hides the shards of a Cluster.

use keyward_client::Value;

use super::{Instance, staging_name};
use crate::{DbKey, Result};

impl Instance {
    /// Sends commands on two keys that don't exist, in different slots. If the answer is CROSSSLOT, each later command
    /// keeps to one slot, and a rename across slots becomes a move. Call it before planning.
    pub fn detect_hidden_shards(&mut self, will_write: bool) -> Result<()> {
        if self.has_slots {
            return Ok(());
        }
        let [one, other] = [b"a", b"b"].map(|name| staging_name::trial(&DbKey { db: 0, name: name.into() }));
        self.ready_connections([&one].into_iter())?;
        if will_write {
            // A job that needs the script fails when it does. Without it, a proxy still looks at the keys.
            _ = self.load_script();
            self.send_rename(&one, &other)?;
        }
        self.send_script(&one, "deadlines", &[&one.name, &other.name], &[])?;
        while !self.awaited.is_empty() {
            self.has_slots |= matches!(self.any_reply()?, Value::Error(reply) if reply.starts_with(b"CROSSSLOT"));
        }
        // The scan that follows may take longer than a server lets a connection idle.
        self.close_connections();
        Ok(())
    }
}
