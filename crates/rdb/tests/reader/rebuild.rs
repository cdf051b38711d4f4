//! Payloads and pieces against real servers: a value that is restored from either must equal the original.

use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::ControlFlow;

use fastrand::Rng;
use keyward_core::{Key, ValueType};
use keyward_rdb::{Copied, Piece, Role, StreamId, ValueReader};
use keyward_testkit::{Binary, Server};
use redis::{Connection, Pipeline, Value};

use crate::build::bytes;
use crate::servers::fill;
use crate::transcript::{self, decode_all};

const EXPIRY: u64 = 4_000_000_000_000;

/// Turns pieces into plain commands, as a restore onto a server of another kind would.
struct Rebuilder {
    pipe: Pipeline,
    key: Vec<u8>,
    value_type: ValueType,
    /// The latest string of each role.
    texts: HashMap<Role, Vec<u8>>,
    index: u64,
    cursor: Option<u64>,
    pending: HashMap<StreamId, (i64, u64)>,
}

impl Rebuilder {
    fn new(key: &[u8], value_type: ValueType) -> Self {
        let (texts, pending) = Default::default();
        Self { pipe: redis::pipe(), key: key.to_vec(), value_type, texts, index: 0, cursor: None, pending }
    }

    fn add(&mut self, piece: Piece<'_>) {
        if let Piece::Text(part) = piece {
            let text = self.texts.entry(part.role).or_default();
            text.truncate(part.offset as usize);
            text.extend_from_slice(part.bytes);
        }
        let Self { pipe, key, texts, .. } = self;
        let (key, text) = (&*key, |role| &texts[&role]);
        match piece {
            Piece::Text(part) if part.role == Role::String => pipe.append(key, part.bytes),
            Piece::Text(part) if part.is_last() => match (self.value_type, part.role) {
                (ValueType::List, _) => pipe.rpush(key, text(Role::Item)),
                (ValueType::Set, _) => pipe.sadd(key, text(Role::Member)),
                (ValueType::Hash, Role::Value) => pipe.hset(key, text(Role::Field), text(Role::Value)),
                (ValueType::Array, _) => pipe.cmd("ARSET").arg((key, self.index, text(Role::Item))),
                (ValueType::Stream, Role::Field | Role::Value) => pipe.arg(text(part.role)),
                (_, Role::Consumer) => {
                    pipe.cmd("XGROUP").arg(("CREATECONSUMER", key, text(Role::Group), text(part.role)))
                }
                _ => pipe,
            },
            Piece::Score(score) => pipe.cmd("ZADD").arg((key, format!("{score:e}"), text(Role::Member))),
            Piece::Expiry(time) => pipe.cmd("HPEXPIREAT").arg((key, time, "FIELDS", 1, text(Role::Field))),
            Piece::ArrayIndex(index) => {
                self.index = index;
                pipe
            }
            Piece::ArrayCursor(index) => {
                self.cursor = Some(index);
                pipe
            }
            Piece::StreamEntry { id, .. } => pipe.cmd("XADD").arg((key, id.to_string())),
            Piece::StreamState { last_id, entries_added, max_deleted_id } => {
                // An empty stream exists too.
                pipe.cmd("XGROUP").arg(("CREATE", key, "-", 0, "MKSTREAM")).cmd("XGROUP").arg(("DESTROY", key, "-"));
                pipe.cmd("XSETID").arg((key, last_id.to_string()));
                pipe.arg(entries_added.map(|count| ("ENTRIESADDED", count)));
                pipe.arg(max_deleted_id.map(|id| ("MAXDELETEDID", id.to_string())))
            }
            Piece::GroupState { last_delivered_id, entries_read } => {
                pipe.cmd("XGROUP").arg(("CREATE", key, text(Role::Group), last_delivered_id.to_string()));
                pipe.arg(entries_read.map(|count| ("ENTRIESREAD", count)))
            }
            Piece::Pending { id, delivered_at_ms, deliveries } => {
                self.pending.insert(id, (delivered_at_ms, deliveries));
                pipe
            }
            Piece::Owned(id) => {
                let (time, deliveries) = self.pending[&id];
                pipe.cmd("XCLAIM").arg((key, text(Role::Group), text(Role::Consumer), 0, id.to_string()));
                pipe.arg(("TIME", time, "RETRYCOUNT", deliveries, "FORCE", "JUSTID"))
            }
            _ => pipe,
        };
    }

