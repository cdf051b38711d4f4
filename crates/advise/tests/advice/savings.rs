//! Each kind of advice against the fall in `used_memory`, on every server, from a dump and from the server itself.

use std::path::Path;
use std::time::Duration;

use keyward_advise::{Advice, Kind, Options, Setting};
use keyward_source::SourceOptions;
use keyward_testkit::{Binary, Loader, Product, Server, ServerBuilder, Target, wait_until};

use crate::*;

const TOLERANCE: f64 = 0.1;
const DAY: u64 = 86_400;
const NO_ARGUMENTS: &[&str] = &[];

/// Some waste, and how to follow the advice on it.
struct Case<'a> {
    kind: Kind,
    families: &'a str,
    policy: &'a str,
    idle: Duration,
    runs_on: fn(&Binary) -> bool,
    fill: &'a dyn Fn(&Server),
    /// Changes the keys. Settings with a dash in their name are put in the configuration besides.
    follow: &'a dyn Fn(&Server, &Advice),
}

impl Case<'_> {
    const DEFAULT: Self = Self {
        kind: Kind::Compress,
        families: "",
        policy: "noeviction",
        idle: Duration::from_secs(30 * DAY),
        runs_on: |_| true,
        fill: &|_| (),
        follow: &|_, _| (),
    };

    fn check(&self) {
        let mut misses = Vec::new();
        for binary in Binary::all().iter().filter(|binary| (self.runs_on)(binary)) {
            let builder = Server::builder().binary(binary).config("maxmemory-policy", self.policy);
            let server = builder.start();
            (self.fill)(&server);
            let (dump, options) = (server.save(), Options { idle: self.idle, ..Options::default() });
            let before = used_memory(&builder, &dump);
            // Older servers can't be read without touching their keys.
            let url = binary.has_redis(7, 2).then(|| server.url().into());
            let given = [dump].into_iter().chain(url).map(|source| {
                let report = advise_with(&source, self.families, SourceOptions::default(), &options);
                find(&report, self.kind).cloned().unwrap_or_else(|| panic!("none on {binary}: {report:#?}"))
            });
            let given: Vec<_> = given.collect();
            (self.follow)(&server, &given[0]);
            let lines = given[0].settings.iter().filter(|(name, _)| name.contains('-'));
            let changed = lines.fold(builder, |builder, (name, value)| builder.config(name, value));
            let freed = before - used_memory(&changed, &server.save());
            for (advice, source) in given.iter().zip(["dump", "server"]) {
                assert_eq!(advice.settings, given[0].settings, "{binary}");
                misses.extend(miss(
                    &format!("{} on {binary}, from the {source}", self.kind.name()),
                    advice.saves,
                    freed,
                ));
            }
        }
        assert!(misses.is_empty(), "{misses:#?}");
    }
}

/// Prints how far off a promise is, and gives that line if it is too far.
fn miss(what: &str, promised: u64, freed: i64) -> Option<String> {
    let error = promised as f64 / freed as f64 - 1.0;
    let line = format!("{what}: promised {promised}, freed {freed} ({:+.1}%)", 100.0 * error);
    println!("{line}");
    (error.abs() > TOLERANCE).then_some(line)
}

/// What a server uses once it has loaded this dump, beyond what it uses to start.
fn used_memory(builder: &ServerBuilder, dump: &Path) -> i64 {
    let server = builder.clone().dump(dump).start();
    if server.binary().has_redis(7, 0) {
        // Each command that measuring sends would otherwise get a histogram of 24 KB.
        server.run(&["CONFIG", "SET", "latency-tracking", "no"]);
    }
    // Loading leaves some hashes halfway through a rehash, by chance. Using them finishes that.
    let hashes: Vec<String> = server.query(&["KEYS", "hset:*"]);
    server.load(|loader| (0..8).for_each(|_| hashes.iter().for_each(|name| loader.send("HEXISTS", name, &["bio"]))));
    // The connections that waited for the load take memory until the server has noticed that they are closed.
    let (mut connection, mut info) = (server.connection(), String::new());
    wait_until("the other clients are gone and the keyspace is rehashed", || {
        info = redis::cmd("INFO").query(&mut connection).unwrap();
        let is_rehashing = info.contains("hashtable_rehashing:") && !info.contains("hashtable_rehashing:0\r");
        info.contains("connected_clients:1\r") && !is_rehashing
    });
    let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.parse::<i64>().ok()).unwrap();
    field("used_memory:") - field("used_memory_startup:")
}

