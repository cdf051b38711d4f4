//! Announced addresses that lead nowhere or elsewhere, as they do behind a tunnel or NAT.

use keyward_testkit::{Cluster, Proxy};

use crate::*;

/// Has the node announce this port, and waits until the first node has heard of it.
fn announce(cluster: &Cluster, node: &Server, port: u16) {
    let id: String = node.query(&["CLUSTER", "MYID"]);
    node.run(&["CONFIG", "SET", "cluster-announce-port", &port.to_string()]);
    wait_until("the port is known", || {
        let known: String = cluster.primaries[0].query(&["CLUSTER", "NODES"]);
        known.lines().any(|line| line.starts_with(&id) && line.contains(&format!(":{port}@")))
    });
}

#[test]
fn a_shard_is_known_by_its_id_and_reached_through_the_address_map() {
    let (desk, cluster, stranger) = (Desk::shop(), Cluster::start(2), Server::start());
    fill(&cluster, "a:", 300);
    fill(&stranger, "a:", 7);
    // Both shards announce one address, and it is another server's.
    cluster.nodes().for_each(|node| announce(&cluster, node, stranger.port()));
    let tunnel = Proxy::to(&cluster.primaries[0]);
    let url = tunnel.url();
    let report = desk.audit(&[&url]).incomplete("--address-map");
    assert_eq!(report["totals"]["keys"], cluster.primaries[0].query::<u64>(&["DBSIZE"]));
    desk.run(&["watch", &url, "--duration", "1s"]).assert_failed_with("--address-map");
    desk.run(&["purge", &url, "--match", "a:*", "--apply"]).assert_failed_with("--address-map");

    let map = format!("--address-map={}={}", stranger.address(), cluster.primaries[1].address());
    assert_eq!(desk.audit(&[&url, &map]).complete()["totals"]["keys"], 300);
    // Without the right to ask for ids, a node is known by the slots that it serves.
    cluster.nodes().for_each(|node| node.run(&["ACL", "SETUSER", "default", "-cluster", "+cluster|slots"]));
    desk.audit(&[&url]).incomplete("--address-map");
    assert_eq!(desk.audit(&[&url, &map]).complete()["totals"]["keys"], 300);
    desk.run(&["purge", &url, &map, "--match", "a:*", "--apply"]).ok();
    let sizes = cluster.nodes().chain([&stranger]).map(|node| node.query::<u64>(&["DBSIZE"]));
    assert_eq!(Vec::from_iter(sizes), [0, 0, 7]);
}

#[test]
fn a_replicas_address_must_lead_to_a_replica_of_this_primary() {
    let (desk, primary, stranger) = (Desk::shop(), Server::start(), Server::start());
    let strangers_replica = stranger.start_replica();
    fill(&primary, "a:", 100);
    for wrong in [&stranger, &strangers_replica] {
        let settings = Server::builder().config("replicaof", format!("127.0.0.1 {}", primary.port()));
        let replica = settings.config("replica-announce-port", wrong.port()).start();
        replica.catch_up_with(&primary);
        let listed = format!("port={},state=online", wrong.port());
        wait_until("the replica is listed", || primary.info("slave0").is_some_and(|line| line.contains(&listed)));
        desk.audit(&[&primary.url(), "--replica"]).fails_in_one_line("not a replica of this primary");
        let map = format!("--address-map={}={}", wrong.address(), replica.address());
        assert_eq!(desk.audit(&[&primary.url(), "--replica", &map]).complete()["totals"]["keys"], 100);
    }
}
