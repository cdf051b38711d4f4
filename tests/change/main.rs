//! `purge`, `rename`, `fix-ttl`, `restore` and `undo` against running servers.

#[path = "../common/mod.rs"]
mod common;
mod conflicts;
mod connections;
mod crashes;
mod faults;
mod guards;
mod hosts;
mod large_values;
mod long_links;
mod relay;
mod restores;
mod round_trips;
mod rules;
mod selection;
mod stopped_moves;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use keyward_testkit::{Server, Target, wait_until};
use tempfile::TempDir;

use common::Run;

const SCHEMA: &str = "
version = 1
keys.item = { pattern = 'item:{id:any}', ttl = '1h', jitter = '10m', owner = 'shop', was = 'old:{id}' }
keys.fixed = { pattern = 'fixed:{id:any}', ttl = 'none' }
";
/// Each changes keys that [`fill`] writes.
const COMMANDS: [&[&str]; 3] = [&["purge", "--match", "*:*"], &["rename"], &["fix-ttl"]];
const FAR_MS: i64 = 4_000_000_000_000;
const NO_WORDS: &[&str] = &[];

/// A folder to run keyward in, and the address to give it.
struct Desk {
    dir: TempDir,
    url: String,
    /// For every command.
    options: Vec<String>,
}

impl Desk {
    fn new(url: String, schema: &str) -> Self {
        Self { dir: common::folder_with(&[("keyward.toml", schema)]), url, options: Vec::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The timeout is long, so that a loaded machine can't reach it.
    fn words<'w>(&'w self, words: &[&'w str]) -> Vec<&'w str> {
        let into: &[&str] = if words[0] == "restore" { &["--into"] } else { &[] };
        let options = Vec::from_iter(self.options.iter().map(String::as_str));
        [words, into, &[&self.url, "--timeout", "2m"], &options].concat()
    }

    fn run(&self, words: &[&str]) -> Run {
        common::keyward_in(&self.dir, self.words(words))
    }

    fn apply(&self, words: &[&str], journal: &str) -> Run {
        self.run(&[words, &["--apply", "--journal", journal, "--format", "json"]].concat())
    }

    fn undo(&self, journal: &str) -> Run {
        self.apply(&["undo"], journal)
    }

    fn start(&self, words: &[&str], journal: &str) -> Child {
        let mut command = common::process(self.words(words));
        command.args(["--apply", "--journal", journal]).current_dir(&self.dir).stdout(Stdio::null()).spawn().unwrap()
    }

    fn size(&self, journal: &str) -> u64 {
        self.path(journal).metadata().map_or(0, |file| file.len())
    }

    /// A slow run, once it has begun to change keys.
    fn start_slowly(&self, words: &[&str], journal: &str) -> Child {
        let child = self.start(&[words, &["--rate", "400"]].concat(), journal);
        wait_until("the journal holds changes", || self.size(journal) > 2000);
        child
    }
}

impl Run {
    fn changed(&self) -> u64 {
        common::number(&self.json()["totals"]["changed"])
    }

    fn left(&self, reason: &str) -> u64 {
        let report = self.json();
        let groups = common::list(&report["left"]).filter(|group| group["what"] == reason);
        groups.map(|group| common::number(&group["keys"])).sum()
    }
}

fn servers(target: &impl Target) -> Vec<&Server> {
    target.shards().into_iter().map(|(_, server)| server).collect()
}

fn flush(target: &impl Target) {
    servers(target).iter().for_each(|server| server.run(&["FLUSHALL"]));
}

/// `count` keys under each of `item:`, `old:` and `fixed:`, of every type, with awkward names and every sort of TTL.
fn fill(target: &impl Target, count: usize) {
    let binary = servers(target)[0].binary();
    let has_field_ttls = binary.has_redis(7, 4) || binary.has_valkey(9, 0);
    let endings: [&[u8]; 7] = [b"", b" reports", b"\n", b"\xff\x00", b"[a]*?\\", b"{tag}", b"\"'"];
    let large = "large enough to be no listpack ".repeat(4);
    target.load(|loader| {
        for (prefix, id) in ["item:a", "old:b", "fixed:c"].iter().flat_map(|it| (0..count).map(move |id| (it, id))) {
            let key = [format!("{prefix}{id}").as_bytes(), endings[id % 7]].concat();
            match id % 8 {
                0 => loader.send("SET", &key, &[b"\x00\xfe\r\n"]),
                1 => loader.send("SET", &key, &[id.to_string()]),
                2 => loader.send("RPUSH", &key, &["a", &large]),
                3 => loader.send("SADD", &key, &["a", "b", &large]),
                4 => loader.send("ZADD", &key, &["1.5", "a", "2", &large]),
                5 => loader.send("XADD", &key, &["1-1", "field", "value"]),
                6 => loader.send("SET", &key, &[""]),
                _ => loader.send("HSET", &key, &["a", "1", "b", &large]),
            }
            if id % 8 == 7 && has_field_ttls {
                loader.send("HPEXPIREAT", &key, &[&FAR_MS.to_string(), "FIELDS", "1", "a"]);
            }
            if id % 3 > 0 {
                loader.send("PEXPIREAT", &key, &[(FAR_MS + id as i64 * 7919).to_string()]);
            }
        }
    });
}

/// The digest of the value, and the exact deadlines of the key and its field `a`, by name.
type Keys = BTreeMap<Vec<u8>, (String, i64, i64)>;

fn keys(target: &impl Target) -> Keys {
    const DEADLINES: &str = "
        local function clock() local t = redis.call('TIME') return t[1] * 1000 + math.floor(t[2] / 1000) end
        local at = redis.pcall('PEXPIRETIME', KEYS[1])
        while type(at) ~= 'number' do
          local before, left = clock(), redis.call('PTTL', KEYS[1])
          if left < 0 then at = left elseif clock() == before then at = before + left end
        end
        return {at, redis.pcall('HPEXPIRETIME', KEYS[1], 'FIELDS', 1, 'a')[1] or -1}";
    let mut keys = Keys::new();
    for server in servers(target) {
        let names: Vec<Vec<u8>> = server.query(&["KEYS", "*"]);
        let (mut digests, mut deadlines) = (redis::pipe(), redis::pipe());
        digests.cmd("DEBUG").arg("DIGEST-VALUE").arg(&names);
        names.iter().for_each(|name| _ = deadlines.cmd("EVAL").arg(DEADLINES).arg(1).arg(name));
        if !names.is_empty() {
            let (digests,): (Vec<String>,) = digests.query(&mut server.connection()).unwrap();
            let deadlines: Vec<Vec<i64>> = deadlines.query(&mut server.connection()).unwrap();
            for ((name, mut digest), at) in names.into_iter().zip(digests).zip(deadlines) {
                // Redis mixes a mark for field TTLs into its digest and Valkey doesn't, so such hashes are read.
                if at[1] > 0 {
                    digest = format!("{:?}", server.query::<BTreeMap<Vec<u8>, Vec<u8>>>(&[b"HGETALL", &name[..]]));
                }
                keys.insert(name, (digest, at[0], at[1]));
            }
        }
    }
    keys
}

#[track_caller]
fn assert_same(ours: &Keys, expected: &Keys) {
    let differing = ours.keys().chain(expected.keys()).filter(|name| ours.get(*name) != expected.get(*name));
    let shown = differing.take(5).map(|name| (name.escape_ascii().to_string(), ours.get(name), expected.get(name)));
    assert_eq!(Vec::from_iter(shown), []);
}

/// Runs each of [`COMMANDS`] on what [`fill`] wrote, and then its undo.
fn apply_and_undo_each(desk: &Desk, server: &Server) {
    let before = keys(server);
    for command in COMMANDS {
        desk.apply(command, command[0]).expect(0);
        assert_done(command, &before, &keys(server));
        desk.undo(command[0]).expect(0);
        assert_same(&keys(server), &before);
    }
}

/// What one of [`COMMANDS`] must leave of what [`fill`] wrote.
#[track_caller]
fn assert_done(command: &[&str], before: &Keys, after: &Keys) {
    let renamed = |name: &Vec<u8>| name.strip_prefix(b"old:").map_or(name.clone(), |id| [b"item:", id].concat());
    match command[0] {
        "purge" => assert_same(after, &Keys::new()),
        "rename" => assert_same(after, &before.iter().map(|(name, key)| (renamed(name), key.clone())).collect()),
        _ => {
            assert!(before.keys().eq(after.keys()));
            let now = jiff::Timestamp::now().as_millisecond();
            for (name, (_, deadline, _)) in after {
                match name[0] {
                    b'i' => assert!((now + 3_000_000..=now + 4_200_000).contains(deadline)),
                    b'f' => assert_eq!(*deadline, -1),
                    _ => assert_eq!(after[name], before[name]),
                }
            }
        }
    }
}
