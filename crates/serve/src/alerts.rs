//! Prometheus alert rules for the metrics of `serve`.

use std::collections::BTreeSet;
use std::fmt::Write;

use keyward_audit::rules;
use keyward_core::Level;
use keyward_core::text::is_printable;
use keyward_schema::Schema;

struct Alert {
    name: &'static str,
    /// `OWNER` stands for the matchers of the group's owner, and each of the [`RULE_NAMES`] for its rule.
    expr: &'static str,
    pending: &'static str,
    /// `None` keeps the severity of the finding.
    severity: Option<&'static str>,
    summary: &'static str,
    /// It is left out if the schema turns this rule off.
    rule: Option<&'static str>,
}

/// The rules that expressions name, each with the word that stands for it there.
const RULE_NAMES: [(&str, &str); 3] = [
    ("EVICTION_RISK", rules::eviction_risk::RULE.name),
    ("EXPIRY_BACKLOG", rules::expiry_backlog::RULE.name),
    ("EXPIRY_STORM", rules::expiry_storm::RULE.name),
];

const WARNING: Alert = Alert { name: "", expr: "", pending: "0m", severity: Some("warning"), summary: "", rule: None };

const OF_SERVERS: &[Alert] = &[
    Alert {
        name: "KeywardAbsent",
        expr: "absent(keyward_audit_interval_seconds)",
        pending: "10m",
        summary: "No keyward serve is being scraped",
        ..WARNING
    },
    Alert {
        name: "KeywardAuditFailing",
        expr: "keyward_audit_success == 0 unless on (job, instance) keyward_source_up == 1",
        pending: "15m",
        summary: "Audits on {{ $labels.instance }} fail, so its figures are old; its page says why",
        ..WARNING
    },
    Alert {
        name: "KeywardInstanceDown",
        expr: "keyward_source_up == 0",
        pending: "15m",
        summary: "Audits of {{ $labels.source }} fail; the page on {{ $labels.instance }} says why",
        ..WARNING
    },
    Alert {
        name: "KeywardMemoryFillingUp",
        expr: "keyward_memory_full_timestamp_seconds - time() > 0 < 7 * 86400",
        pending: "1h",
        summary: "{{ or $labels.source $labels.instance }} meets maxmemory in {{ $value | humanizeDuration }} at this rate",
        ..WARNING
    },
    Alert {
        name: "KeywardAuditStale",
        expr: "keyward_audit_age_seconds > 3 * (keyward_audit_interval_seconds + keyward_audit_duration_seconds)",
        pending: "15m",
        summary: "The last complete audit on {{ $labels.instance }} ended {{ $value | humanizeDuration }} ago",
        ..WARNING
    },
    Alert {
        name: "KeywardDumpStale",
        expr: "keyward_audit_last_success_timestamp_seconds - ignoring (source) group_right keyward_data_timestamp_seconds > 2 * 86400",
        summary: "A dump that {{ $labels.instance }} audits is {{ $value | humanizeDuration }} old",
        ..WARNING
    },
    Alert {
        name: "KeywardMemoryNearlyFull",
        expr: "keyward_server_used_memory_bytes / (keyward_server_max_memory_bytes > 0) > 0.9",
        pending: "15m",
        summary: "{{ $labels.node }} uses {{ $value | humanizePercentage }} of its maxmemory",
        ..WARNING
    },
    Alert {
        name: "KeywardKeysEvicted",
        expr: "increase(keyward_server_evicted_keys_total[1h]) > 0 \
               and on (job, instance, source) keyward_findings{rule=\"EVICTION_RISK\"} > 0",
        severity: Some("error"),
        summary: "{{ $labels.node }} is evicting keys, and its policy can drop locks, queues or data",
        rule: Some(rules::eviction_risk::RULE.name),
        ..WARNING
    },
    Alert {
        name: "KeywardExpiryBacklog",
        expr: "keyward_server_expired_stale_ratio > 0.1 or increase(keyward_server_expiry_time_caps_total[1h]) > 10",
        pending: "15m",
        summary: "{{ $labels.node }} does not keep up with its expired keys",
        rule: Some(rules::expiry_backlog::RULE.name),
        ..WARNING
    },
];

