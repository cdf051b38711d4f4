//! Auditing a running server, beside `redis-cli --memkeys`: speed, the server's share, and what other clients feel.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use keyward_testkit::{Proxy, Server, Shop};
use serde_json::Value;

use super::{BESIDE_A_PEER, Bench, Case, Suite, listed, tabulate};
use crate::measure::{self, Usage};
use crate::{shapes, table};

pub const SUITE: Suite = Suite { name: "live", default_keys: 1_000_000, cases: || listed(CASES), run };

const WINDOW: Duration = Duration::from_secs(2);
const COVERAGE_RUNS: usize = 100;
pub const DATABASES: u64 = 1000;

type Measure = fn(&Stage<'_>) -> Result<Vec<[String; 5]>>;

const CASES: &[Case<Measure>] = &[
    ("full", "A full audit of an idle server, and its memory", full),
    ("snapshot", "The main thread's CPU time for --snapshot", snapshot),
    ("sample", "A sample of one key in a hundred: speed, and how often its intervals hold", sample),
    ("latency", "The p99 of a light client during an audit", latency),
    ("throughput", "The throughput of a saturating client during an audit", throughput),
    ("far", "An audit, `keys` and `explain` over links with 1 ms and 20 ms of delay", far),
    ("small", "An audit of 200 keys", small),
    ("databases", "A tenth of the keys in 1,000 databases, near and 20 ms away", databases),
    ("shapes", "Names of 200 bytes, and collections of 10,000 elements", other_shapes),
];

struct Stage<'b> {
    bench: &'b Bench,
    server: Server,
    schema: PathBuf,
}

fn run(bench: &Bench, picked: &[&str]) -> Result<String> {
    let server = bench.inputs.settings().dump(bench.inputs.shop_dump()?).start();
    let stage = Stage { bench, server, schema: bench.inputs.shop_schema()? };
    tabulate(BESIDE_A_PEER, CASES, picked, |measure| measure(&stage))
}

impl Stage<'_> {
    fn beside(&self, server: Server) -> Self {
        Self { bench: self.bench, server, schema: self.schema.clone() }
    }

    fn keyward(&self, words: &[&str]) -> Vec<OsString> {
        let (program, schema) = (self.bench.keyward.clone().into(), ["-s".into(), self.schema.clone().into()]);
        [program].into_iter().chain(words.iter().map(OsString::from)).chain(schema).collect()
    }

    fn audit(&self, url: &str, options: &[&str]) -> Vec<OsString> {
        self.keyward(&[&["audit", url, "--fail-on", "never"], options].concat())
    }

    /// The wall time of the command that `words` gives for an address, through a proxy with this delay.
    fn away(&self, delay_ms: u64, words: impl Fn(&Proxy) -> Result<Vec<OsString>>, runs: u32) -> Result<f64> {
        let proxy = Proxy::to(&self.server);
        proxy.delay(Duration::from_millis(delay_ms));
        self.race([words(&proxy)?], runs).map(|[(usage, _)]| usage.wall_seconds)
    }

    fn audit_away(&self, delay_ms: u64) -> Result<f64> {
        self.away(delay_ms, |proxy| Ok(self.audit(&proxy.url(), &[])), self.bench.runs.min(2))
    }

    /// Wall times: ours, and that of `--memkeys --count 1000` with these further options.
    fn audit_and_memkeys(&self, options: &str) -> Result<[f64; 2]> {
        let peer = self.tool("redis-cli", self.server.port(), format!("--memkeys --count 1000 {options}").trim())?;
        let usages = self.race([self.audit(&self.server.url(), &[]), peer], self.bench.runs)?;
        Ok(usages.map(|(usage, _)| usage.wall_seconds))
    }

    fn tool(&self, program: &str, port: u16, options: &str) -> Result<Vec<OsString>> {
        let words = format!("-p {port} {options}");
        let program = self.bench.find(program).map_err(|reason| anyhow!(reason))?;
        Ok([program].into_iter().chain(words.split(' ').map(OsString::from)).collect())
    }

    fn memkeys(&self, port: u16) -> Result<Vec<OsString>> {
        self.tool("redis-cli", port, "--memkeys --count 1000")
    }

    fn figure(&self, field: &str) -> Result<f64> {
        Ok(self.server.info(field).with_context(|| format!("INFO lacks {field}"))?.parse()?)
    }

    /// For each command, its best usage, and the least CPU time that it cost the server's main thread.
    fn race<const N: usize>(&self, commands: [Vec<OsString>; N], runs: u32) -> Result<[(Usage, f64); N]> {
        let cpu = || {
            Ok::<_, anyhow::Error>(self.figure("used_cpu_sys_main_thread")? + self.figure("used_cpu_user_main_thread")?)
        };
        let mut samples = [(); N].map(|()| (Vec::new(), f64::MAX));
        for _ in 0..runs {
            for (command, (usages, least)) in commands.iter().zip(&mut samples) {
                let before = cpu()?;
                usages.push(measure::run(command)?);
                *least = least.min(cpu()? - before);
            }
        }
        Ok(samples.map(|(usages, least)| (measure::best(&usages), least)))
    }

    /// The medians of what `observe` gives alone and while audits run back to back.
    fn alone_and_audited(&self, observe: impl Fn(&mut dyn FnMut() -> Result<()>) -> Result<f64>) -> Result<[f64; 2]> {
        let command = self.audit(&self.server.url(), &[]);
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..self.bench.runs {
            samples[0].push(observe(&mut || Ok(()))?);
            let mut audit = Background::start(&command)?;
            samples[1].push(observe(&mut || {
                if let Some(status) = audit.0.try_wait()? {
                    ensure!(status.success(), "the audit failed");
                    audit = Background::start(&command)?;
                }
                Ok(())
            })?);
        }
        Ok(samples.map(|samples| quantile(samples, 0.5)))
    }
}

