//! What each view renders, whole, for small fixed inputs.
//!
//! After a change that is meant, `INSTA_UPDATE=always cargo test -p keyward-view` rewrites the snapshots. Read the diff.

use insta::assert_snapshot;
use keyward_audit::report::Source;
use keyward_audit::{Auditor, Batch, Options, Report, explain, rules};
use keyward_change::report::{Example, Group, Reason, Totals, Verb};
use keyward_client::Value;
use keyward_core::{Encoding, Key, ValueType};
use keyward_schema::{Schema, Scope, load_text};
use keyward_view::key_list::{Form, KeyList};
use keyward_view::tree::Folder;
use keyward_view::webhook::Service;
use keyward_view::{diagnostics, html, junit, markdown, spreadsheet, text};

const NOW_MS: i64 = 1_800_000_000_000;
const WIDTH: Option<usize> = Some(100);

const SCHEMA: &str = r#"version = 1

[keys.cart]
pattern = "shop:cart:{user:int}"
type = "string"
ttl = "1h"
role = "cache"
owner = "checkout"
description = "A user's <basket> | 购物车"
was = "cart_{user:int}"

[keys.code]
pattern = "shop:code:{phone:phone}"
ttl = "5m"
owner = "=accounts"
"#;

fn schema() -> Schema {
    let loaded = load_text("keyward.toml".as_ref(), SCHEMA, &rules::names());
    assert!(loaded.errors().next().is_none());
    loaded.schema
}

fn scope(schema: &Schema) -> Scope<'_> {
    Scope { schema, is_declared: true, env: None }
}

fn key(name: &[u8], ttl_seconds: Option<i64>) -> Key<'_> {
    Key {
        db: 0,
        name,
        value_type: ValueType::String,
        encoding: Encoding::Raw,
        expire_at_ms: ttl_seconds.map(|seconds| NOW_MS + seconds * 1000),
        len: Some(100),
        memory: Some(160),
        idle_seconds: None,
        frequency: None,
        fields_with_ttl: false,
    }
}

/// An audit of so many carts, every fourth with no TTL, and of a few keys that are sensitive, old or undeclared.
fn report(carts: i64) -> Report {
    let (schema, mut batch) = (schema(), Batch::at(NOW_MS));
    for user in 0..carts {
        batch.push(&key(format!("shop:cart:{user}").as_bytes(), (user % 4 != 0).then_some(60 * user)));
    }
    for name in ["shop:code:13800138000", "cart_7", "tmp:<b>\x1b[31m"] {
        batch.push(&key(name.as_bytes(), Some(120)));
    }
    let mut auditor = Auditor::new(scope(&schema), Options::default());
    auditor.add(&mut batch);
    let server = Some("Redis 7.4.7".into());
    auditor.finish(vec![Source { name: "dump.rdb".into(), server, now_ms: NOW_MS, ..Source::default() }]).report
}

fn plain(styled: String) -> String {
    anstream::adapter::strip_str(&styled).to_string()
}

#[test]
fn an_audit_in_every_format() {
    let report = report(20);
    assert_snapshot!("audit_text", plain(text::report(&report, WIDTH, true)));
    assert_snapshot!("audit_text_narrow", plain(text::report(&report, Some(50), false)));
    assert_snapshot!("audit_markdown", markdown::report(&report));
    assert_snapshot!("audit_csv", String::from_utf8(spreadsheet::report(&report)).unwrap());
    assert_snapshot!("audit_junit", junit::report(&report, |_| true));
    assert_snapshot!("tree", plain(text::tree(&report, &Folder::of(&report, usize::MAX), WIDTH)));

    let services = [Service::Json, Service::Slack, Service::DingTalk, Service::Feishu, Service::WeCom];
    assert_snapshot!("webhooks", services.map(|service| service.message(&report, true).to_string()).join("\n"));
}

