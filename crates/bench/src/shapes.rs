//! Keyspaces and schemas that each stretch one dimension. `keys` is the size of the shop that they stand beside.

use fastrand::Rng;
use keyward_testkit::{Server, ServerBuilder, Shop, Target};

use crate::inputs::FULL_SIZE;

/// Declares every keyspace here but the random names.
pub const SCHEMA: &str = r#"version = 1
[keys.counter]
pattern = "app:count:{id:int}"
type = "string"
[keys.collection]
pattern = "app:{shape}:members:{id:int}"
[keys.rendered]
pattern = "app:cache:rendered-fragment:{account:hex}:storefront:{path:any}"
type = "string"
[keys.giant]
pattern = "app:giant"
"#;

pub type Fill = fn(&Server, u64);

pub fn small_strings(server: &Server, keys: u64) {
    server.load(|loader| {
        (0..keys).for_each(|id| loader.send("SET", format!("app:count:{id}"), &[format!("v{}", id % 1000)]))
    });
}

/// A server with equally many short strings in each database. Their names are `prefix` and a number.
pub fn across_databases(settings: ServerBuilder, keys: u64, databases: u64, prefix: &str) -> Server {
    let server = settings.config("databases", databases).start();
    server.load(|loader| {
        for db in 0..databases {
            loader.send("SELECT", db.to_string(), &[""; 0]);
            let ids = db * keys / databases..(db + 1) * keys / databases;
            ids.for_each(|id| loader.send("SET", format!("{prefix}{id}"), &["x"]));
        }
    });
    server
}

/// Hashes, lists, sets and sorted sets of 10,000 elements, with two elements for each key of the shop.
pub fn collections(server: &Server, keys: u64) {
    let mut rng = Rng::with_seed(1);
    server.load(|loader| {
        for id in 0..(keys / 5000).max(4) {
            let (command, shape) =
                [("HSET", "hash"), ("RPUSH", "list"), ("SADD", "set"), ("ZADD", "zset")][id as usize % 4];
            let mut arguments = Vec::new();
            for index in 0..10_000 {
                arguments.extend(matches!(command, "HSET" | "ZADD").then(|| index.to_string()));
                arguments.push(word(&mut rng, 8, 32));
            }
            loader.send(command, format!("app:{shape}:members:{id}"), &arguments);
        }
    });
}

/// Names of about 200 bytes.
pub fn long_names(server: &Server, keys: u64) {
    named_strings(server, keys / 2, |rng| {
        let path: Vec<_> = (0..10).map(|_| word(rng, 6, 18)).collect();
        format!("app:cache:rendered-fragment:{:032x}:storefront:{}", rng.u128(..), path.join(":"))
    });
}

/// Names with nothing in common, the worst case for working families out.
pub fn random_names(server: &Server, keys: u64) {
    named_strings(server, keys, |rng| (0..rng.u8(1..=4)).map(|_| word(rng, 6, 14)).collect::<Vec<_>>().join(":"));
}

/// One string, of 1 GiB at full size.
pub fn giant_string(server: &Server, keys: u64) {
    server.run(&["CONFIG", "SET", "proto-max-bulk-len", "1000gb"]);
    // The server would spend a long time finding that noise does not compress.
    server.run(&["CONFIG", "SET", "rdbcompression", "no"]);
    let piece = word(&mut Rng::with_seed(1), 1024, 1024).repeat(1024);
    server.load(|loader| (0..giant_mebibytes(keys)).for_each(|_| loader.send("APPEND", "app:giant", &[&piece])));
}

/// One hash, of 1 GiB at full size.
pub fn giant_hash(server: &Server, keys: u64) {
    let value = word(&mut Rng::with_seed(1), 1024, 1024);
    let fields = 0..giant_mebibytes(keys) * 1024;
    server.load(|loader| fields.for_each(|field| loader.send("HSET", "app:giant", &[&field.to_string(), &value])));
}

/// The shop's schema, filled up to `families` with patterns that share its prefixes and use every common kind.
pub fn crowded_schema(families: usize) -> String {
    let mut rng = Rng::with_seed(1);
    let mut schema = Shop::SCHEMA.to_owned();
    for index in Shop::SCHEMA.matches("[keys.").count()..families {
        let head = ["mall", "mall:cache", "mall:{tenant:country}:cache", "crm", "ops:jobs"][index % 5];
        let tail = [
            "{id:int}",
            "{token:uuid}",
            "{name}",
            "{digest:hex}:meta",
            "{day:date}:{id:int}",
            "{id:int}:items",
            "{rest:any}",
        ][index % 7];
        let noun: String = (0..rng.u8(5..=10)).map(|_| rng.lowercase()).collect();
        let owner = index % 40;
        schema += &format!(
            "\n[keys.{noun}_{index}]\npattern = \"{head}:{noun}:{tail}\"\ntype = \"string\"\nttl = \"1d\"\nowner = \"team-{owner}\"\n"
        );
    }
    schema
}

fn giant_mebibytes(keys: u64) -> u64 {
    (1024 * keys).div_ceil(FULL_SIZE)
}

fn named_strings(server: &Server, count: u64, name: impl Fn(&mut Rng) -> String) {
    let mut rng = Rng::with_seed(1);
    server.load(|loader| (0..count).for_each(|_| loader.send("SET", name(&mut rng), &["x"])));
}

fn word(rng: &mut Rng, shortest: usize, longest: usize) -> String {
    (0..rng.usize(shortest..=longest)).map(|_| rng.digit(36)).collect()
}
