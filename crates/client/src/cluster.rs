//! Works out an address for each node of a Cluster.

use std::time::Duration;

use keyward_core::{Endpoint, at_once};

use crate::shard::{Expected, Role};
use crate::slot_table::{ListedNode, ListedShard, shards_in};
use crate::{Command, Connection, Dialer, Result, Shard};

/// How long to wait on an address when there is another to try. Behind a tunnel, a private one may never answer.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(1);

/// The shards of the Cluster that `seed` belongs to. `connection` is one to the seed.
pub(crate) fn discover(dialer: &Dialer, mut connection: Connection, seed: &Endpoint) -> Result<Vec<Shard>> {
    connection.send(Command::ClusterSlots, &[]);
    connection.send(Command::ClusterMyId, &[]);
    let listed = shards_in(&connection.value()?)?;
    let seed_id = own_id(&mut connection, &listed)?;
    // A second connection would count against the seed's `maxmemory` too.
    drop(connection);
    Ok(at_once(&listed, |listed| {
        let ids = |nodes: &[ListedNode]| nodes.iter().filter_map(|node| node.id.clone()).collect();
        let mut shard = Shard {
            primary: seed.clone(),
            replicas: Vec::new(),
            slots: Some(listed.slots.clone()),
            id: listed.primary.id.clone(),
            expected: Expected { primary: ids(std::slice::from_ref(&listed.primary)), replicas: ids(&listed.replicas) },
        };
        let locate = |node: &ListedNode, role| {
            let is_seed = node.id.is_some() && node.id == seed_id;
            node.locate(dialer, seed, is_seed, |endpoint| {
                let hasty = Dialer { timeout: dialer.timeout.min(TRIAL_TIMEOUT), ..dialer.clone() };
                shard.connect(&hasty, endpoint, role).is_ok()
            })
        };
        let replicas = listed.replicas.iter().map(|node| locate(node, Role::Replica)).collect();
        (shard.primary, shard.replicas) = (locate(&listed.primary, Role::Primary), replicas);
        shard
    }))
}

/// The id of the node that answers, from its reply to CLUSTER MYID. Where that is not allowed, a primary is known by the
/// slots that it serves.
fn own_id(connection: &mut Connection, shards: &[ListedShard]) -> Result<Option<String>> {
    if let Some(id) = connection.value()?.text() {
        return Ok(Some(id.into()));
    }
    shards.iter().for_each(|shard| connection.send(Command::TimeLeft, &[shard.slots.key_within().as_bytes()]));
    let mut id = None;
    for shard in shards {
        if !connection.value()?.is_error() {
            id = id.or(shard.primary.id.clone());
        }
    }
    Ok(id)
}

impl ListedNode {
    /// Where to connect to this node. Where there is a choice, `leads_here` says which addresses reach it.
    fn locate(
        &self,
        dialer: &Dialer,
        seed: &Endpoint,
        is_seed: bool,
        leads_here: impl Fn(&Endpoint) -> bool,
    ) -> Endpoint {
        let at = |host: &String| Endpoint::Tcp { host: host.clone(), port: self.port };
        let seed_host = if let Endpoint::Tcp { host, .. } = seed { Some(host) } else { None };
        // Certificates seldom bear IP addresses.
        let preferred = self.hostname.as_ref().filter(|_| dialer.tls.is_some()).or(self.host.as_ref());
        let mut choices: Vec<Endpoint> = match preferred {
            Some(host) => vec![at(host)],
            None => seed_host.into_iter().chain(&self.ip).chain(&self.hostname).map(at).collect(),
        };
        let names = [&self.host, &self.hostname, &self.ip].into_iter().flatten().map(at);
        if let Some(mapped) = names.chain(choices.clone()).find_map(|name| dialer.address_map.get(&name)) {
            choices = vec![mapped];
        }
        // The seed comes last, since it may be a load balancer, which leads to another node the next time.
        if is_seed || choices.is_empty() {
            let mut others = choices.into_iter().take_while(|choice| choice != seed);
            return others.find(leads_here).unwrap_or_else(|| seed.clone());
        }
        choices.dedup();
        let found = choices.iter().find(|choice| choices.len() == 1 || leads_here(choice));
        found.unwrap_or(&choices[choices.len() - 1]).clone()
    }
}