    fn run(mut self, connection: &mut Connection) {
        if let Some(index) = self.cursor {
            self.pipe.cmd("ARSEEK").arg((&self.key, index + 1));
        }
        self.pipe.exec(connection).unwrap();
    }
}

/// Sums up what the digest leaves out: consumer groups, arrays and the times of field TTLs. It runs on the
/// server, since the client parses long replies slowly. It leaves out what no command can set.
const BESIDES_DIGEST: &str = "
    local key, kind = KEYS[1], ARGV[1]
    local incidental = {['radix-tree-keys'] = 1, ['radix-tree-nodes'] = 1, ['seen-time'] = 1, ['active-time'] = 1}
    local function clean(reply)
        for index, item in ipairs(reply) do
            if type(item) == 'table' then clean(item) elseif incidental[item] then reply[index + 1] = 0 end
        end
        return reply
    end
    local facts = {}
    if kind == 'stream' then
        facts = clean(redis.call('XINFO', 'STREAM', key, 'FULL', 'COUNT', 0))
    elseif kind == 'array' then
        facts = {redis.call('ARNEXT', key), redis.call('ARSCAN', key, 0, redis.call('ARLEN', key))}
    elseif kind == 'hash with TTLs' then
        for index, field in ipairs(redis.call('HKEYS', key)) do
            facts[index] = redis.sha1hex(field) .. redis.call('HPEXPIRETIME', key, 'FIELDS', 1, field)[1]
        end
        table.sort(facts)
    end
    return redis.sha1hex(cmsgpack.pack(facts))";

/// All that a server shows of the value of `key`, which is `like` some entry.
fn state(connection: &mut Connection, key: &[u8], like: &Key<'_>) -> Value {
    let kind = if like.fields_with_ttl { "hash with TTLs" } else { like.value_type.as_str() };
    let mut pipe = redis::pipe();
    // An array's digest takes in each of its millions of unset indexes.
    if like.value_type != ValueType::Array {
        pipe.cmd("DEBUG").arg(("DIGEST-VALUE", key));
    }
    pipe.cmd("EVAL").arg((BESIDES_DIGEST, 1, key, kind)).query(connection).unwrap()
}

