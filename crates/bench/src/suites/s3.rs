//! Auditing a dump in a loopback S3 store, beside only downloading it.

use std::ffi::OsString;
use std::fs;

use anyhow::Result;
use keyward_testkit::ObjectStore;

use super::{Bench, Suite};
use crate::inputs::FULL_SIZE;
use crate::measure::{self, Entrant, Trial};
use crate::table;

const CASE: &str = "shop";

pub const SUITE: Suite = Suite {
    name: "s3",
    default_keys: FULL_SIZE,
    cases: || vec![(CASE, "The shop in SeaweedFS; the peer only downloads it")],
    run: |bench, _| shop(bench),
};

fn shop(bench: &Bench) -> Result<String> {
    let (dump, store) = (bench.inputs.shop_dump()?, ObjectStore::start());
    store.put("shop.rdb", &fs::read(&dump)?);
    let download = |curl| [curl].into_iter().chain(["-fs", "--noproxy", "*", &store.url("shop.rdb")].map(Into::into));
    let mut audit = Vec::from(["env", "-i"].map(OsString::from));
    audit.extend(ObjectStore::variables(store.port()).map(|(name, value)| format!("{name}={value}").into()));
    audit.push(bench.keyward.clone().into());
    audit.extend(["audit", "s3://backups/shop.rdb", "--fail-on", "never", "-s"].map(Into::into));
    audit.push(bench.inputs.shop_schema()?.into());
    let entrants = vec![
        Entrant::peer("curl", bench.find("curl").map(|curl| download(curl).collect())),
        Entrant::keyward("keyward audit", audit),
    ];
    let trial = Trial { input: table::bytes(dump.metadata()?.len() as f64), entrants };
    Ok(table::render(&[(CASE, measure::race(trial, bench.runs)?)]))
}
