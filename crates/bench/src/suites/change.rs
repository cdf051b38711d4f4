//! Changing a third of the shop's keys, beside what people run today. Every run starts from a freshly loaded server.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use keyward_testkit::{Proxy, Server, Shop, wait_until};
use tempfile::TempDir;

use super::live::{DATABASES, server_with_databases, speedup};
use super::{BESIDE_A_PEER, Bench, Case, Suite, listed, tabulate};
use crate::inputs::Inputs;
use crate::measure::{self, Usage};
use crate::table::{bytes, seconds};

pub const SUITE: Suite = Suite {
    name: "change",
    default_keys: 1_000_000,
    cases: || listed(CASES),
    run: |bench, picked| tabulate(BESIDE_A_PEER, CASES, picked, |measure| measure(bench)),
};

const OLD: &str = "mall:cache:product:";
const NEW: &str = "shop:cache:product:";

type Measure = fn(&Bench) -> Result<Vec<[String; 5]>>;

const CASES: &[Case<Measure>] = &[
    ("purge", "With and without undo, beside redis-cli --scan | xargs redis-cli unlink", purge),
    ("rename", "Beside a loop of SCAN and one RENAMENX for each key", rename),
    ("restore", "Every key, and one tenant of five times as many, beside rdb -f protocol | redis-cli --pipe", restore),
    ("far", "Each change and its undo over links with 1 ms and 20 ms of delay", far),
    ("shards", "Three shards 20 ms away, beside release 337107c, which must be on PATH as keyward-before", shards),
    ("databases", "The same for a tenth of the keys in 1,000 databases", databases),
    ("memory", "Peak memory when five times as many keys are all selected", memory),
];

struct Stage<'b> {
    bench: &'b Bench,
    server: Server,
    /// On a disk, as the system's temporary folder may not be, so that syncs cost what they do.
    journals: TempDir,
}

impl<'b> Stage<'b> {
    fn new(bench: &'b Bench, inputs: &Inputs) -> Result<Self> {
        Self::on(bench, inputs.settings().dump(inputs.shop_dump()?).start())
    }

    fn on(bench: &'b Bench, server: Server) -> Result<Self> {
        Ok(Self { bench, server, journals: TempDir::new_in(bench.inputs.shop_schema()?.with_file_name(""))? })
    }

    fn keyward(&self, command: &str, journal: &str, options: &[&str]) -> Result<Usage> {
        self.keyward_at(&self.server.url(), command, journal, options)
    }

    /// One run of each command and of its undo, with the seconds that they took.
    fn there_and_back(&self, delay_ms: u64) -> Result<Vec<(String, f64)>> {
        let proxy = Proxy::to(&self.server);
        proxy.delay(Duration::from_millis(delay_ms));
        let (glob, from, to) = (format!("{OLD}*"), format!("{OLD}{{rest:any}}"), format!("{NEW}{{rest}}"));
        let mut times = Vec::new();
        for (command, options) in [
            ("purge", &["--match", &glob][..]),
            ("rename", &["--from", &from, "--to", &to]),
            ("fix-ttl", &["--match", &glob]),
        ] {
            let time = |name, options| self.keyward_at(&proxy.url(), name, &format!("{command}-{delay_ms}"), options);
            times.push((format!("`{command}`"), time(command, options)?.wall_seconds));
            times.push((format!("Undo of `{command}`"), time("undo", &[])?.wall_seconds));
        }
        Ok(times)
    }

    fn keyward_at(&self, url: &str, command: &str, journal: &str, options: &[&str]) -> Result<Usage> {
        let mut words: Vec<OsString> = vec![self.bench.keyward.clone().into(), command.into(), url.into()];
        words.extend(["--apply".into(), "--schema".into(), self.bench.inputs.shop_schema()?.into()]);
        words.extend(["--journal".into(), self.journals.path().join(journal).into()]);
        words.extend(options.iter().map(OsString::from));
        measure::run(&words)
    }
}

