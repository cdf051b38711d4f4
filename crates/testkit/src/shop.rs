//! A shop's keyspace of any size, with planted faults and the counts that an audit must give.
//!
//! ```
//! use keyward_testkit::{Server, Shop};
//!
//! let server = Server::start();
//! let truth = Shop::new(1000).seed(7).load(&server);
//! assert_eq!(server.query::<u64>(&["DBSIZE"]), truth.keys);
//! ```

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use jiff::civil::date;
use jiff::{Timestamp, ToSpan};

use crate::{Loader, Target};

const DAY: i64 = 86_400_000;
const JITTERED: Range<i64> = DAY..DAY + DAY / 4;
const TENANTS: [&str; 4] = ["cn", "de", "jp", "us"];
const WORDS: [&str; 15] = [
    "oak", "green", "linen", "copper", "folding", "portable", "vintage", "茶壶", "雨伞", "sofa", "rack", "brush",
    "garden", "slim", "max",
];

/// The recipe of a keyspace. The same size and seed give the same names, values and lifetimes.
#[derive(Clone, Copy, Debug)]
pub struct Shop {
    keys: u64,
    seed: u64,
}

/// What an audit with [`Shop::SCHEMA`] must count. Names with a count of zero are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Truth {
    /// How many keys there are.
    pub keys: u64,
    /// How many of them have no TTL.
    pub no_ttl: u64,
    /// Keys of each declared family, those of the wrong type included.
    pub families: BTreeMap<&'static str, u64>,
    /// Keys that break each planted rule. Other rules may fire too.
    pub rules: BTreeMap<&'static str, u64>,
}

impl Shop {
    /// The text of its `keyward.toml`.
    pub const SCHEMA: &str = include_str!("shop.toml");

    /// The one family written without its jitter. It is 4% of the keys, so 30,000 make an `expiry-storm`.
    pub const STORM_FAMILY: &str = "promo";

    /// A shop of about this many keys.
    pub fn new(keys: u64) -> Self {
        Self { keys, seed: 1 }
    }

    /// Takes its random choices from this seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Writes the schema to `keyward.toml` in `dir`, and gives that path.
    pub fn write_schema(dir: impl AsRef<Path>) -> PathBuf {
        let path = dir.as_ref().join("keyward.toml");
        fs::write(&path, Self::SCHEMA).expect("writing the schema");
        path
    }

    /// Writes the keys to a server, a Sentinel's primary or a Cluster.
    pub fn load(&self, target: &impl Target) -> Truth {
        let now = Timestamp::now().as_millisecond();
        let (mut rng, mut truth) = (Rng::with_seed(self.seed), Truth::default());
        target.load(|loader| {
            for id in 0..self.keys {
                let key = draw(&mut rng, id);
                truth.count(&key);
                key.send(loader, now, &mut rng);
            }
        });
        truth
    }
}

impl Truth {
    fn count(&mut self, key: &Key) {
        self.keys += 1;
        self.no_ttl += u64::from(key.ttl.is_none());
        for (counts, name) in [(&mut self.families, key.family), (&mut self.rules, key.breaks)] {
            if let Some(name) = name {
                *counts.entry(name).or_default() += 1;
            }
        }
    }
}

struct Key {
    name: String,
    command: &'static str,
    arguments: Vec<String>,
    /// The lifetime is drawn from this range of milliseconds.
    ttl: Option<Range<i64>>,
    family: Option<&'static str>,
    breaks: Option<&'static str>,
}

impl Key {
    fn new(command: &'static str, name: String, arguments: Vec<String>) -> Self {
        Self { name, command, arguments, ttl: None, family: None, breaks: None }
    }

    fn string(name: String, value: impl Into<String>) -> Self {
        Self::new("SET", name, vec![value.into()])
    }

    fn of(self, family: &'static str) -> Self {
        Self { family: Some(family), ..self }
    }

    fn ttl(self, range: Range<i64>) -> Self {
        Self { ttl: Some(range), ..self }
    }

    fn breaks(self, rule: &'static str) -> Self {
        Self { breaks: Some(rule), ..self }
    }

    fn send(mut self, loader: &mut Loader, now: i64, rng: &mut Rng) {
        let mut deadline = self.ttl.map(|range| (now + rng.i64(range)).to_string());
        if let Some(deadline) = deadline.take_if(|_| self.command == "SET") {
            self.arguments.extend(["PXAT".to_owned(), deadline]);
        }
        loader.send(self.command, &self.name, &self.arguments);
        if let Some(deadline) = deadline {
            loader.send("PEXPIREAT", &self.name, &[deadline]);
        }
    }
}