fn number(advice: &Advice, name: &str) -> usize {
    let Setting::Number(number) = advice.settings[name] else { panic!("{advice:?}") };
    number as usize
}

fn delete(server: &Server, names: impl Iterator<Item = String>) {
    server.load(|loader| names.for_each(|name| loader.send("DEL", name, NO_ARGUMENTS)));
}

fn compress_pages(server: &Server, level: i32) {
    let mut connection = server.connection();
    for name in server.query::<Vec<String>>(&["KEYS", "page:*"]) {
        let value: Vec<u8> = redis::cmd("GET").arg(&name).query(&mut connection).unwrap();
        redis::cmd("SET").arg(name).arg(zstd::bulk::compress(&value, level).unwrap()).exec(&mut connection).unwrap();
    }
}

#[test]
fn compress() {
    let fill = &|server: &Server| {
        server.load(pages);
        // This one is read only in part.
        server.run(&["SET", "page:1000", &document(&mut fastrand::Rng::with_seed(3), 10_000)]);
    };
    let follow = &|server: &Server, advice: &Advice| compress_pages(server, number(advice, "level") as i32);
    Case { fill, follow, ..Case::DEFAULT }.check();
}

/// Writes collections of 150 to 250 elements, or hashes with one long value. Each hash has field names of its own,
/// since the same names would all fall into the same slots, and one run would measure one throw of the dice.
fn collections(loader: &mut Loader, command: &str, keys: u32) {
    let mut random = fastrand::Rng::with_seed(4);
    for id in 0..keys {
        let (count, long) = (random.u32(150..250), words(&mut random, 20)[..random.usize(70..79)].to_owned());
        let arguments: Vec<String> = match command {
            "HSET" => (0..12)
                .flat_map(|n| [format!("f{id}-{n}"), words(&mut random, 1)])
                .chain([format!("bio{id}"), long])
                .collect(),
            "ZADD" => (0..count).flat_map(|n| [random.u32(..100_000).to_string(), format!("player{n}")]).collect(),
            _ => (0..count).map(|n| format!("member{n}")).collect(),
        };
        loader.send(command, format!("{}:{id}", command.to_lowercase()), &arguments);
    }
}

#[test]
fn listpack_for_hashes() {
    let fill = &|server: &Server| server.load(|loader| collections(loader, "HSET", 3000));
    Case { kind: Kind::Listpack, fill, ..Case::DEFAULT }.check();
}

#[test]
fn listpack_for_sorted_sets() {
    let fill = &|server: &Server| server.load(|loader| collections(loader, "ZADD", 100));
    Case { kind: Kind::Listpack, fill, ..Case::DEFAULT }.check();
}

#[test]
fn listpack_for_sets() {
    let fill = &|server: &Server| server.load(|loader| collections(loader, "SADD", 200));
    Case { kind: Kind::Listpack, runs_on: |binary| binary.has_redis(7, 2), fill, ..Case::DEFAULT }.check();
}

#[test]
fn listpack_for_sets_of_numbers() {
    let members = Vec::from_iter((0..900).map(|n| (n * 1000).to_string()));
    let fill = &|server: &Server| {
        server.load(|loader| (0..60).for_each(|id| loader.send("SADD", format!("ids:{id}"), &members)))
    };
    Case { kind: Kind::Listpack, fill, ..Case::DEFAULT }.check();
}