/// Values at the edges of each encoding.
fn fill_with_edges(server: &Server) {
    let (binary, mut rng, mut pipe) = (server.binary(), Rng::with_seed(1), redis::pipe());
    let noise = Vec::from_iter((0..150_000).map(|_| rng.u8(..)));
    let limits =
        [4, 7, 8, 12, 13, 15, 16, 23, 24, 31, 32, 62].into_iter().flat_map(|bits| [(1i64 << bits) - 1, 1 << bits]);
    let numbers =
        Vec::from_iter(limits.flat_map(|number| [number, -number - 1]).chain([0, 12, 13, i64::MIN, i64::MAX]));
    let mut short = Vec::from_iter(numbers.iter().map(|number| number.to_string().into_bytes()));
    short.extend([&b""[..], b"007", b"-0", b"1.0", b"\xff\0\r\n", &noise[..63], &noise[..64]].map(<[u8]>::to_vec));
    let mut long =
        Vec::from_iter([126, 127, 254, 4095, 4096, 16_378, 65_536, 150_000].map(|len| noise[..len].to_vec()));
    long.push(noise[..999].repeat(300));

    for (index, text) in short.iter().chain(&long).enumerate() {
        pipe.set(format!("edge:string:{index}"), text);
    }
    for (name, texts) in [("short", short.clone()), ("long", [short, long].concat())] {
        let key = |kind: &str| format!("edge:{kind}:{name}");
        let scores = ["inf", "-inf", "0.1", "1e-300", "-1.7976931348623157e308", "9007199254740993", "3", "-4500"];
        for (index, text) in texts.iter().enumerate() {
            pipe.rpush(key("list"), text).sadd(key("set"), text).hset(key("hash"), text, text);
            let score = scores.get(index).map_or((rng.f64() * 1e6).to_string(), |score| score.to_string());
            pipe.cmd("ZADD").arg((key("zset"), score, text));
            let id = format!("{}-{}", (index as u64 / 2 + 1) << 50, u64::MAX - 1 + index as u64 % 2);
            pipe.cmd("XADD").arg((key("stream"), &id, "same", text)).arg((index % 3 == 1).then_some((text, 1)));
            if index % 5 == 2 {
                pipe.cmd("XDEL").arg((key("stream"), id));
            }
            if binary.has_redis(7, 4) || binary.has_valkey(9, 0) {
                pipe.hset(key("ttls"), text, index);
                if index % 2 == 0 {
                    pipe.cmd("HPEXPIREAT").arg((key("ttls"), EXPIRY + rng.u64(..1 << 35), "FIELDS", 1, text));
                }
            }
            if binary.has_redis(8, 8) {
                let fraction = rng.f64() * 10f64.powi(rng.i32(-9..18));
                let (rounded, whole) = (format!("{fraction:.*}", rng.usize(1..6)), format!("-{index}.0"));
                pipe.cmd("ARINSERT").arg((key("array"), text, fraction.to_string(), rounded, whole));
            }
        }
        for (group, consumer, count) in [("g", "ann", 3), ("g", "bob", 2), ("7", "", 4)] {
            if consumer != "bob" {
                pipe.cmd("XGROUP").arg(("CREATE", key("stream"), group, 0));
            }
            pipe.cmd("XREADGROUP").arg(("GROUP", group, consumer, "COUNT", count, "STREAMS", key("stream"), ">"));
        }
        pipe.cmd("XREADGROUP").arg(("GROUP", "g", "ann", "COUNT", 1, "STREAMS", key("stream"), 0));
        pipe.cmd("XGROUP").arg(("CREATECONSUMER", key("stream"), "g", "idle"));
    }
    for bits in [15, 31, 63] {
        pipe.sadd(
            format!("edge:intset:{bits}"),
            Vec::from_iter(numbers.iter().filter(|&number| matches!(number >> bits, 0 | -1))),
        );
    }
    if binary.has_redis(8, 8) {
        let floats = ["-0.0", "1152921504606846976.0", "5380944028449677000.0", "24173451938821898000000.0"];
        pipe.cmd("ARSET").arg(("edge:array:whole", 0, &floats));
    }
    pipe.cmd("XGROUP").arg(("CREATE", "edge:stream:empty", "g", "$", "MKSTREAM"));
    pipe.exec(&mut server.connection()).unwrap();
}

