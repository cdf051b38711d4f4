//! Keeping watch: `watch` under `redis-benchmark` beside `redis-cli monitor`, and `serve` while it audits.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use keyward_testkit::{Process, Server, Shop, wait_until};
use serde_json::Value;

use super::{Bench, Case, Suite, listed, tabulate};
use crate::table;

type Measure = fn(&Bench) -> Result<Vec<[String; 3]>>;

const CASES: &[Case<Measure>] = &[
    ("traffic", "watch under redis-benchmark: its counts, and its CPU time", traffic),
    ("scrape", "Scrapes of serve during a scan", scrape),
    ("audits", "The memory of serve over 200 audits", audits),
];

pub const SUITE: Suite = Suite {
    name: "watch",
    default_keys: 1_000_000,
    cases: || listed(CASES),
    run: |bench, picked| {
        tabulate("| Measure | Result | Target |\n|---|--:|---|\n", CASES, picked, |measure| measure(bench))
    },
};

/// The processor time that it has used, from Linux's /proc, which counts in ticks of 10 ms.
fn cpu_seconds(process: &Process) -> Result<f64> {
    const USER_TICKS: usize = 14;
    const SYSTEM_TICKS: usize = 15;
    Ok((stat(process, USER_TICKS)? + stat(process, SYSTEM_TICKS)?) / 100.0)
}

fn resident_bytes(process: &Process) -> Result<f64> {
    const RESIDENT_PAGES: usize = 24;
    Ok(stat(process, RESIDENT_PAGES)? * 4096.0)
}

fn stat(process: &Process, column: usize) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.0.id()))?;
    Ok(stat.split(' ').nth(column - 1).context("/proc lacks a column")?.parse()?)
}

fn traffic(bench: &Bench) -> Result<Vec<[String; 3]>> {
    let tool = |name| bench.find(name).map(Command::new).map_err(|reason| anyhow!(reason));
    let (each, mut rows) = (bench.inputs.keys / 1000 * 1000, Vec::new());
    let schema =
        bench.inputs.schema("benchmark", "version = 1\nkeys.key = { pattern = 'key:{id:int}', ttl = '1h' }")?;
    for label in ["redis-cli monitor", "watch", "watch --no-schema"] {
        let server = bench.inputs.settings().start();
        let mut command = Command::new(&bench.keyward);
        command.args(["watch", &server.url(), "-d", "10m", "--ignore-cost", "-f", "json"]).stdout(Stdio::piped());
        match label {
            "watch" => _ = command.arg("-s").arg(&schema),
            "watch --no-schema" => _ = command.arg("--no-schema"),
            _ => {
                command = tool("redis-cli")?;
                command.args(["-p", &server.port().to_string(), "monitor"]).stdout(Stdio::null());
            }
        }
        let mut watcher = Process(command.spawn()?);
        let feed = || {
            server.query::<String>(&["CLIENT", "LIST"]).lines().find(|line| line.contains("flags=O")).map(String::from)
        };
        wait_until("MONITOR starts", || feed().is_some());
        let (load, start) = (format!("-p {} -t set,get -n {each} -r 1000000 -P 20 -q", server.port()), Instant::now());
        ensure!(tool("redis-benchmark")?.args(load.split(' ')).output()?.status.success(), "redis-benchmark failed");
        let rate = 2.0 * each as f64 / start.elapsed().as_secs_f64();
        wait_until("the feed has been read", || feed().is_none_or(|line| line.contains(" omem=0 ")));
        let result = format!("{rate:.0} commands/s, {:.2} s of CPU", cpu_seconds(&watcher)?);
        rows.push([format!("`{label}` under `redis-benchmark -P 20`"), result, "Keeps up".into()]);
        if let Some(output) = watcher.0.stdout.take() {
            Command::new("kill").args(["-INT", &watcher.0.id().to_string()]).status()?;
            let report: Value = serde_json::from_reader(BufReader::new(output))?;
            let (reads, writes) = (&report["totals"]["reads"], &report["totals"]["writes"]);
            ensure!(
                report["complete"] == true && *reads == each && *writes == each,
                "{label} missed commands: {report}"
            );
            rows.push(["Reads and writes counted".into(), format!("{reads} and {writes}"), format!("{each} each")]);
        }
    }
    Ok(rows)
}

fn serve(bench: &Bench, server: &Server) -> Result<(Process, String)> {
    let mut command = Command::new(&bench.keyward);
    command.args(["serve", &server.url(), "--listen", "0", "--interval", "1ms", "-s"]).arg(bench.inputs.shop_schema()?);
    let (mut process, mut line) = (Process(command.stdout(Stdio::piped()).spawn()?), String::new());
    BufReader::new(process.0.stdout.take().context("no output")?).read_line(&mut line)?;
    Ok((process, line.split('/').nth(2).context("serve did not start")?.into()))
}

/// Scrapes, and gives the number of complete audits.
fn audits_done(address: &str) -> Result<u32> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut reply)?;
    ensure!(!reply.contains("keyward_audit_success 0"), "an audit failed");
    let count = reply.lines().find_map(|line| line.strip_prefix("keyward_audits_total{result=\"success\"} "));
    Ok(count.context("the metrics lack the audits")?.parse()?)
}

fn pause() {
    std::thread::sleep(std::time::Duration::from_millis(20));
}

fn scrape(bench: &Bench) -> Result<Vec<[String; 3]>> {
    let server = bench.inputs.settings().dump(bench.inputs.shop_dump()?).start();
    let ((_process, address), mut times, mut done) = (serve(bench, &server)?, Vec::new(), 0);
    while done < 2 {
        pause();
        let start = Instant::now();
        done = audits_done(&address)?;
        times.push(start.elapsed());
    }
    times.sort();
    let result = format!("median {:.1?}, slowest {:.1?}", times[times.len() / 2], times[times.len() - 1]);
    Ok(vec![[format!("{} scrapes during scans", times.len()), result, "Under 50 ms".into()]])
}

fn audits(bench: &Bench) -> Result<Vec<[String; 3]>> {
    let server = bench.inputs.settings().start();
    Shop::new((bench.inputs.keys / 100).max(1000)).load(&server);
    let ((process, address), mut peaks) = (serve(bench, &server)?, [0.0_f64; 4]);
    while let Some(peak) = peaks.get_mut(audits_done(&address)? as usize / 50) {
        *peak = peak.max(resident_bytes(&process)?);
        pause();
    }
    Ok(vec![["Peak memory in each 50 of 200 audits".into(), peaks.map(table::bytes).join(", "), "Flat".into()]])
}
