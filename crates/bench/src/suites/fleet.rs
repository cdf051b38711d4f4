//! A fleet's saved reports, joined with 90 days of history into one page. No peer does this, so the targets are absolute.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Bench, Case, Suite, listed, tabulate};
use crate::{measure, table};

const INSTANCES: usize = 200;
const DAYS: i64 = 90;
const DAY_MS: i64 = 86_400_000;

/// Fills a history folder with one day's reports, which are given as files.
type Fill = fn(&Bench, &[PathBuf], &Path) -> Result<()>;

const CASES: &[Case<(&str, Fill)>] = &[
    ("joined", "200 instances, with a joined report for each of 90 days", ("joined", joined)),
    ("apart", "The same, with a report for each instance and day", ("apart", apart)),
];

/// The suite `fleet`.
pub const SUITE: Suite = Suite {
    name: "fleet",
    default_keys: 100_000,
    cases: || listed(CASES),
    run: |bench, picked| {
        tabulate("| Case | Measure | Result | Target |\n|---|---|--:|---|\n", CASES, picked, |&(name, fill)| {
            measure(bench, name, fill)
        })
    },
};

fn audit(bench: &Bench, sources: &[PathBuf], options: &[(&str, &Path)]) -> Vec<OsString> {
    let start = [bench.keyward.clone().into(), "audit".into(), "--fail-on=never".into()];
    let options = options.iter().flat_map(|(flag, path)| [flag.into(), path.into()]);
    start.into_iter().chain(sources.iter().map(Into::into)).chain(options).collect()
}

fn run(command: &[OsString]) -> Result<Vec<u8>> {
    let output = Command::new(&command[0]).args(&command[1..]).arg("--format=json").output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// Writes each instance's report of a day: the shop's, under another name and time, and a little larger each day.
fn write_day(shop: &mut Value, day: i64, folder: &Path) -> Result<Vec<PathBuf>> {
    shop["now_ms"] = (1_790_000_000_000 + day * DAY_MS).into();
    for figure in ["/totals/memory", "/families/0/memory", "/sources/0/used_memory"] {
        shop.pointer_mut(figure)
            .into_iter()
            .for_each(|bytes| *bytes = bytes.as_u64().map(|bytes| bytes + 100_000).into());
    }
    let write = |instance| {
        shop["sources"][0]["name"] = format!("cache-{instance}").into();
        let path = folder.join(format!("{instance}-{day}.json"));
        fs::write(&path, shop.to_string())?;
        Ok(path)
    };
    (0..INSTANCES).map(write).collect()
}

fn joined(bench: &Bench, reports: &[PathBuf], history: &Path) -> Result<()> {
    let name = reports[0].file_name().unwrap_or_default();
    fs::write(history.join(name), serde_json::from_slice::<Value>(&run(&audit(bench, reports, &[]))?)?.to_string())?;
    reports.iter().try_for_each(|report| Ok(fs::remove_file(report)?))
}

fn apart(_: &Bench, reports: &[PathBuf], history: &Path) -> Result<()> {
    reports.iter().try_for_each(|report| Ok(fs::rename(report, history.join(report.file_name().unwrap_or_default()))?))
}

fn measure(bench: &Bench, name: &str, fill: Fill) -> Result<Vec<[String; 4]>> {
    let shop = run(&audit(bench, &[bench.inputs.shop_dump()?], &[("--schema", &bench.inputs.shop_schema()?)]))?;
    let (mut shop, scratch): (Value, _) = (serde_json::from_slice(&shop)?, tempfile::tempdir()?);
    let [history, page] = ["history", "page.html"].map(|name| scratch.path().join(name));
    fs::create_dir(&history)?;
    for day in 0..DAYS {
        fill(bench, &write_day(&mut shop, day, scratch.path())?, &history)?;
    }
    let command = audit(bench, &write_day(&mut shop, DAYS, scratch.path())?, &[("--history", &history), ("-o", &page)]);
    let usage = measure::best(&(0..bench.runs).map(|_| measure::run(&command)).collect::<Result<Vec<_>>>()?);
    let rows = [
        ("Wall", table::seconds(usage.wall_seconds), "Under 5 s"),
        ("Peak memory", table::bytes(usage.peak_bytes), "Under 256 MB"),
        ("Page", table::bytes(page.metadata()?.len() as f64), "Under 5 MB"),
    ];
    Ok(rows.map(|(measure, result, target)| [name.into(), measure.into(), result, target.into()]).into())
}
