use crate::{Server, wait_until};

impl Server {
    /// Starts a replica with the same settings, and waits until it holds this server's data.
    pub fn start_replica(&self) -> Server {
        let replica = self.settings.empty().config("replicaof", format!("127.0.0.1 {}", self.port())).start();
        replica.catch_up_with(self);
        // The primary may not have reaped the child that sent the data yet, and would refuse a SAVE.
        wait_until("the transfer is over", || self.info("rdb_bgsave_in_progress").as_deref() != Some("1"));
        replica
    }

    /// Waits until this replica has applied all that `primary` has been sent so far.
    pub fn catch_up_with(&self, primary: &Server) {
        let offset = |server: &Server, field| server.info(field).and_then(|text| text.parse::<u64>().ok());
        wait_until("the replica is linked", || self.info("master_link_status").as_deref() == Some("up"));
        let wanted = offset(primary, "master_repl_offset");
        wait_until("the replica has caught up", || offset(self, "slave_repl_offset") >= wanted);
    }

    /// Whether it is a primary now.
    pub fn is_primary(&self) -> bool {
        self.info("role").as_deref() == Some("master")
    }
}