/// Key number `id`. The ranges of the roll are shares in ten thousand.
fn draw(rng: &mut Rng, id: u64) -> Key {
    let page = |rng: &mut Rng| document(rng, id, 8..61);
    let product = |value| Key::string(format!("mall:cache:product:{id}"), value).of("product");
    let switch = || Key::string(format!("mall:switch:feature-{id}"), "on").of("switch");
    let cart = |command, items| Key::new(command, format!("mall:cart:user:{id}"), items).of("cart").ttl(DAY..30 * DAY);
    match id {
        0..30 => return sales_rank(rng, id),
        30..50 => return switch(),
        _ => {}
    }
    match rng.u32(0..10_000) {
        0..3000 => product(page(rng)).ttl(JITTERED),
        3000..3300 => Key::string(format!("mall:cache:product:{id}:null"), "").of("product_miss").ttl(JITTERED),
        3300..3700 => Key::string(format!("mall:cache:promo:{id}"), document(rng, id, 5..6))
            .of(Shop::STORM_FAMILY)
            .ttl(DAY..DAY + 1),
        3700..4200 => {
            let name = format!("mall:{}:cache:article:{id}", TENANTS[rng.usize(..TENANTS.len())]);
            Key::string(name, page(rng)).of("article").ttl(JITTERED)
        }
        4200..5700 => {
            let lines =
                (0..rng.u32(1..=12)).flat_map(|_| [format!("sku:{}", rng.u32(..1_000_000)), rng.u8(1..=5).to_string()]);
            cart("HSET", lines.collect())
        }
        5700..6200 => {
            let orders = (0..rng.u32(1..=20)).map(|_| rng.u64(..100_000_000_000).to_string()).collect();
            Key::new("RPUSH", format!("mall:orders:user:{id}"), orders).of("orders")
        }
        6200..8213 => {
            let name = format!("mall:session:token:{}", uuid(rng));
            Key::string(name, format!(r#"{{"uid":{id}}}"#)).of("session").ttl(DAY..3 * DAY)
        }
        8213..8913 => {
            let name = format!("mall:limit:sms:{}:daily", 13_000_000_000 + id);
            Key::string(name, rng.u8(1..=9).to_string()).of("sms_quota").ttl(DAY..2 * DAY)
        }
        8913..9613 => {
            let count = rng.usize(1..=8);
            let tags = rng.choose_multiple(WORDS, count).into_iter().map(String::from).collect();
            Key::new("SADD", format!("crm:tag:user:{id}:interest"), tags).of("interests")
        }
        9613..9673 => Key::string(format!("temp_data_{id}"), "x").breaks("unknown-key"),
        9673..9733 => Key::string(format!("user{id}"), "x").breaks("unknown-key"),
        9733..9808 => Key::string(format!("goods_{id}"), page(rng)).ttl(JITTERED).breaks("legacy-name"),
        9808..9883 => Key::string(format!("p:detail:{id}"), page(rng)).ttl(JITTERED).breaks("legacy-name"),
        9883..9963 => product(page(rng)).breaks("missing-ttl"),
        9963..9983 => product(page(rng)).ttl(9 * DAY..90 * DAY).breaks("ttl-too-long"),
        9983..9988 => switch().ttl(DAY..9 * DAY).breaks("unexpected-ttl"),
        9988..9998 => cart("SET", vec!["{}".to_owned()]).breaks("wrong-type"),
        _ => product(document(rng, id, 4000..4001)).ttl(JITTERED).breaks("big-key"),
    }
}

fn sales_rank(rng: &mut Rng, id: u64) -> Key {
    let day = date(2026, 1, 1) + id.cast_signed().days();
    let scores = (0..2000).flat_map(|product| [rng.u32(..5000).to_string(), product.to_string()]).collect();
    Key::new("ZADD", format!("mall:rank:sales:{}", day.strftime("%Y%m%d")), scores).of("sales_rank").ttl(DAY..30 * DAY)
}

fn document(rng: &mut Rng, id: u64, words: Range<usize>) -> String {
    let about: Vec<_> = (0..rng.usize(words)).map(|_| WORDS[rng.usize(..WORDS.len())]).collect();
    format!(r#"{{"id":{id},"price":{},"about":"{}"}}"#, rng.u32(1..10_000), about.join(" "))
}

/// A random version 4 UUID.
fn uuid(rng: &mut Rng) -> String {
    let (low, mid, high) = (rng.u32(..), rng.u16(..), rng.u16(..0x1000));
    format!("{low:08x}-{mid:04x}-4{high:03x}-{:04x}-{:012x}", rng.u16(0x8000..0xc000), rng.u64(..1 << 48))
}