fn check_bucket(ttl: Option<&str>, runs_on: fn(&Binary) -> bool) {
    let strings = || (1_000_000..1_040_000usize).filter(|id| id % 4 != 0).map(|id| (id, (id * 7).to_string()));
    let fill = &|server: &Server| {
        let expiry: Vec<_> = ttl.into_iter().flat_map(|ttl| ["EX", ttl]).collect();
        server.load(|loader| {
            strings()
                .for_each(|(id, value)| loader.send("SET", format!("owner:{id}"), &[&[&*value], &expiry[..]].concat()))
        });
    };
    let follow = &|server: &Server, advice: &Advice| {
        server.run(&["FLUSHALL"]);
        server.load(|loader| {
            for (id, value) in strings() {
                let per_hash = number(advice, "per_hash");
                let (hash, field) = (format!("owner:{}", id / per_hash), (id % per_hash).to_string());
                loader.send("HSET", &hash, &[&field, &value]);
                ttl.iter().for_each(|ttl| loader.send("HEXPIRE", &hash, &[*ttl, "FIELDS", "1", &field]));
            }
        });
    };
    Case { kind: Kind::Bucket, runs_on, fill, follow, ..Case::DEFAULT }.check();
}

#[test]
fn bucket() {
    check_bucket(None, |_| true);
}

#[test]
fn bucket_with_field_ttls() {
    check_bucket(Some("86400"), |binary| binary.has_redis(7, 4));
}

#[test]
fn merge_strings() {
    let fields =
        |id: u32| [("name", format!("customer {id}")), ("age", (18 + id % 60).to_string()), ("city", "Lisbon".into())];
    let each = |server: &Server, write: &dyn Fn(&mut Loader, u32, &str, String)| {
        server.run(&["FLUSHALL"]);
        server.load(|loader| {
            (0..8000).for_each(|id| fields(id).into_iter().for_each(|(field, value)| write(loader, id, field, value)))
        });
    };
    let families =
        ["name", "age", "city"].map(|field| format!("{field} = {{ pattern = 'user:{field}:{{id:int}}' }}\n")).concat();
    Case {
        kind: Kind::MergeStrings,
        families: &families,
        fill: &|server| {
            each(server, &|loader, id, field, value| loader.send("SET", format!("user:{field}:{id}"), &[value]))
        },
        follow: &|server, _| {
            each(server, &|loader, id, field, value| loader.send("HSET", format!("user:{id}"), &[field, &value]))
        },
        ..Case::DEFAULT
    }
    .check();
}

#[test]
fn shorten_name() {
    let names = || (0..25_000).map(|id| format!("platform:experimentation:assignments:by-customer:{id}"));
    Case {
        kind: Kind::ShortenName,
        fill: &|server| server.load(|loader| names().for_each(|name| loader.send("SADD", name, &["7"]))),
        follow: &|server, advice| {
            server.load(|loader| {
                names().for_each(|name| loader.send("RENAME", &name, &[&name[number(advice, "bytes")..]]))
            });
        },
        ..Case::DEFAULT
    }
    .check();
}

/// Runs the commands that the advice spells out, each of which starts with `verb` and has so many words.
fn run_quoted(server: &Server, advice: &Advice, verb: &str, len: usize) {
    let words: Vec<_> = advice.how.split(' ').map(|word| word.trim_end_matches([',', '.'])).collect();
    words.windows(len).filter(|command| command[0] == verb).for_each(|command| server.run(command));
}

#[test]
fn trim_stream_stops_at_the_oldest_pending_entry() {
    let fill = &|server: &Server| {
        server.load(|loader| events(loader, "events", 20_000));
        server.run(&["XGROUP", "CREATE", "events", "mail", "19000"]);
        server.run(&["XGROUP", "CREATE", "events", "billing", "13000"]);
        server.run(&["XREADGROUP", "GROUP", "billing", "worker", "COUNT", "5000", "STREAMS", "events", ">"]);
    };
    let follow = &|server: &Server, advice: &Advice| {
        assert!(advice.how.contains("XTRIM events MINID 13001-0"), "{}", advice.how);
        run_quoted(server, advice, "XTRIM", 4);
    };
    Case { kind: Kind::TrimStream, fill, follow, ..Case::DEFAULT }.check();
}