/// The page's script and styles are the same for every report, and have a browser test of their own.
#[test]
fn the_data_of_the_html_page() {
    let page = html::page(&report(20), None);
    let (_, rest) = page.split_once(r#"type="application/json""#).unwrap();
    let data = rest.split_once('>').unwrap().1.split_once("</script>").unwrap().0;
    assert_snapshot!("audit_html_data", data.replace("},", "},\n"));
}

#[test]
fn an_audit_against_a_baseline() {
    let mut grown = report(40);
    grown.compare_with(&report(20)).unwrap();
    assert_snapshot!("audit_text_baseline", plain(text::report(&grown, WIDTH, false)));
}

#[test]
fn single_keys_and_rules() {
    let (schema, cart) = (schema(), key(b"shop:cart:4", None));
    let explanation = explain(scope(&schema), cart.name, Some(&[(cart, NOW_MS)]), false);
    assert_snapshot!("explain_key", plain(text::explanation(&explanation, WIDTH)));
    assert_snapshot!("explain_rule", plain(text::rule(&rules::nonzero_db::RULE, WIDTH)));

    let mut list = Vec::new();
    for mut form in [Form::Text, Form::JsonLines].map(KeyList::new) {
        assert!(form.write(&mut list, &cart, (1, Some("cart"))).is_ok());
        assert!(form.write(&mut list, &key(b"a b\n\xff", Some(5)), (0, None)).is_ok());
    }
    assert_snapshot!("key_list", String::from_utf8(list).unwrap());
}

#[test]
fn a_schema_with_a_mistake() {
    let loaded = load_text("keyward.toml".as_ref(), &SCHEMA.replace("role", "rol"), &[]);
    assert_snapshot!("check_text", plain(diagnostics::text(&loaded.schema, &loaded.diagnostics)));
    assert_snapshot!("check_json", format!("{:#}", diagnostics::json(&loaded.schema, &loaded.diagnostics)));
}

fn group<What>(what: What, keys: u64, from: &str, to: &str) -> Group<What> {
    Group {
        what,
        family: Some("cart.was1".into()),
        owner: Some("checkout".into()),
        keys,
        memory: Some(keys * 160),
        time_left: None,
        examples: vec![Example { db: 0, key: from.into(), to_db: Some(0), to: Some(to.into()) }],
    }
}

#[test]
fn a_plan_and_a_change_that_stopped() {
    let plan = keyward_change::Report {
        command: "rename",
        complete: true,
        address: "redis://localhost:6379".into(),
        env: Some("prod".into()),
        totals: Totals { changed: 1200, memory: Some(192_000), skipped: 1, ..Totals::default() },
        databases: [(0, 1200)].into(),
        changes: vec![group(Verb::Rename, 1200, "cart_7", "shop:cart:7")],
        left: vec![group(Reason::TargetExists, 1, "cart_4", "shop:cart:4")],
        ..Default::default()
    };
    assert_snapshot!("change_plan", plain(text::change(&plan, None, WIDTH)));

    let stopped = keyward_change::Report { applied: true, complete: false, journal: Some("j".into()), ..plan };
    let undo = "keyward undo redis://localhost:6379 --journal j";
    assert_snapshot!("change_stopped", plain(text::change(&stopped, Some(undo), WIDTH)));
}

#[test]
fn traffic() {
    let row = |name: &str, flag: &str, first_key| {
        let words = [Value::Text(name.into()), Value::Int(-1), Value::Array(vec![Value::Text(flag.into())])];
        Value::Array(words.into_iter().chain([first_key; 3].map(Value::Int)).collect())
    };
    let table = Value::Array(vec![row("get", "readonly", 1), row("set", "write", 1), row("keys", "readonly", 0)]);
    let commands = ["get shop:cart:1", "get shop:cart:1", "set cart_7 x", "set tmp:1 x", "get tmp:2", "keys *"];
    let lines = commands.iter().enumerate().map(|(second, command)| {
        format!("+{}.000000 [0 10.0.0.1:5000] \"{}\"\r\n", second + 1, command.replace(' ', "\" \""))
    });
    let (feed, options) = (lines.collect::<String>(), keyward_traffic::Options { top: 3, ..Default::default() });
    let traffic =
        keyward_traffic::replay(scope(&schema()), &table, feed.as_bytes(), &Default::default(), false, &options);
    assert_snapshot!("traffic", plain(text::traffic(&traffic, WIDTH, false)));
}
