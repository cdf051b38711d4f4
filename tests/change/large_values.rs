//! Values whose reading could stall a server, or make it evict.

use super::faults::leave_room;
use super::*;

fn figure(server: &Server, field: &str) -> i64 {
    server.info(field).unwrap().parse().unwrap()
}

fn has_dumped(server: &Server, name: &str) -> bool {
    let log: Vec<Vec<redis::Value>> = server.query(&["SLOWLOG", "GET", "-1"]);
    let mut commands =
        log.into_iter().map(|mut it| redis::from_redis_value::<Vec<Vec<u8>>>(it.swap_remove(3)).unwrap());
    commands.any(|words| words == [b"DUMP", name.as_bytes()])
}

fn logging_server() -> Server {
    Server::builder().config("slowlog-log-slower-than", 0).config("slowlog-max-len", 10_000).start()
}

#[test]
fn a_size_is_exact_where_a_sample_would_be_too_low() {
    let server = logging_server();
    let desk = Desk::new(server.url(), SCHEMA);
    let sizes = [4500; 1100].into_iter().chain([100_000; 60]);
    server.load(|loader| sizes.for_each(|size| loader.send("RPUSH", "item:list", &[vec![b'x'; size]])));
    // Redis 8 keeps count of a list's size, so there a sample can't mislead.
    let sampled: u64 = server.query(&["MEMORY", "USAGE", "item:list", "SAMPLES", "1024"]);
    assert!(sampled < 8 << 20 || server.binary().has_redis(8, 0));
    assert_eq!(desk.run(&["purge", "--match", "*", "-f", "json"]).expect(1).left("too-large"), 1);
    assert_eq!(desk.apply(COMMANDS[0], "j").expect(1).left("too-large"), 1);
    assert!(!has_dumped(&server, "item:list"));
}

#[test]
fn a_large_key_gets_its_ttl_without_being_read() {
    let server = logging_server();
    let desk = Desk::new(server.url(), SCHEMA);
    let members = Vec::from_iter((0..101_000).map(|id| format!("m{id}")));
    server.load(|loader| members.chunks(1000).for_each(|some| loader.send("SADD", "item:set", some)));
    assert!(desk.run(&["fix-ttl"]).expect(0).stdout.contains("Too large to save: 1 key"));
    assert_eq!(desk.apply(&["fix-ttl"], "j").expect(0).changed(), 1);
    assert!(server.query::<i64>(&["TTL", "item:set"]) > 0);
    desk.undo("j").expect(0);
    assert_eq!(server.query::<i64>(&["TTL", "item:set"]), -1);
    assert!(!has_dumped(&server, "item:set"));
}

#[test]
fn large_hashes_are_purged_from_a_nearly_full_server_and_leave_no_garbage() {
    let server = Server::start();
    let (desk, mut random) = (Desk::new(server.url(), SCHEMA), fastrand::Rng::with_seed(4));
    let mut noise = || Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(4000));
    server.load(|loader| (0..1500).for_each(|id| loader.send("HSET", "item:0", &[id.to_string().into(), noise()])));
    (1..5).for_each(|id| server.run(&["COPY", "item:0", &format!("item:{id}")]));
    if server.binary().has_redis(7, 4) || server.binary().has_valkey(9, 0) {
        server.run(&["HSET", "item:1", "a", "expires"]);
        server.run(&["HPEXPIREAT", "item:1", &FAR_MS.to_string(), "FIELDS", "1", "a"]);
    }
    let before = keys(&server);
    // As much as twenty such hashes leave at 92%.
    leave_room(&server, "allkeys-lru", 10 << 20);
    assert_eq!(desk.apply(COMMANDS[0], "j").expect(0).changed(), 5);
    assert_eq!(figure(&server, "evicted_keys"), 0);
    assert!(figure(&server, "used_memory_lua") < 1 << 20);
    assert_eq!(desk.undo("j").expect(0).changed(), 5);
    assert_same(&keys(&server), &before);
    assert_eq!(desk.apply(&["undo", "--again"], "j").expect(0).left("as-before"), 5);
    assert!(server.info("cmdstat_dump").unwrap().starts_with("calls=1,"), "only the rehearsal dumps");
}

#[test]
fn a_value_that_is_written_while_it_is_read_in_pieces_is_saved_again() {
    let server = Server::start();
    server.load(|loader| (0..50).for_each(|_| loader.send("RPUSH", "item:1", &[vec![b'x'; 100_000]])));
    let writer = std::sync::Mutex::new(Some(server.connection()));
    let url = relay::relay(&server, move |words| {
        let mut connection = writer.lock().unwrap().take_if(|_| words[0] == b"LRANGE" && words[2] != b"0")?;
        redis::cmd("LSET").arg("item:1").arg(0).arg("after its page").exec(&mut connection).unwrap();
        None
    });
    let desk = Desk::new(url, SCHEMA);
    assert_eq!(desk.run(&["rename", "--to-db", "1", "-f", "json"]).expect(1).left("too-large"), 1);
    assert_eq!(desk.apply(COMMANDS[0], "j").expect(0).changed(), 1);
    desk.undo("j").expect(0);
    assert_eq!(server.query::<String>(&["LINDEX", "item:1", "0"]), "after its page");
}

#[test]
fn a_large_value_that_is_written_after_it_was_saved_is_saved_again() {
    let server = Server::start();
    let mut random = fastrand::Rng::with_seed(5);
    server.load(|loader| (0..5000).for_each(|_| loader.send("RPUSH", "item:1", &[format!("{:020}", random.u64(..))])));
    let writer = std::sync::Mutex::new(Some(server.connection()));
    let url = relay::relay(&server, move |words| {
        let mut connection = writer.lock().unwrap().take_if(|_| words.iter().any(|word| word == b"delete"))?;
        redis::cmd("LSET").arg("item:1").arg(7).arg("as long as the other").exec(&mut connection).unwrap();
        None
    });
    let desk = Desk::new(url, SCHEMA);
    desk.apply(COMMANDS[0], "j").expect(0);
    desk.undo("j").expect(0);
    assert_eq!(server.query::<String>(&["LINDEX", "item:1", "7"]), "as long as the other");
}

#[test]
fn undo_does_not_read_a_large_key_that_has_taken_the_name() {
    let server = logging_server();
    let desk = Desk::new(server.url(), SCHEMA);
    server.run(&["RPUSH", "item:list", "small"]);
    desk.apply(COMMANDS[0], "j").expect(0);
    server.load(|loader| (0..30).for_each(|_| loader.send("RPUSH", "item:list", &[vec![b'x'; 100_000]])));
    server.run(&["SLOWLOG", "RESET"]);
    assert_eq!(desk.undo("j").expect(1).left("written-since"), 1);
    assert!(!has_dumped(&server, "item:list"));
}
