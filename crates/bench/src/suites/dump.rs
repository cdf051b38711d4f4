//! Reading dumps, beside `rdb` (`cargo install rdb`), which only parses, and `redis-check-rdb`, which only checks.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use keyward_testkit::{Server, Shop, Target};

use super::{Bench, Case, Prepare, Suite, listed, race};
use crate::inputs::FULL_SIZE;
use crate::measure::{Entrant, Trial};
use crate::shapes::{self, Fill};
use crate::table;

const RDB: &str = "rdb -f nil";
const CHECK_RDB: &str = "redis-check-rdb";

pub const SUITE: Suite = Suite {
    name: "dump",
    default_keys: FULL_SIZE,
    cases: || listed(CASES),
    run: |bench, picked| race(bench, CASES, picked),
};

const CASES: &[Case<Prepare>] = &[
    ("shop", "The shop workload", |bench| shop(bench, &[bench.inputs.shop_dump()?])),
    ("small-strings", "Short names and values", |bench| shape(bench, "small-strings", shapes::small_strings)),
    ("collections", "Keys of 10,000 elements", |bench| shape(bench, "collections", shapes::collections)),
    ("long-names", "Names of 200 bytes", |bench| shape(bench, "long-names", shapes::long_names)),
    ("random-names", "Names with nothing in common", |bench| shape(bench, "random-names", shapes::random_names)),
    ("many-families", "The shop, with a schema of 2,000 families", many_families),
    ("many-databases", "Short names and values in 10,000 databases", many_databases),
    ("commands", "The shop, through the other commands and formats", commands),
    ("gzip", "The shop, compressed; the peer reads from gzip -dc", gzip),
    ("zstd", "The shop, compressed; the peer reads from zstd -dc", zstd),
    ("shards", "The shop in a folder of 100 dumps", shards),
    ("instances", "Those dumps named one by one, as a fleet of 100 instances", |bench| {
        shop(bench, &shard_dumps(bench)?.1)
    }),
    ("giant-string", "One string of 1 GiB", |bench| shape(bench, "giant-string", shapes::giant_string)),
    ("giant-hash", "One hash of 1 GiB", |bench| shape(bench, "giant-hash", shapes::giant_hash)),
    ("tiny", "100 keys, for start-up time", tiny),
    ("tenfold", "The shop's dump ten times over, for peak memory", tenfold),
];

fn shop(bench: &Bench, dumps: &[PathBuf]) -> Result<Trial> {
    trial(bench, dumps, &bench.inputs.shop_schema()?, peers(bench, dumps))
}

fn shape(bench: &Bench, name: &str, fill: Fill) -> Result<Trial> {
    let dumps = [bench.inputs.dump(name, |server| fill(server, bench.inputs.keys))?];
    trial(bench, &dumps, &bench.inputs.schema("shapes", shapes::SCHEMA)?, peers(bench, &dumps))
}

fn tiny(bench: &Bench) -> Result<Trial> {
    shape(bench, "tiny", |server, _| shapes::small_strings(server, 100))
}

/// Peers are left out: they would take ten times as long to say nothing new.
fn tenfold(bench: &Bench) -> Result<Trial> {
    // A file that is named twice is read once, so each turn gets a link of its own.
    let dump = bench.inputs.shop_dump()?;
    let link = |turn| bench.inputs.cached(&format!("shop-{turn}.rdb"), |path| Ok(fs::hard_link(&dump, path)?));
    trial(bench, &(0..10).map(link).collect::<Result<Vec<_>>>()?, &bench.inputs.shop_schema()?, Vec::new())
}

fn many_families(bench: &Bench) -> Result<Trial> {
    let dumps = [bench.inputs.shop_dump()?];
    let schema = bench.inputs.schema("many-families", &shapes::crowded_schema(2000))?;
    let mut entrants = peers(bench, &dumps);
    entrants.extend([
        audit(bench, "audit (11 families)", &dumps, Some(&bench.inputs.shop_schema()?)),
        audit(bench, "audit (2,000 families)", &dumps, Some(&schema)),
        keyward(bench, "check (2,000 families)", &["check"], &[], Some(&schema)),
    ]);
    Ok(Trial { input: size(&dumps)?, entrants })
}

fn many_databases(bench: &Bench) -> Result<Trial> {
    let dump = bench.inputs.cached("many-databases.rdb", |path| {
        let server = shapes::across_databases(bench.inputs.settings(), bench.inputs.keys, 10_000, "app:count:");
        Ok(fs::copy(server.save(), path).map(drop)?)
    })?;
    let dumps = [dump];
    trial(bench, &dumps, &bench.inputs.schema("shapes", shapes::SCHEMA)?, peers(bench, &dumps))
}

fn commands(bench: &Bench) -> Result<Trial> {
    let (dumps, schema) = ([bench.inputs.shop_dump()?], bench.inputs.shop_schema()?);
    let mut entrants = peers(bench, &dumps);
    let with_schema = |line: &str, more: &[&str]| {
        keyward(bench, line, &[&Vec::from_iter(line.split(' ')), more].concat(), &dumps, Some(&schema))
    };
    let audits = ["-f text", "-f json", "-f html", "-f markdown", "-f csv", "-f junit", "--by owner", "--by tenant"];
    entrants.extend(audits.map(|option| with_schema(&format!("audit {option}"), &["--fail-on", "never"])));
    let others =
        ["tree", "infer", "keys", "keys --rule missing-ttl", "keys --rule secret-in-name", "keys --where tenant=de"];
    entrants.extend(others.map(|line| with_schema(line, &[])));
    entrants.push(with_schema("keys -f parquet", &[]));
    entrants.push(with_schema("explain", &["mall:none"]));
    Ok(Trial { input: size(&dumps)?, entrants })
}