#[test]
fn drop_group() {
    let fill = &|server: &Server| {
        server.load(|loader| events(loader, "events", 12_000));
        server.run(&["XGROUP", "CREATE", "events", "unread", "0"]);
        server.run(&["XGROUP", "CREATE", "events", "gone", "0"]);
        server.run(&["XREADGROUP", "GROUP", "gone", "worker", "STREAMS", "events", ">"]);
        // No command can set when a consumer was seen, and a dump tells its time in whole seconds.
        std::thread::sleep(Duration::from_millis(2100));
    };
    let follow = &|server: &Server, advice: &Advice| {
        run_quoted(server, advice, "XGROUP", 4);
        assert_eq!(server.query::<Vec<redis::Value>>(&["XINFO", "GROUPS", "events"]).len(), 1);
    };
    Case { kind: Kind::DropGroup, idle: Duration::from_secs(1), fill, follow, ..Case::DEFAULT }.check();
}

#[test]
fn finished_jobs() {
    let finished = || (0..4000).filter(|id| id % 5 != 0);
    let fill = &|server: &Server| {
        let mut random = fastrand::Rng::with_seed(5);
        server.load(|loader| {
            (0..4000).for_each(|id| {
                loader.send("HSET", format!("bull:mail:{id}"), &["name", "send", "data", &document(&mut random, 5)])
            });
            finished().for_each(|id| loader.send("ZADD", "bull:mail:completed", &[id.to_string(), id.to_string()]));
        });
    };
    let follow = &|server: &Server, advice: &Advice| {
        assert!(
            advice.how.contains("3,200 finished jobs") && advice.how.contains("removeOnComplete"),
            "{}",
            advice.how
        );
        delete(server, finished().map(|id| format!("bull:mail:{id}")).chain(["bull:mail:completed".into()]));
    };
    Case { kind: Kind::FinishedJobs, families: "use = ['bullmq']\n[keys]", fill, follow, ..Case::DEFAULT }.check();
}

const CACHE: &str = "page = { pattern = 'page:{id:int}', role = 'cache' }";

#[test]
fn cold_keys_by_idle_time() {
    let is_cold = |id: &u64| !id.is_multiple_of(4);
    let fill = &|server: &Server| {
        let payload = payload(server);
        let idle = |id| if is_cold(&id) { 40 * DAY } else { DAY };
        server
            .load(|loader| (0..2000).for_each(|id| restore_idle(loader, format!("page:{id}"), &payload, 0, idle(id))));
    };
    let follow =
        &|server: &Server, _: &Advice| delete(server, (0..2000).filter(is_cold).map(|id| format!("page:{id}")));
    Case { kind: Kind::ColdKeys, families: CACHE, policy: "allkeys-lru", fill, follow, ..Case::DEFAULT }.check();
}

#[test]
fn cold_keys_by_frequency() {
    let is_cold = |id: &u64| !id.is_multiple_of(4);
    let fill = &|server: &Server| {
        let payload = payload(server);
        let arguments = |id| -> [&[u8]; 4] { [b"0", &payload, b"FREQ", if is_cold(&id) { b"0" } else { b"200" }] };
        server.load(|loader| (0..2000).for_each(|id| loader.send("RESTORE", format!("page:{id}"), &arguments(id))));
    };
    let follow =
        &|server: &Server, _: &Advice| delete(server, (0..2000).filter(is_cold).map(|id| format!("page:{id}")));
    Case { kind: Kind::ColdKeys, families: CACHE, policy: "allkeys-lfu", fill, follow, ..Case::DEFAULT }.check();
}

#[test]
fn shorten_ttl() {
    // The keys have every age up to a week, and each was last read when it was 20 hours old.
    let age = |id: u64| 7 * DAY * id / 2001;
    let fill = &|server: &Server| {
        let payload = payload(server);
        let write = |loader: &mut Loader, id| {
            restore_idle(loader, format!("page:{id}"), &payload, 7 * DAY - age(id), age(id).saturating_sub(20 * 3600));
        };
        server.load(|loader| (0..2000).for_each(|id| write(loader, id)));
    };
    let follow = &|server: &Server, advice: &Advice| {
        assert_eq!(number(advice, "ttl_seconds") as u64, DAY);
        delete(server, (0..2000).filter(|&id| age(id) > DAY).map(|id| format!("page:{id}")));
    };
    let families = "page = { pattern = 'page:{id:int}', role = 'cache', ttl = '7d' }";
    Case { kind: Kind::ShortenTtl, families, policy: "allkeys-lru", fill, follow, ..Case::DEFAULT }.check();
}