const OF_OWNERS: &[Alert] = &[
    Alert {
        name: "KeywardRuleBroken",
        expr: "keyward_finding_keys{severity=~\"error|warning\",rule!~\"EXPIRY_STORM|EXPIRY_BACKLOG\"OWNER} > 0",
        pending: "15m",
        severity: None,
        summary: "{{ $labels.rule }} on {{ or $labels.family \"the server\" }}: {{ $value | humanize }}",
        rule: None,
    },
    Alert {
        name: "KeywardExpiryStormAhead",
        expr: "keyward_expiry_storm_keys{family!=\"\"OWNER} \
               and (keyward_expiry_storm_timestamp_seconds - time() > -60 < 3600)",
        summary: "{{ $value | humanize }} keys of {{ $labels.family }} expire together within the hour",
        rule: Some(rules::expiry_storm::RULE.name),
        ..WARNING
    },
    Alert {
        name: "KeywardFamilyGrowing",
        expr: "keyward_memory_bytes{family!=\"\"OWNER} > 100 * 2^20 and keyward_memory_bytes > 2 * keyward_memory_bytes offset 1d",
        pending: "1h",
        summary: "{{ $labels.family }} has more than doubled in a day, to {{ $value | humanize1024 }}B",
        ..WARNING
    },
];

/// A rules file. Each owner has a group of its own to tune, whose alerts carry an `owner` label to route by.
pub fn alerts(schema: &Schema) -> String {
    let owners = schema.families.iter().filter_map(|family| family.owner.as_deref());
    // PromQL can't hold U+FFFD, so such an owner's alerts come from the last group.
    let owners: BTreeSet<&str> = owners.filter(|owner| !owner.is_empty() && !owner.contains('\u{fffd}')).collect();
    let mut file = String::from("# Prometheus rules for `keyward serve`, from `keyward generate alerts`.\ngroups:\n");
    let mut group = |name: &str, alerts: &[Alert], matchers: &str, owner: Option<&str>| {
        _ = writeln!(file, "  - name: {}\n    rules:", quoted(name));
        let is_on = |alert: &&Alert| alert.rule.is_none_or(|rule| schema.rule_levels.get(rule) != Some(&Level::Off));
        alerts.iter().filter(is_on).for_each(|alert| alert.write(&mut file, matchers, owner));
    };
    group("keyward", OF_SERVERS, "", None);
    for owner in &owners {
        group(&format!("keyward owner {owner}"), OF_OWNERS, &format!(",owner={}", quoted(owner)), Some(owner));
    }
    // This also catches an owner who is added to the schema later.
    let others: String = owners.iter().map(|owner| format!(",owner!={}", quoted(owner))).collect();
    group("keyward others", OF_OWNERS, &others, None);
    file
}

impl Alert {
    fn write(&self, file: &mut String, matchers: &str, owner: Option<&str>) {
        let expr = RULE_NAMES.iter().fold(self.expr.to_owned(), |expr, (word, name)| expr.replace(word, name));
        let expr = quoted(&expr.replace("OWNER", matchers));
        _ = writeln!(file, "      - alert: {}\n        expr: {expr}\n        for: {}", self.name, self.pending);
        let labels = [("severity", self.severity), ("owner", owner)];
        let mut title = Some("        labels:\n");
        for (name, value) in labels.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            file.extend(title.take());
            // A label's value is a Go template.
            _ = writeln!(file, "          {name}: {}", quoted(&value.replace("{{", "{{ \"{{\" }}")));
        }
        _ = writeln!(file, "        annotations:\n          summary: {}", quoted(self.summary));
    }
}

/// A string as both YAML and PromQL read it.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if is_printable(character) && !matches!(character, '\u{fffe}' | '\u{ffff}') => character.to_string(),
        _ => format!("\\u{:04x}", u32::from(character)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
