//! The sentences that every form of a report shares. They are plain text, for each form to escape.

use keyward_audit::Report;
use keyward_audit::report::{BreakdownRow, Family, Finding, History, Instance, InstanceSeries, Interval, Trend};
use keyward_core::{Level, units};

pub fn memory(bytes: Option<u64>) -> String {
    bytes.map_or("?".into(), units::size)
}

/// Never rounds some to none, or nearly all to all.
pub fn percent(part: u64, whole: u64) -> String {
    match (part as f64 * 100.0 / whole.max(1) as f64).round() as u64 {
        0 if part > 0 => "<1%".into(),
        100 if part < whole => ">99%".into(),
        share => format!("{share}%"),
    }
}

/// The share of the memory, or of the keys where memory is unknown.
pub fn share(report: &Report, keys: u64, memory: Option<u64>) -> String {
    let (part, whole) = memory.zip(report.totals.memory).unwrap_or((keys, report.totals.keys));
    percent(part, whole)
}

pub fn signed(amount: i64, show: fn(u64) -> String) -> String {
    format!("{}{}", if amount < 0 { '-' } else { '+' }, show(amount.unsigned_abs()))
}

/// A row's growth in keys and in memory. What is unknown is empty.
pub fn row_growth(row: &BreakdownRow) -> [String; 2] {
    let memory = row.growth.and_then(|growth| Some(signed(growth.memory?, units::size)));
    [row.growth.map(|growth| signed(growth.keys, units::count)), memory].map(Option::unwrap_or_default)
}

/// `1,200 to 1,350`
pub fn range(interval: Interval, show: fn(u64) -> String) -> String {
    format!("{} to {}", show(interval.low), show(interval.high))
}

pub fn is_estimate(report: &Report) -> bool {
    report.sources.iter().any(|source| !source.live && (source.failure.is_none() || source.server.is_some()))
}

pub fn source_name(report: &Report) -> String {
    match &report.sources[..] {
        _ if report.instances.len() > 1 => units::counted(report.instances.len() as u64, "instance"),
        [source] => source.name.clone(),
        sources => units::counted(sources.len() as u64, "source"),
    }
}

/// `Redis 7.4.7, env prod, saved 2027-01-02 06:15:00 UTC`
pub fn circumstances(report: &Report) -> String {
    let mut facts: Vec<String> = report.sources.iter().filter_map(|source| source.server.clone()).collect();
    facts.sort_unstable();
    facts.dedup();
    let shards: usize = report.sources.iter().filter(|source| source.cluster).map(|source| source.nodes.len()).sum();
    facts.extend((shards > 0).then(|| units::counted(shards as u64, "shard")));
    facts.extend(report.env.iter().map(|env| format!("env {env}")));
    facts.push(format!("{} {}", if is_estimate(report) { "saved" } else { "read" }, units::moment(report.now_ms)));
    facts.join(", ")
}

/// `2,714 keys, 606 KiB (estimate), 167 with no TTL`
pub fn totals(report: &Report) -> String {
    let totals = &report.totals;
    let mut figures = vec![units::counted(totals.keys, "key")];
    figures.push(match totals.memory {
        Some(bytes) => units::size(bytes) + if is_estimate(report) { " (estimate)" } else { "" },
        None => "memory unknown".into(),
    });
    figures.push(format!("{} with no TTL", units::count(totals.no_ttl)));
    let expired = totals.expired.filter(|&keys| keys > 0);
    figures.extend(expired.map(|keys| format!("{} already expired", units::count(keys))));
    figures.join(", ")
}

