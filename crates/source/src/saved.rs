//! Reports that an earlier audit saved as JSON.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use keyward_audit::Report;
use keyward_audit::report::Source;
use keyward_core::Address;
use keyward_core::Interrupt;
use keyward_s3::{Download, Location, Store};

/// What a report calls a dump that was piped in.
pub const STANDARD_INPUT: &str = "standard input";

/// A dump never starts with a brace, or with a byte-order mark. An object in a bucket is told by its name.
pub fn is_report(path: &Path) -> bool {
    if let Some(location) = in_bucket(path) {
        return location.ends_with(".json");
    }
    let mut first = [0];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok()
        && matches!(first, [b'{' | 0xef])
}

/// Opens a report that any release saved.
pub fn open_report(path: &Path) -> Result<Report> {
    let open = || anyhow::Ok(Report::open(&in_bucket(path).map_or_else(|| Ok(fs::read(path)?), download)?)?);
    open().with_context(|| format!("can't read {}", path.display()))
}

/// Opens a report, and names its instance. That of a piped dump has no name of its own, so it takes the file's.
pub fn open_instance(path: &Path, name: Option<&str>) -> Result<Report> {
    let mut report = open_report(path)?;
    if report.instances.is_empty() {
        report.sources.iter_mut().for_each(|source| identify(source, name.is_some()));
    }
    match name {
        Some(name) if !report.instances.is_empty() => {
            bail!("{} holds several instances, so it can't be named {name}", path.display())
        }
        Some(name) => report.name_instance(name),
        None if report.all_instances()[0].name == STANDARD_INPUT && report.instances.is_empty() => {
            report.name_instance(&path.with_extension("").display().to_string());
        }
        None => {}
    }
    Ok(report)
}

/// Sets what tells a saved source's server from others. Reports made on two machines may share an address such as
/// `localhost`, so one that `is_named` on joining goes by its server's ids alone.
fn identify(source: &mut Source, is_named: bool) {
    if is_named {
        source.holdings.retain(|(id, _)| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
    } else if source.holdings.is_empty() {
        // Older reports have only the addresses of their nodes.
        let db = source.name.parse::<Address>().ok().and_then(|address| address.db);
        source.holdings = source.nodes.iter().map(|node| (node.node.clone(), db)).collect();
    }
}

fn in_bucket(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| Location::is_meant(text))
}

fn download(location: &str) -> Result<Vec<u8>> {
    let location = location.parse()?;
    let store = Store::open(&location, &Interrupt::default())?;
    let object = store.find(&location.key)?.context("there is no such object")?;
    let mut bytes = Vec::new();
    Download::new(&store, &object).read_to_end(&mut bytes)?;
    Ok(bytes)
}
