//! The steps from sources to advice.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use keyward_audit::Report;
use keyward_client::Error;
use keyward_core::{Encoding, IDLE_SECONDS, units};
use keyward_source::Sources;

use crate::keyspace::{self, Family};
use crate::kinds::{self, Context};
use crate::live::{self, Fetched, Target};
use crate::price::{Forecast, likely_encoding};
use crate::report::{AdviceReport, FORMAT};
use crate::sample::{self, Drawn};
use crate::server::Server;
use crate::{ranking, values};

/// What the advice may assume and show.
#[derive(Clone, Debug)]
pub struct Options {
    /// How long a key or a consumer group must have gone unused to count as abandoned.
    pub idle: Duration,
    /// Show the names of streams and groups unmasked.
    pub reveal: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { idle: Duration::from_secs(IDLE_SECONDS.into()), reveal: false }
    }
}

/// Reads one instance, given as an address or as the dumps of its shards, and ranks what would free its memory.
///
/// Check [`AdviceReport::complete`]: a source that breaks off is not an error.
pub fn advise(mut sources: Sources, options: &Options) -> Result<AdviceReport> {
    if sources.has_servers() && sources.only_server().is_none() {
        bail!("advice is for one instance: name one address, or only dumps");
    }
    let drawn = Arc::new(Mutex::new(Drawn::default()));
    let only_db = sources.only_server().and_then(|(address, _)| address.db);
    sources.sample_with(sample::samplers(drawn.clone(), only_db));
    let audit = sources.audit(keyward_audit::Options::default())?;
    let mut drawn = std::mem::take(&mut *drawn.lock().unwrap_or_else(PoisonError::into_inner));
    let report = &audit.report;
    check_memory_is_known(report)?;

    let fetched = fetch(&sources, report, &mut drawn);
    let model = report.sources.first().map(|source| source.model).unwrap_or_default();
    for sample in drawn.samples.iter_mut().filter(|sample| sample.key.encoding == Encoding::Unknown) {
        sample.key.encoding = likely_encoding(sample, model);
    }
    let server = Server::of(&report.sources, &drawn.samples, fetched.settings);
    let families = keyspace::families(&audit, sources.scope(), drawn);
    let context = Context {
        scope: sources.scope(),
        audit: &audit,
        families: &families,
        server: &server,
        forecast: Forecast::new(&families, &server),
        commands: sources.commands(),
        idle_seconds: options.idle.as_secs(),
        reveal: options.reveal,
    };
    let (advice, saves_together) = ranking::rank(&context, kinds::propose(&context));
    Ok(AdviceReport {
        format: FORMAT,
        complete: report.complete && fetched.failures.iter().all(|failure| matches!(failure, Error::Refused(_))),
        sources: report.sources.iter().map(|source| source.name.clone()).collect(),
        server: report.sources.first().and_then(|source| source.server.clone()),
        keys: report.totals.keys,
        memory: Some(context.forecast.bytes()),
        saves_together,
        advice,
        values: families.iter().filter_map(values::describe).collect(),
        left_out: left_out(report, &families, &server, &fetched),
    })
}

fn check_memory_is_known(report: &Report) -> Result<()> {
    let is_other = |server: &String| !server.starts_with("Redis ") && !server.starts_with("Valkey ");
    let has_other = report.sources.iter().flat_map(|source| &source.server).any(is_other);
    if has_other || (report.totals.memory.is_none() && report.totals.keys > 0) {
        bail!(
            "the keys' memory is unknown, so no saving can be worked out: it takes Redis or Valkey, and MEMORY USAGE"
        );
    }
    let mut models = report.sources.iter().map(|source| (source.model, &source.name));
    match models.next().and_then(|(model, first)| Some((first, models.find(|(other, _)| *other != model)?.1))) {
        Some((first, other)) => {
            bail!("{first} and {other} are from releases that lay keys out differently; name one at a time")
        }
        None => Ok(()),
    }
}

/// Asks a server for what a dump would have given, and for its settings.
fn fetch(sources: &Sources, report: &Report, drawn: &mut Drawn) -> Fetched {
    let Some(((address, dialer), source)) = sources.only_server().zip(report.sources.first()) else {
        return Fetched::default();
    };
    let options = &sources.options().servers;
    let target = Target { address, dialer, from_replica: options.replica, pace: options.connect.pace() };
    // A snapshot has brought its values along.
    let mut none = Vec::new();
    live::fetch(&target, source.model, if source.live { &mut drawn.samples } else { &mut none })
}

fn left_out(report: &Report, families: &[Family<'_>], server: &Server, fetched: &Fetched) -> Vec<String> {
    let failures = report.sources.iter().filter_map(|source| Some((&source.name, source.failure.as_ref()?)));
    let mut gaps: Vec<_> = failures.map(|(name, cause)| format!("Some keys of {name}: {cause}.")).collect();
    let samples = || families.iter().flat_map(|family| &family.samples);
    let has_values = samples().any(|sample| sample.value.is_some());
    let by_value = "compress, listpack, compress-list, trim-stream and drop-group";
    let what = match has_values {
        true => "The values of some keys".to_owned(),
        false => format!("Values, and with them {by_value} and part of an upgrade's saving"),
    };
    gaps.extend(fetched.failures.iter().map(|cause| format!("{what}: {cause}.")));
    if !has_values && fetched.failures.is_empty() && report.totals.keys > 0 {
        gaps.push(format!("{what}: this source gave none."));
    }
    if server.is_replica {
        gaps.push("cold-keys and shorten-ttl: a replica does not see the reads on its primary.".into());
    } else if report.totals.keys > 0
        && !samples().any(|each| each.key.idle_seconds.is_some() || each.key.frequency.is_some())
    {
        let cause = "there are no idle times; a dump has them only under an LRU or LFU eviction policy";
        gaps.push(format!("cold-keys and shorten-ttl: {cause}."));
    }
    let unsampled = || families.iter().filter(|family| family.samples.is_empty());
    if let count @ 1.. = unsampled().count() as u64 {
        let memory = units::size(unsampled().filter_map(|family| family.counted.memory).sum());
        gaps.push(format!("{} with {memory} in all: no key of theirs was sampled.", units::counted(count, "family")));
    }
    if let Some(sample) = report.sample {
        let (drawn, all) = (units::count(sample.keys), units::count(sample.of_keys));
        gaps.push(format!("bucket, and any rare large key: only {drawn} of {all} keys were looked at."));
    }
    gaps.dedup();
    gaps
}