struct Background(Child);

impl Background {
    fn start(command: &[OsString]) -> Result<Self> {
        Ok(Self(Command::new(&command[0]).args(&command[1..]).stdout(Stdio::null()).spawn()?))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // Both fail only when it is already gone.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share) as usize]
}

pub fn speedup(measure: &str, ours: f64, theirs: f64, target: &str) -> [String; 5] {
    [measure.into(), table::seconds(ours), table::seconds(theirs), format!("{:.2}×", theirs / ours), target.into()]
}

fn full(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let (url, port) = (stage.server.url(), stage.server.port());
    let [ours, peer] = stage.race([stage.audit(&url, &[]), stage.memkeys(port)?], stage.bench.runs)?;
    let [plain] = stage.race([stage.tool("redis-cli", port, "--memkeys")?], 1)?;
    let [our_peak, their_peak] = [ours.0, peer.0].map(|usage| table::bytes(usage.peak_bytes));
    Ok(vec![
        speedup("Full audit, beside `--memkeys` (one run)", ours.0.wall_seconds, plain.0.wall_seconds, "2.5×"),
        speedup("Full audit, beside `--memkeys --count 1000`", ours.0.wall_seconds, peer.0.wall_seconds, "1.35×"),
        speedup("The server's CPU time for the same", ours.1, peer.1, ""),
        speedup("The client's CPU time for the same", ours.0.cpu_seconds, peer.0.cpu_seconds, ""),
        ["Peak memory".into(), our_peak, their_peak, String::new(), "under 64 MB".into()],
    ])
}

fn snapshot(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let commands = [stage.audit(&stage.server.url(), &["--snapshot"]), stage.memkeys(stage.server.port())?];
    let [ours, peer] = stage.race(commands, stage.bench.runs)?;
    Ok(vec![
        speedup("`--snapshot`: main-thread CPU, beside `--memkeys --count 1000`", ours.1, peer.1, "5×"),
        speedup("`--snapshot`: time, with no sync delay", ours.0.wall_seconds, peer.0.wall_seconds, ""),
    ])
}

fn sample(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let (url, size) = (stage.server.url(), (stage.bench.inputs.keys / 100).to_string());
    let commands = [stage.audit(&url, &["--sample", &size, "-f", "json"]), stage.audit(&url, &["-f", "json"])];
    let [sampled, whole] = stage.race(commands.clone(), stage.bench.runs)?;
    let families = |command: &[OsString]| -> Result<Vec<Value>> {
        let mut report: Value =
            serde_json::from_slice(&Command::new(&command[0]).args(&command[1..]).output()?.stdout)?;
        let all: Vec<Value> = serde_json::from_value(report["families"].take())?;
        Ok(all.into_iter().filter(|family| family["declared"] == true).collect())
    };
    let truth = families(&commands[1])?;
    let samples: Vec<Value> = (0..COVERAGE_RUNS).map(|_| families(&commands[0])).collect::<Result<Vec<_>>>()?.concat();
    let coverage = |figure: &str| {
        let holds = samples.iter().filter_map(|family| {
            let (truth, interval) =
                (truth.iter().find(|whole| whole["name"] == family["name"])?, &family["intervals"][figure]);
            Some((interval["low"].as_u64()?..=interval["high"].as_u64()?).contains(&truth[figure].as_u64()?))
        });
        let holds: Vec<bool> = holds.collect();
        let (held, all) = (holds.iter().filter(|&&holds| holds).count(), holds.len());
        let share = format!("{:.1}%", held as f64 * 100.0 / all as f64);
        [
            format!("Intervals for a family's {figure} that hold"),
            held.to_string(),
            all.to_string(),
            share,
            "about 95%".into(),
        ]
    };
    let title = format!("`--sample {size}`, beside the full audit");
    Ok(vec![speedup(&title, sampled.0.wall_seconds, whole.0.wall_seconds, "20×"), coverage("keys"), coverage("memory")])
}

fn latency(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let [alone, audited] = stage.alone_and_audited(|keep_auditing| {
        let (mut client, start, mut waits) = (TcpStream::connect(stage.server.address())?, Instant::now(), Vec::new());
        while start.elapsed() < WINDOW {
            let sent = Instant::now();
            client.write_all(b"GET absent\r\n")?;
            client.read_exact(&mut [0; b"$-1\r\n".len()])?;
            waits.push(sent.elapsed().as_secs_f64());
            keep_auditing()?;
            sleep(Duration::from_millis(1));
        }
        Ok(quantile(waits, 0.99))
    })?;
    let [rise, audited, alone] = [audited - alone, audited, alone].map(|seconds| format!("{:.2} ms", seconds * 1e3));
    Ok(vec![["A light client's p99, beside no audit".into(), audited, alone, format!("+{rise}"), "under +2 ms".into()]])
}

fn throughput(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let _load =
        Background::start(&stage.tool("redis-benchmark", stage.server.port(), "-l -q -n 100000000 -t get -P 8")?)?;
    let [alone, audited] = stage.alone_and_audited(|keep_auditing| {
        // Its key does not exist, while all of the audit's do.
        let (before, start) = (stage.figure("keyspace_misses")?, Instant::now());
        while start.elapsed() < WINDOW {
            keep_auditing()?;
            sleep(Duration::from_millis(20));
        }
        Ok((stage.figure("keyspace_misses")? - before) / start.elapsed().as_secs_f64())
    })?;
    let kept = format!("{:.0}%", audited / alone * 100.0);
    Ok(vec![[
        "A saturating client's GETs a second, beside no audit".into(),
        format!("{audited:.0}"),
        format!("{alone:.0}"),
        kept,
        "75%".into(),
    ]])
}

/// The peers take a round trip or more for each page, so they run once, and over the shorter link only.
fn far(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let memkeys = stage.away(1, |proxy| stage.memkeys(proxy.port()), 1)?;
    let scan = stage.away(1, |proxy| stage.tool("redis-cli", proxy.port(), "--scan --count 1000"), 1)?;
    let ours = |delay_ms, words: &[&str]| {
        stage.away(delay_ms, |proxy| Ok(stage.keyward(&[words, &[&proxy.url()]].concat())), stage.bench.runs.min(2))
    };
    let explain = ["explain", "mall:cart:user:1"];
    Ok(vec![
        speedup("1 ms away, beside `--memkeys --count 1000`", stage.audit_away(1)?, memkeys, ""),
        speedup("20 ms away, beside no delay", stage.audit_away(20)?, stage.audit_away(0)?, ""),
        speedup("`keys` 1 ms away, beside `--scan --count 1000`", ours(1, &["keys"])?, scan, ""),
        speedup("`keys` 20 ms away, beside no delay", ours(20, &["keys"])?, ours(0, &["keys"])?, ""),
        speedup("`explain` 20 ms away, beside one round trip", ours(20, &explain)?, 0.02, ""),
    ])
}

fn small(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let stage = stage.beside(stage.bench.inputs.settings().start());
    Shop::new(200).load(&stage.server);
    let [ours, peer] = stage.audit_and_memkeys("")?;
    Ok(vec![speedup("200 keys, beside `--memkeys --count 1000`", ours, peer, "under 20 ms")])
}

/// A tenth as many keys as the shop has, all cached products, spread over so many databases.
pub fn server_with_databases(bench: &Bench, databases: u64) -> Server {
    shapes::across_databases(bench.inputs.settings(), bench.inputs.keys / 10, databases, "mall:cache:product:")
}

fn databases(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let [many, one] = [DATABASES, 1].map(|count| stage.beside(server_with_databases(stage.bench, count)));
    let row = |delay_ms| {
        let title = format!("1,000 databases {delay_ms} ms away, beside the same keys in one");
        Ok(speedup(&title, many.audit_away(delay_ms)?, one.audit_away(delay_ms)?, ""))
    };
    [0, 20].into_iter().map(row).collect()
}

fn other_shapes(stage: &Stage<'_>) -> Result<Vec<[String; 5]>> {
    let inputs = &stage.bench.inputs;
    let row = |title, fill: shapes::Fill, options| {
        let schema = inputs.schema("shapes", shapes::SCHEMA)?;
        let stage = Stage { schema, ..stage.beside(inputs.settings().start()) };
        fill(&stage.server, inputs.keys);
        stage.audit_and_memkeys(options).map(|[ours, peer]| speedup(title, ours, peer, ""))
    };
    Ok(vec![
        row("200-byte names, beside `--memkeys --count 1000`", shapes::long_names, "")?,
        row("Large collections, beside the same with 1,024 samples", shapes::collections, "--memkeys-samples 1024")?,
    ])
}
