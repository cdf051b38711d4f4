//! Test Clusters, replicas, Sentinels and TLS.

use std::fs;

use keyward_testkit::{Binary, Cluster, Server, ServerBuilder, Shop, Tls, slot};
use redis::{Client, ClientTlsConfig, TlsCertificates};

fn on_every_binary(test: impl Fn(ServerBuilder) + Sync) {
    std::thread::scope(|scope| {
        for binary in Binary::all() {
            let thread = std::thread::Builder::new().name(binary.to_string());
            thread.spawn_scoped(scope, || test(Server::builder().binary(binary))).unwrap();
        }
    });
}

fn size(server: &Server) -> u64 {
    server.query(&["DBSIZE"])
}

#[test]
fn a_cluster_spreads_a_load_over_its_shards_and_replicas() {
    on_every_binary(|settings| {
        let cluster = settings.password("secret").start_cluster(3, 1);
        let truth = Shop::new(500).load(&cluster);
        assert_eq!(cluster.primaries.iter().map(size).sum::<u64>(), truth.keys);
        for (replica, primary) in cluster.replicas.iter().zip(&cluster.primaries) {
            replica.catch_up_with(primary);
            assert!(size(replica) == size(primary) && size(primary) > 100);
        }
        assert_eq!(cluster.query::<String>(&["GET", "mall:switch:feature-30"]), "on");
        assert_eq!(cluster.save().len(), 3);
    });
}

#[test]
fn slots_are_those_of_the_server() {
    let cluster = Cluster::start(1);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let key: Vec<u8> = (0..rng.usize(..8)).map(|_| rng.choice(*b"{}ab\xff").unwrap()).collect();
        let expected: u16 = cluster.primaries[0].query(&[&b"CLUSTER"[..], b"KEYSLOT", &key]);
        assert_eq!(slot(&key), expected, "{}", key.escape_ascii());
    }
}

#[test]
fn a_sentinel_fails_over_to_a_replica_with_the_data() {
    on_every_binary(|settings| {
        let sentinel = settings.password("secret").start_sentinel(1);
        let truth = Shop::new(100).load(&sentinel);
        sentinel.nodes[1].catch_up_with(&sentinel.nodes[0]);
        sentinel.fail_over();
        assert_eq!(sentinel.primary().port(), sentinel.nodes[1].port());
        assert!(sentinel.primary().is_primary());
        assert_eq!(size(sentinel.primary()), truth.keys);
    });
}

#[test]
fn tls_admits_only_the_holder_of_the_client_certificate() {
    let tls = Tls::generate();
    let read = |path| fs::read(path).unwrap();
    on_every_binary(|settings| {
        let server = settings.tls(&tls).start();
        let ping = |client_tls| {
            let certificates = TlsCertificates { client_tls, root_cert: Some(read(tls.ca_cert())) };
            let mut connection = Client::build_with_tls(server.url(), certificates)?.get_connection()?;
            redis::cmd("PING").query::<String>(&mut connection)
        };
        let identity = ClientTlsConfig { client_cert: read(tls.client_cert()), client_key: read(tls.client_key()) };
        assert_eq!(ping(Some(identity)).unwrap(), "PONG");
        assert!(ping(None).is_err());
        assert!(!server.start_replica().is_primary());
    });
}