fn gzip(bench: &Bench) -> Result<Trial> {
    let pack = |mut plain, packed| {
        let mut encoder = GzEncoder::new(packed, Compression::default());
        io::copy(&mut plain, &mut encoder)?;
        encoder.try_finish()
    };
    compressed(bench, ["gzip", "igzip"], "shop.rdb.gz", pack)
}

fn zstd(bench: &Bench) -> Result<Trial> {
    compressed(bench, ["zstd", "zstd"], "shop.rdb.zst", |plain, packed| zstd::stream::copy_encode(plain, packed, 0))
}

/// The usual `tool` feeds the peer. The `fastest` only decompresses, which is the least that reading can cost.
fn compressed(
    bench: &Bench,
    [tool, fastest]: [&str; 2],
    name: &str,
    pack: fn(File, File) -> io::Result<()>,
) -> Result<Trial> {
    let plain = bench.inputs.shop_dump()?;
    let dump = bench.inputs.cached(name, |path| Ok(pack(File::open(plain)?, File::create(path)?)?))?;
    let pipeline = bench.find(tool).and_then(|tool| {
        Ok(shell(r#""$1" -dc "$2" | "$3" -f nil /dev/stdin"#, [tool, dump.clone().into(), bench.find("rdb")?]))
    });
    let test = bench.find(fastest).map(|fastest| vec![fastest, "-t".into(), dump.clone().into()]);
    let peers = vec![Entrant::peer(RDB, pipeline), Entrant::peer(&format!("{fastest} -t"), test)];
    trial(bench, &[dump], &bench.inputs.shop_schema()?, peers)
}

/// Plain servers that split the slots between them, which are far quicker to start than a Cluster of that size.
struct Shards(Vec<Server>);

impl Target for Shards {
    fn shards(&self) -> Vec<(Range<usize>, &Server)> {
        let edge = |index| index * 16_384 / self.0.len();
        self.0.iter().enumerate().map(|(index, server)| (edge(index)..edge(index + 1), server)).collect()
    }
}

fn shards(bench: &Bench) -> Result<Trial> {
    let (folder, dumps) = shard_dumps(bench)?;
    let trial = trial(bench, &[folder], &bench.inputs.shop_schema()?, peers(bench, &dumps))?;
    Ok(Trial { input: size(&dumps)?, ..trial })
}

/// The folder of the shop's shards, and the dumps in it.
fn shard_dumps(bench: &Bench) -> Result<(PathBuf, Vec<PathBuf>)> {
    let files = |dir: &Path| (0..100).map(|index| dir.join(format!("shard-{index:02}.rdb"))).collect::<Vec<_>>();
    let dir = bench.inputs.cached("shards", |dir| {
        fs::create_dir(dir)?;
        let shards = Shards(files(dir).iter().map(|_| bench.inputs.settings().start()).collect());
        Shop::new(bench.inputs.keys).load(&shards);
        for (server, file) in shards.0.iter().zip(files(dir)) {
            fs::copy(server.save(), file)?;
        }
        Ok(())
    })?;
    let dumps = files(&dir);
    Ok((dir, dumps))
}

fn trial(bench: &Bench, dumps: &[PathBuf], schema: &Path, mut entrants: Vec<Entrant>) -> Result<Trial> {
    entrants.extend([
        audit(bench, "audit", dumps, Some(schema)),
        audit(bench, "audit --no-schema", dumps, None),
        keyward(bench, "advise", &["advise"], dumps, Some(schema)),
        keyward(bench, "keys --format jsonl", &["keys", "--format", "jsonl"], dumps, Some(schema)),
    ]);
    Ok(Trial { input: size(dumps)?, entrants })
}

fn audit(bench: &Bench, label: &str, dumps: &[PathBuf], schema: Option<&Path>) -> Entrant {
    keyward(bench, label, &["audit", "--fail-on", "never"], dumps, schema)
}

fn keyward(bench: &Bench, label: &str, words: &[&str], dumps: &[PathBuf], schema: Option<&Path>) -> Entrant {
    let mut command = vec![OsString::from(&bench.keyward)];
    command.extend(words.iter().map(OsString::from).chain(dumps.iter().map(OsString::from)));
    command.extend(schema.map_or(vec!["--no-schema".into()], |schema| vec!["-s".into(), schema.into()]));
    Entrant::keyward(&format!("keyward {label}"), command)
}

/// Each peer takes one dump at a time, so several go through a loop.
fn peers(bench: &Bench, dumps: &[PathBuf]) -> Vec<Entrant> {
    let peer = |label: &str| {
        let mut words = label.split(' ');
        let command = bench.find(words.next().unwrap_or_default()).map(|program| match dumps {
            [dump] => [program].into_iter().chain(words.map(OsString::from)).chain([dump.into()]).collect(),
            _ => {
                let options = words.collect::<Vec<_>>().join(" ");
                let script = format!(r#"peer=$1; shift; for dump; do "$peer" {options} "$dump" || exit; done"#);
                shell(&script, [program].into_iter().chain(dumps.iter().map(OsString::from)))
            }
        });
        Entrant::peer(label, command)
    };
    vec![peer(RDB), peer(CHECK_RDB)]
}

fn shell(script: &str, arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    ["sh", "-c", script, "sh"].map(OsString::from).into_iter().chain(arguments).collect()
}

fn size(dumps: &[PathBuf]) -> Result<String> {
    let total: u64 = dumps.iter().map(|dump| Ok(dump.metadata()?.len())).sum::<io::Result<_>>()?;
    Ok(table::bytes(total as f64))
}