#[test]
fn compress_list() {
    let fill = &|server: &Server| {
        let mut random = fastrand::Rng::with_seed(6);
        let mut push = |loader: &mut Loader, id| loader.send("RPUSH", format!("log:{id}"), &[document(&mut random, 2)]);
        // Lists that are read whole, and one that is not.
        server.load(|loader| (0..20_000).for_each(|n| push(loader, if n % 2 == 0 { 100 } else { n % 30 })));
    };
    Case { kind: Kind::CompressList, fill, ..Case::DEFAULT }.check();
}

#[test]
fn purge_old() {
    Case {
        kind: Kind::PurgeOld,
        families: "page = { pattern = 'page:v2:{id:int}', retired = ['page:{id}'] }",
        fill: &|server| server.load(pages),
        follow: &|server, advice| {
            assert!(advice.command.as_ref().unwrap().ends_with("--family page.retired1"), "{advice:?}");
            server.run(&["FLUSHALL"]);
        },
        ..Case::DEFAULT
    }
    .check();
}

#[test]
fn upgrade() {
    let mut misses = Vec::new();
    for old in Server::every() {
        old.load(|loader| {
            // Enough that the smallest saving dwarfs a connection's buffers, which vary by some 15 KB.
            for id in 0..50_000 {
                loader.send("SET", format!("count:{id}"), &[&(id * 31).to_string(), "EX", "86400"]);
                loader.send("SET", format!("name:{id}"), &[format!("customer number {id}")]);
            }
            ["HSET", "ZADD", "SADD"]
                .into_iter()
                .zip([1000, 50, 50])
                .for_each(|(command, keys)| collections(loader, command, keys));
            (0..3000).for_each(|id| loader.send("SADD", format!("tags:{id}"), &["new", "blue", "gift"]));
        });
        let dump = old.save();
        let before = used_memory(&Server::builder().binary(old.binary()), &dump);
        let report = advise(&dump, "");
        misses.extend(miss(&format!("all keys on {}", old.binary()), report.memory.unwrap(), before));
        for new in Binary::all() {
            let (product, [major, minor, _]) =
                (if new.product == Product::Redis { "redis" } else { "valkey" }, new.version);
            let settings = [("server", product.into()), ("version", format!("{major}.{minor}"))];
            let settings = settings.map(|(name, value)| (name.to_owned(), Setting::Text(value))).into();
            if let Some(advice) = report.advice.iter().find(|advice| advice.settings == settings) {
                // The new server would not start if it could not follow.
                let freed = before - used_memory(&Server::builder().binary(new), &dump);
                misses.extend(miss(&format!("upgrade from {} to {new}", old.binary()), advice.saves, freed));
            }
        }
        assert!(
            old.binary().has_redis(8, 2) || old.binary().has_valkey(8, 1) || find(&report, Kind::Upgrade).is_some()
        );
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn the_total_counts_nothing_twice() {
    let builder = Server::builder().config("maxmemory-policy", "allkeys-lru");
    let server = builder.start();
    let (payload, cold) = (payload(&server), || (600..2000).map(|id| format!("page:{id}")));
    server.load(|loader| {
        pages(loader);
        cold().for_each(|name| restore_idle(loader, name, &payload, 0, 40 * DAY));
    });
    let dump = server.save();
    let (report, before) = (advise(&dump, CACHE), used_memory(&builder, &dump));
    let alone = [Kind::Compress, Kind::ColdKeys].map(|kind| find(&report, kind).unwrap().saves);
    assert!(alone.iter().sum::<u64>() > report.memory.unwrap());
    delete(&server, cold());
    compress_pages(&server, 3);
    assert_eq!(miss("together", report.saves_together, before - used_memory(&builder, &server.save())), None);
}
