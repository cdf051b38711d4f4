use std::collections::HashMap;

use crate::{Server, ServerBuilder, wait_until};

/// A primary and its replicas, watched by one Sentinel.
#[derive(Debug)]
pub struct Sentinel {
    /// The Sentinel process. It has no password, even when the nodes have one.
    pub watcher: Server,
    /// The first primary, then its replicas.
    pub nodes: Vec<Server>,
}

impl Sentinel {
    /// The name under which the primary is watched.
    pub const SERVICE: &str = "mymaster";

    /// A primary and one replica of the default server.
    pub fn start() -> Self {
        Server::builder().start_sentinel(1)
    }

    /// `redis+sentinel://127.0.0.1:PORT/mymaster`
    pub fn url(&self) -> String {
        format!("redis+sentinel://{}/{}", self.watcher.address(), Self::SERVICE)
    }

    /// The node that the Sentinel names as primary now.
    pub fn primary(&self) -> &Server {
        let (_, port): (String, u16) = self.watcher.query(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", Self::SERVICE]);
        self.nodes.iter().find(|node| node.port() == port).expect("the primary is one of the nodes")
    }

    /// Promotes a replica, and returns once the Sentinel names it. As in production, the old primary goes on
    /// taking writes for some seconds.
    pub fn fail_over(&self) {
        let old = self.primary().port();
        wait_until("the Sentinel has promoted a replica", || {
            if self.primary().port() != old {
                return true;
            }
            // Refused while a failover is under way or no replica is fit yet; the next round asks again.
            let _ = self.watcher.try_query::<()>(&["SENTINEL", "FAILOVER", Self::SERVICE]);
            false
        });
    }
}

impl ServerBuilder {
    /// Starts a primary and `replicas` replicas with these settings, and waits until a Sentinel knows them all.
    pub fn start_sentinel(&self, replicas: usize) -> Sentinel {
        let service = Sentinel::SERVICE;
        let mut nodes = vec![self.start()];
        for _ in 0..replicas {
            nodes.push(nodes[0].start_replica());
        }
        let mut settings =
            self.watcher().config("sentinel monitor", format!("{service} 127.0.0.1 {} 1", nodes[0].port()));
        if let Some(password) = &self.password {
            settings = settings.config("sentinel auth-pass", format!("{service} {password:?}"));
        }
        let watcher = settings.start();
        wait_until("the Sentinel knows every replica", || {
            let known: Vec<HashMap<String, String>> = watcher.query(&["SENTINEL", "REPLICAS", service]);
            known.iter().filter(|replica| replica["flags"] == "slave" && replica["master-link-status"] == "ok").count()
                == replicas
        });
        Sentinel { watcher, nodes }
    }
}
