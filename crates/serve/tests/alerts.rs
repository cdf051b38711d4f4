//! The alert rules, judged by promtool.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const OWNER: &str = "a\"b\\ {{ $value }}{{{ OWNER: #库\n\u{2028}";

fn rules(extra: &str) -> String {
    let text = format!("version = 1\n[keys.a]\npattern = 'a:{{id}}'\nowner = {}\n{extra}", json!(OWNER));
    let loaded = keyward_schema::load_text("keyward.toml".as_ref(), &text, &keyward_audit::rules::names());
    assert_eq!(loaded.errors().count(), 0);
    keyward_serve::alerts(&loaded.schema)
}

/// The labels of every alert that fires after 26 hours of these series.
fn case(series: &[(&str, &str)], firing: &[Value]) -> Value {
    let steady = [("keyward_audit_interval_seconds", "900x160")];
    let series = series.iter().chain(if series.is_empty() { &[][..] } else { &steady });
    let samples = firing.iter().map(|labels| {
        let pairs = labels.as_object().unwrap().iter().map(|(name, value)| format!(",{name}={value}"));
        json!({"labels": format!("ALERTS{{alertstate=\"firing\"{}}}", pairs.collect::<String>()), "value": 1})
    });
    let test =
        json!({"expr": "ALERTS{alertstate='firing'}", "eval_time": "26h", "exp_samples": Vec::from_iter(samples)});
    let series = series.map(|(series, values)| json!({"series": series, "values": values}));
    json!({"interval": "10m", "input_series": Vec::from_iter(series), "promql_expr_test": [test]})
}

#[test]
fn promtool_accepts_the_rules_and_fires_each_only_when_it_should() {
    let warning = |name: &str| json!({"alertname": name, "severity": "warning"});
    let of_family = |name: &str| json!({"alertname": name, "severity": "warning", "family": "b", "owner": "new"});
    let finding = format!("keyward_finding_keys{{rule=\"missing-ttl\",severity=\"error\",owner={}}}", json!(OWNER));
    let storm_keys = ("keyward_expiry_storm_keys{family='b',owner='new'}", "5000x160");
    let storm_start = "keyward_expiry_storm_timestamp_seconds{family='b',owner='new'}";
    let (memory, evicted) = ("keyward_memory_bytes{family='b',owner='new'}", "keyward_server_evicted_keys_total");
    let duration = ("keyward_audit_duration_seconds", "1x160");
    let (used, max) = (("keyward_server_used_memory_bytes", "950x160"), "keyward_server_max_memory_bytes");
    let cases = [
        case(&[used, (max, "1000x160")], &[warning("KeywardMemoryNearlyFull")]),
        case(&[used, (max, "2000x160")], &[]),
        case(&[used, (max, "0x160")], &[]),
        case(&[], &[warning("KeywardAbsent")]),
        case(
            &[
                ("keyward_audit_success", "0x160"),
                ("keyward_source_up{source='a'}", "0x160"),
                ("keyward_source_up{source='b'}", "1x160"),
            ],
            &[json!({"alertname": "KeywardInstanceDown", "severity": "warning", "source": "a"})],
        ),
        case(&[("keyward_memory_full_timestamp_seconds", "300000x160")], &[warning("KeywardMemoryFillingUp")]),
        case(&[("keyward_memory_full_timestamp_seconds", "900000x160")], &[]),
        case(
            &[
                ("keyward_audit_last_success_timestamp_seconds", "200000x160"),
                ("keyward_data_timestamp_seconds{source='a'}", "0x160"),
                ("keyward_data_timestamp_seconds{source='b'}", "200000x160"),
            ],
            &[json!({"alertname": "KeywardDumpStale", "severity": "warning", "source": "a"})],
        ),
        case(&[("keyward_audit_success", "0x160")], &[warning("KeywardAuditFailing")]),
        case(&[("keyward_audit_age_seconds", "0+600x160"), duration], &[warning("KeywardAuditStale")]),
        case(
            &[
                ("keyward_audit_last_success_timestamp_seconds", "200000x160"),
                ("keyward_data_timestamp_seconds", "0x160"),
            ],
            &[warning("KeywardDumpStale")],
        ),
        case(
            &[(evicted, "0+5x160"), ("keyward_findings{rule='eviction-risk'}", "1x160")],
            &[json!({"alertname": "KeywardKeysEvicted", "severity": "error"})],
        ),
        case(&[("keyward_server_expired_stale_ratio", "0.3x160")], &[warning("KeywardExpiryBacklog")]),
        case(
            &[(&finding, "40x160")],
            &[json!({"alertname": "KeywardRuleBroken", "rule": "missing-ttl", "severity": "error", "owner": OWNER})],
        ),
        case(&[storm_keys, (storm_start, "95000x160")], &[of_family("KeywardExpiryStormAhead")]),
        case(&[(memory, "0+9000000x160")], &[of_family("KeywardFamilyGrowing")]),
        case(
            &[
                ("keyward_audit_success", "1x160"),
                ("keyward_audit_age_seconds", "800x160"),
                duration,
                (evicted, "0+5x160"),
                ("keyward_finding_keys{severity='note'}", "1x160"),
                storm_keys,
                (storm_start, "200000x160"),
                (memory, "900000000x160"),
            ],
            &[],
        ),
    ];
    let folder = tempfile::tempdir().unwrap();
    let tests = json!({"rule_files": ["rules.yml"], "evaluation_interval": "10m", "tests": cases}).to_string();
    fs::write(folder.path().join("tests.yml"), tests.replace('\u{2028}', r"\\u2028")).unwrap();
    fs::write(folder.path().join("rules.yml"), rules("[keys.c]\npattern = 'c'\nowner = '\u{fffd}'")).unwrap();
    for arguments in [["check", "rules", "rules.yml"], ["test", "rules", "tests.yml"]] {
        let output =
            Command::new("promtool").args(arguments).current_dir(&folder).output().expect("promtool is installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}

#[test]
fn a_rule_that_is_off_has_no_alert() {
    assert!(rules("").contains("StormAhead") && !rules("[rules]\nexpiry-storm = 'off'").contains("StormAhead"));
}