fn restore_both_ways(server: Server) {
    fill(&server);
    fill_with_edges(&server);
    let dump = fs::read(server.save()).unwrap();
    let connection = &mut server.connection();
    let [mut copier, mut decoder] = [(); 2].map(|()| ValueReader::new(&dump[..]).unwrap());
    let (mut keys, originals) = (0, server.query::<usize>(&["DBSIZE"]));
    while let Some(record) = copier.next_record().unwrap() {
        let Copied::Whole(entry, payload) = record.copy(usize::MAX).unwrap() else { panic!("there is no limit") };
        let context = format!("{} on {}", entry.name.escape_ascii(), server.binary());
        let original = state(connection, entry.name, &entry);
        let [restored, from_dump, from_reply] = ["restored", "dump", "reply"].map(|way| bytes![way, entry.name]);

        redis::cmd("RESTORE").arg((&restored, 0, payload.as_bytes())).exec(connection).expect(&context);

        let mut rebuilders = [&from_dump, &from_reply].map(|key| Rebuilder::new(key, entry.value_type));
        let mut add = |way: usize, piece: Piece<'_>| {
            rebuilders[way].add(piece);
            ControlFlow::Continue(())
        };
        let Copied::NeedsDecoding(record) = decoder.next_record().unwrap().unwrap().copy(0).unwrap() else {
            panic!("nothing is so short");
        };
        assert_eq!(record.decode(|piece| add(0, piece)).expect(&context), entry);
        let reply: Vec<u8> = redis::cmd("DUMP").arg(entry.name).query(connection).unwrap();
        let reply = keyward_rdb::Payload::new(&reply).unwrap();
        assert_eq!(reply.decode(|piece| add(1, piece)).expect(&context), entry.value_type);
        assert_eq!((reply.as_bytes()[0], reply.version()), (payload.as_bytes()[0], payload.version()), "{context}");
        rebuilders.into_iter().for_each(|rebuilder| rebuilder.run(connection));

        for copy in [restored, from_dump, from_reply] {
            // The digest covers whether the key has a TTL.
            if let Some(time) = entry.expire_at_ms {
                redis::cmd("PEXPIREAT").arg((&copy, time)).exec(connection).unwrap();
            }
            assert!(state(connection, &copy, &entry) == original, "{}: {context}", copy.escape_ascii());
        }
        keys += 1;
    }
    assert_eq!(keys, originals);
}

#[test]
fn payloads_and_pieces_give_the_value_back() {
    Server::every().for_each(restore_both_ways);
}

#[test]
fn so_they_do_with_long_packed_values_and_compressed_lists() {
    for binary in Binary::all() {
        let server = Server::builder()
            .binary(binary)
            .config("hash-max-ziplist-entries", 5000)
            .config("hash-max-ziplist-value", 1 << 20)
            .config("zset-max-ziplist-entries", 5000)
            .config("zset-max-ziplist-value", 1 << 20)
            .config("list-max-ziplist-size", 16)
            .config("list-compress-depth", 1)
            .start();
        restore_both_ways(server);
    }
}

#[test]
fn what_no_command_can_set_is_decoded_too() {
    for server in Server::every() {
        let run = |command: &str| server.run(&Vec::from_iter(command.split(' ')));
        ["XADD s 5-1 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >"].into_iter().for_each(run);
        let full = format!("{:?}", server.query::<Value>(&["XINFO", "STREAM", "s", "FULL"]));
        let seen = full.split_once("seen-time").unwrap().1.split(|c: char| !c.is_ascii_digit()).find(|n| !n.is_empty());
        let seen = seen.unwrap();
        let active = if server.binary().has_redis(7, 2) { format!("Some({seen})") } else { "None".into() };
        let mut expected = vec![format!("Consumer=c ConsumerState {{ seen_at_ms: {seen}, active_at_ms: {active} }}")];
        if server.binary().has_redis(8, 6) {
            ["XCFGSET s IDMP-DURATION 5000 IDMP-MAXSIZE 77", "XADD s IDMP p m * f v"].into_iter().for_each(run);
            let id: String = server.query(&["XADD", "s", "IDMP", "p", "m", "*", "f", "v"]);
            let (ms, sequence) = id.split_once('-').unwrap();
            expected.push(format!(
                "IdempotencySettings {{ seconds: 5000, max_ids: 77 }} Producer=p MessageId=m \
                 AddedAs(StreamId {{ ms: {ms}, sequence: {sequence} }}) IdempotencyCounts {{ added: 1, duplicates: 1 }}"
            ));
        }
        if server.binary().has_redis(8, 8) {
            run("XNACK s g FAIL IDS 1 5-1");
            expected.push("Released(StreamId { ms: 5, sequence: 1 })".into());
        }
        let pieces = decode_all(File::open(server.save()).unwrap()).unwrap().remove(0).1;
        assert_eq!(pieces, transcript::of_payload(&server.query::<Vec<u8>>(&["DUMP", "s"])).unwrap());
        expected.iter().for_each(|part| assert!(pieces.contains(part), "{pieces} lacks {part}"));
    }
}