/// What must be known before the figures are trusted: its level, a label and a sentence.
pub fn caveats(report: &Report) -> Vec<(Level, &'static str, String)> {
    let mut caveats = Vec::new();
    if let Some(sample) = report.sample {
        let (drawn, all) = (units::count(sample.keys), units::count(sample.of_keys));
        let mut text = format!("Every figure is an estimate from {drawn} random keys of {all}, with its 95% interval.");
        if let Some(intervals) = report.totals.intervals {
            let memory = intervals.memory.map(|interval| format!("memory {}, ", range(interval, units::size)));
            text +=
                &format!(" In all: {}no TTL {}.", memory.unwrap_or_default(), range(intervals.no_ttl, units::count));
        }
        text += " A few giant keys can escape a sample, and add to its memory.";
        if let Some(account) = report.server_memory.as_ref().filter(|account| account.parts.tables.is_some()) {
            let (bytes, share) = (units::size(account.parts.other), percent(account.parts.other, account.used));
            text += &format!(" The sample leaves {bytes} of used_memory ({share}) unexplained.");
        }
        caveats.push((Level::Warning, "SAMPLE", text));
    }
    let doubts = report.server_memory.iter().flat_map(|account| &account.notes);
    caveats.extend(doubts.map(|note| (Level::Note, "note", note.clone())));
    for source in &report.sources {
        caveats.extend(
            source.failure.iter().map(|cause| (Level::Error, "INCOMPLETE", format!("{}: {cause}", source.name))),
        );
        caveats.extend(source.notes.iter().map(|note| (Level::Note, "note", format!("{}: {note}", source.name))));
    }
    let gaps = report.history.iter().flat_map(|history| &history.notes);
    caveats.extend(gaps.map(|note| (Level::Warning, "history", note.clone())));
    caveats
}

pub fn since_baseline(report: &Report) -> Option<String> {
    let (baseline, totals) = (report.baseline.as_ref().filter(|_| report.complete)?, &report.totals);
    let change = |new: u64, old: u64, show| signed(new.wrapping_sub(old) as i64, show);
    let memory =
        totals.memory.zip(baseline.totals.memory).map(|(new, old)| format!(", {}", change(new, old, units::size)));
    Some(format!(
        "Since the baseline of {}: {} keys{}; {} new or grown, {} gone.",
        units::moment(baseline.now_ms),
        change(totals.keys, baseline.totals.keys, units::count),
        memory.unwrap_or_default(),
        units::counted(report.findings.iter().filter(|finding| finding.is_news()).count() as u64, "finding"),
        units::count(baseline.mended),
    ))
}

pub fn not_checked(report: &Report) -> impl Iterator<Item = String> {
    report.not_checked.chunk_by(|a, b| a.reason == b.reason).map(|gaps| {
        let rules: Vec<_> = gaps.iter().map(|gap| &*gap.rule).collect();
        format!("not checked: {} ({})", rules.join(", "), gaps[0].reason)
    })
}

/// `5 errors`, `1 warning`: for each level that has findings.
pub fn finding_counts(report: &Report) -> impl Iterator<Item = (Level, String)> {
    [Level::Error, Level::Warning, Level::Note].into_iter().filter_map(|level| {
        let count = report.findings.iter().filter(|finding| finding.severity == level).count() as u64;
        (count > 0).then(|| (level, units::counted(count, level.name())))
    })
}

/// `5 errors, 1 warning.`
pub fn verdict(report: &Report) -> String {
    match finding_counts(report).map(|(_, text)| text).collect::<Vec<_>>().join(", ") {
        counts if !counts.is_empty() => counts + ".",
        _ if report.complete && report.sample.is_none() => "No findings.".into(),
        _ => "No findings in the keys that were read.".into(),
    }
}

/// `new`, `grown from 12` or `known`; nothing without a baseline.
pub fn trend(finding: &Finding) -> Option<String> {
    finding.trend.map(|trend| match trend {
        Trend::New => "new".into(),
        Trend::Grown { memory_before: Some(bytes), .. } => format!("grown from {}", units::size(bytes)),
        Trend::Grown { count_before, .. } => format!("grown from {}", units::count(count_before)),
        Trend::Known { .. } => "known".into(),
    })
}

/// What a finding is about: `cart`, or in a joined report `cart on cache-1` or `cache-1`.
pub fn subject(finding: &Finding) -> Option<String> {
    [&finding.family, &finding.instance]
        .into_iter()
        .flatten()
        .cloned()
        .reduce(|family, name| format!("{family} on {name}"))
}

/// All of a finding's headline that follows the name of its family.
pub fn after_family(finding: &Finding) -> String {
    let mut text: String = finding.owner.iter().map(|owner| format!(" ({owner})")).collect();
    text.extend(finding.instance.iter().map(|name| match finding.family {
        Some(_) => format!(" on {name}"),
        None => format!("{name}: "),
    }));
    if finding.family.is_some() {
        text += ": ";
        if finding.count > 0 {
            text.extend(finding.count_interval.map(|_| "about "));
            text += &units::counted(finding.count, "key");
            text.extend(finding.count_interval.map(|interval| format!(" ({})", range(interval, units::count))));
            text.extend(finding.memory.map(|bytes| format!(", {}", units::size(bytes))));
            text += ": ";
        }
    }
    text + &finding.message
}