type Entrant<'e> = &'e dyn Fn(&Stage<'_>) -> Result<f64>;

/// The least seconds that each took to leave no key under the old prefix.
fn race<const N: usize>(bench: &Bench, entrants: [Entrant<'_>; N]) -> Result<[f64; N]> {
    let mut best = [f64::MAX; N];
    for _ in 0..bench.runs {
        for (entrant, best) in entrants.iter().zip(&mut best) {
            let stage = Stage::new(bench, &bench.inputs)?;
            *best = best.min(entrant(&stage)?);
            ensure!(stage.server.query::<Vec<Vec<u8>>>(&["KEYS", &format!("{OLD}*")]).is_empty(), "keys were left");
        }
    }
    Ok(best)
}

fn purge(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let (cli, glob) = (bench.find("redis-cli").map_err(|reason| anyhow!(reason))?, format!("{OLD}*"));
    let pipeline = |stage: &Stage<'_>| {
        let script = r#""$0" -p "$1" --scan --count 1000 --pattern "$2" | xargs "$0" -p "$1" unlink"#;
        let port = stage.server.port().to_string();
        Ok(measure::run(&["sh".into(), "-c".into(), script.into(), cli.clone(), port.into(), (&glob).into()])?
            .wall_seconds)
    };
    let bare = |stage: &Stage<'_>| Ok(stage.keyward("purge", "j", &["--match", &glob, "--no-undo"])?.wall_seconds);
    let saving = |stage: &Stage<'_>| Ok(stage.keyward("purge", "j", &["--match", &glob])?.wall_seconds);
    let [peer, bare, saving] = race(bench, [&pipeline, &bare, &saving])?;
    let row = |measure: &str, ours, result, target: &str| {
        [measure.into(), seconds(ours), seconds(peer), result, target.into()]
    };
    Ok(vec![
        row(
            "`purge --no-undo`, beside `--scan --count 1000` and `xargs unlink`",
            bare,
            format!("{:.2}×", peer / bare),
            "1.5×",
        ),
        row("`purge`, beside the same", saving, format!("{:.2}× its time", saving / peer), "at most 1.75× its time"),
    ])
}

fn rename(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let (from, to) = (format!("{OLD}{{rest:any}}"), format!("{NEW}{{rest}}"));
    let ours = |stage: &Stage<'_>| Ok(stage.keyward("rename", "j", &["--from", &from, "--to", &to])?.wall_seconds);
    let [peer, ours] = race(bench, [&rename_loop, &ours])?;
    Ok(vec![speedup("`rename`, beside a loop of SCAN and RENAMENX", ours, peer, "10×")])
}

/// The quickest that such a loop can be: compiled, on a bare socket, with MATCH and COUNT 1000.
fn rename_loop(stage: &Stage<'_>) -> Result<f64> {
    let (start, socket) = (Instant::now(), TcpStream::connect(stage.server.address())?);
    socket.set_nodelay(true)?;
    let mut replies = BufReader::new(&socket).lines();
    let mut line = |skipped| replies.nth(skipped).ok_or_else(|| anyhow!("the server hung up"));
    let mut cursor = String::from("0");
    loop {
        (&socket).write_all(format!("SCAN {cursor} MATCH {OLD}* COUNT 1000\r\n").as_bytes())?;
        cursor = line(2)??;
        let names: Vec<String> = (0..line(0)??[1..].parse()?).map(|_: usize| Ok(line(1)??)).collect::<Result<_>>()?;
        for name in names {
            (&socket).write_all(format!("RENAMENX {name} {NEW}{}\r\n", &name[OLD.len()..]).as_bytes())?;
            line(0)??;
        }
        if cursor == "0" {
            return Ok(start.elapsed().as_secs_f64());
        }
    }
}

fn restore(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let [rdb, cli] = ["rdb", "redis-cli"].map(|program| bench.find(program).map_err(|reason| anyhow!(reason)));
    let (rdb, cli, larger) = (rdb?, cli?, larger_inputs(bench)?);
    let mut rows = Vec::new();
    for (what, inputs, selector, filter, target) in [
        ("every key", &bench.inputs, &[][..], "", "1×"),
        ("one tenant", &larger, &["--where", "tenant=de"], "--keys ^mall:de:", "3×"),
    ] {
        let (dump, mut ours, mut theirs) = (inputs.shop_dump()?, Vec::new(), Vec::new());
        for _ in 0..bench.runs {
            let stage = Stage::on(bench, inputs.settings().start())?;
            let url = stage.server.url();
            ours.push(stage.keyward_at(
                &dump.to_string_lossy(),
                "restore",
                "j",
                &[&["--into", &url], selector].concat(),
            )?);
            let empty = inputs.settings().start();
            let script = format!(r#""$0" -f protocol {filter} "$1" | "$2" -p {} --pipe"#, empty.port());
            theirs.push(measure::run(&[
                "sh".into(),
                "-c".into(),
                script.into(),
                rdb.clone(),
                (&dump).into(),
                cli.clone(),
            ])?);
        }
        let (ours, theirs) = (measure::best(&ours), measure::best(&theirs));
        let measure = format!("`restore` of {what} of {} ({}), beside the pipe", inputs.keys, bytes(ours.peak_bytes));
        rows.push(speedup(&measure, ours.wall_seconds, theirs.wall_seconds, target));
    }
    Ok(rows)
}

/// The shop with five times as many keys.
fn larger_inputs(bench: &Bench) -> Result<Inputs> {
    let dump = bench.inputs.shop_dump()?;
    Inputs::new(dump.ancestors().nth(2).ok_or_else(|| anyhow!("the inputs have no folder"))?, bench.inputs.keys * 5)
}

fn compare(ours: Vec<(String, f64)>, plain: &[(String, f64)], setting: &str) -> Vec<[String; 5]> {
    let row = |((what, ours), &(_, plain))| speedup(&format!("{what} {setting}"), ours, plain, "");
    ours.into_iter().zip(plain).map(row).collect()
}

fn far(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let stage = Stage::new(bench, &bench.inputs)?;
    let near = stage.there_and_back(0)?;
    let rows = |ms| Ok(compare(stage.there_and_back(ms)?, &near, &format!("{ms} ms away, beside no delay")));
    Ok([1, 20].into_iter().map(rows).collect::<Result<Vec<_>>>()?.concat())
}

/// One run of each, since the link and not the machine sets the time. A move takes so long that a tenth of the keys do.
fn shards(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let before = bench.find("keyward-before").map_err(|reason| anyhow!(reason))?;
    let (glob, from, to) = (format!("{OLD}*"), format!("{OLD}{{rest:any}}"), format!("{NEW}{{rest}}"));
    let mut rows = Vec::new();
    for (what, keys, words, target) in [
        ("`purge`", bench.inputs.keys, &["purge", "--match", &glob][..], "2.5×"),
        ("Moves across slots", bench.inputs.keys / 10, &["rename", "--from", &from, "--to", &to], "3×"),
    ] {
        let time = |keyward: OsString| {
            let (cluster, schema) = (bench.inputs.settings().start_cluster(3, 0), bench.inputs.shop_schema()?);
            Shop::new(keys).load(&cluster);
            let (proxies, journals) =
                (Vec::from_iter(cluster.nodes().map(Proxy::to)), TempDir::new_in(schema.with_file_name(""))?);
            let mut command = Vec::from_iter([keyward].into_iter().chain(words.iter().map(OsString::from)));
            command.extend([proxies[0].url().into(), "--apply".into(), "--schema".into(), schema.into()]);
            command.extend(["--journal".into(), journals.path().join("j").into()]);
            for (node, proxy) in cluster.nodes().zip(&proxies) {
                proxy.delay(Duration::from_millis(20));
                node.run(&["CONFIG", "SET", "cluster-announce-port", &proxy.port().to_string()]);
            }
            wait_until("every node gives out the addresses of the proxies", || {
                let mut lists = cluster.nodes().map(|node| node.query::<String>(&["CLUSTER", "NODES"]));
                lists.all(|list| proxies.iter().all(|proxy| list.contains(&format!(":{}@", proxy.port()))))
            });
            let seconds = measure::run(&command)?.wall_seconds;
            ensure!(
                cluster.nodes().all(|node| node.query::<Vec<Vec<u8>>>(&["KEYS", &glob]).is_empty()),
                "keys were left"
            );
            Ok(seconds)
        };
        let (ours, theirs) = (time(bench.keyward.clone().into())?, time(before.clone())?);
        rows.push(speedup(
            &format!("{what}, on three shards with {keys} keys 20 ms away, beside 337107c"),
            ours,
            theirs,
            target,
        ));
    }
    Ok(rows)
}

fn databases(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let times = |databases| Stage::on(bench, server_with_databases(bench, databases))?.there_and_back(1);
    Ok(compare(times(DATABASES)?, &times(1)?, "in 1,000 databases 1 ms away, beside one database"))
}

/// One run of each.
fn memory(bench: &Bench) -> Result<Vec<[String; 5]>> {
    let stage = Stage::new(bench, &larger_inputs(bench)?)?;
    let keys: u64 = stage.server.query(&["DBSIZE"]);
    let mut rows = Vec::new();
    for (command, options) in
        [("rename", &["--from", "{name:any}", "--to", "v2:{name}"][..]), ("purge", &["--match", "*"])]
    {
        let usages = [stage.keyward(command, command, options)?, stage.keyward("undo", command, &[])?];
        rows.extend([format!("`{command}` of {keys} keys"), "Its `undo`".into()].into_iter().zip(usages).map(
            |(what, usage)| {
                let measure = format!("{what} ({}): peak memory", seconds(usage.wall_seconds));
                [measure, bytes(usage.peak_bytes), String::new(), String::new(), "under 128 MB".into()]
            },
        ));
    }
    Ok(rows)
}