/// `login_code (identity): 12 keys, 960 B: no TTL, though the policy is 5m`
pub fn headline(finding: &Finding) -> String {
    finding.family.clone().unwrap_or_default() + &after_family(finding)
}

/// The commonest first.
pub fn types(family: &Family) -> String {
    let mut types: Vec<_> = family.types.iter().collect();
    types.sort_by_key(|&(_, keys)| !keys);
    types.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("+")
}

pub fn time_left(family: &Family) -> String {
    family.time_left.as_ref().map_or("-".into(), |left| {
        let [least, most] = [left.min_ms, left.max_ms].map(units::rough_duration);
        if least == most { most } else { format!("{least}-{most}") }
    })
}

/// Where a family of a joined report is: the instance's name, or how many there are.
pub fn instances(family: &Family) -> String {
    match &family.instances[..] {
        [] => String::new(),
        [only] => only.instance.clone(),
        several => units::counted(several.len() as u64, "instance"),
    }
}

/// How full an instance's fullest shard is: `62% of 4.0 GiB`. Nothing if it has no known limit.
pub fn fill(instance: &Instance) -> Option<String> {
    let limit = instance.max_memory.filter(|&bytes| bytes > 0)?;
    Some(format!("{} of {}", percent(instance.used_memory?, limit), units::size(limit)))
}

/// When an instance meets `maxmemory`: `2027-03-01, in 58d`, or `now`.
pub fn full(instance: &Instance, trend: &InstanceSeries) -> Option<String> {
    let at_ms = trend.full_at_ms?;
    Some(match at_ms.abs_diff(instance.now_ms) {
        0 => "now".into(),
        left_ms => format!("{}, in {}", units::moment(at_ms).split(' ').next()?, units::rough_duration(left_ms)),
    })
}

/// `Since 2027-01-02 06:15:00 UTC: +1,200 keys, +3.5 MiB.`
pub fn since_history(history: &History) -> String {
    let Some(keys) = history.total.keys_growth else {
        return "There are no trends yet: they take an earlier report of an instance that was read in full.".into();
    };
    let memory = history.total.memory_growth.map(|bytes| format!(", {}", signed(bytes, units::size)));
    format!(
        "Since {}: {} keys{}.",
        units::moment(history.since_ms),
        signed(keys, units::count),
        memory.unwrap_or_default()
    )
}

/// What the trends call for: the instances that will be full within 30 days, soonest first.
pub fn filling_up(report: &Report) -> Vec<String> {
    const SOON_MS: u64 = 30 * 86_400_000;
    let instances = report.all_instances();
    let trends = report.history.iter().flat_map(|history| &history.instances);
    let warnings = trends.filter_map(|trend| {
        let instance = instances.iter().find(|instance| instance.name == trend.series.name)?;
        match trend.full_at_ms?.abs_diff(instance.now_ms) {
            0 => Some(format!("{} is at its maxmemory.", instance.name)),
            1..=SOON_MS => {
                Some(format!("At this rate {} meets maxmemory on {}.", instance.name, full(instance, trend)?))
            }
            _ => None,
        }
    });
    warnings.collect()
}

/// Which lines write some keys: the first `most` of them, or that none was found.
pub fn writers(written_at: &[String], code: keyward_audit::report::CodeRead, most: usize) -> String {
    match (written_at.len().saturating_sub(most), code.unresolved_writes) {
        (_, 0) if written_at.is_empty() => "written by no code here".into(),
        (_, unresolved) if written_at.is_empty() => {
            format!(
                "written by no code here, unless by the {} whose key is unknown",
                units::counted(unresolved, "call")
            )
        }
        (0, _) => format!("written at {}", written_at.join(", ")),
        (more, _) => format!("written at {} and {more} more", written_at[..most].join(", ")),
    }
}

/// Which lines write the keys of a finding's family, if the code was read. A library's keys are written by the library.
pub fn writers_of(report: &Report, finding: &Finding, most: usize) -> Option<String> {
    let (code, name) = (report.code?, finding.family.as_ref()?);
    let family = report.families.iter().find(|family| family.name == *name && family.preset.is_none())?;
    Some(writers(&family.written_at, code, most))
}
