//! Loading schemas: includes, envs, limits and the messages for mistakes.

use std::fs;
use std::path::Path;

use keyward_core::Level;
use keyward_schema::{Classifier, Form, Loaded, Schema, Verdict, load, load_text};

fn read(text: &str) -> Loaded {
    load_text(Path::new("keyward.toml"), text, &["long-name"])
}

fn schema(text: &str) -> Schema {
    let loaded = read(text);
    assert_eq!(loaded.errors().map(|error| &error.message).collect::<Vec<_>>(), [] as [&String; 0]);
    loaded.schema
}

fn claim(schema: &Schema, env: Option<&str>, key: &str) -> String {
    match Classifier::new(schema, env.and_then(|name| schema.env(name))).classify(key.as_bytes()) {
        Verdict::Claimed { route, .. } => {
            let route = schema.routes[route as usize];
            let form = match route.form {
                Form::Current => "",
                Form::Was(_) => " was",
                Form::Retired(_) => " retired",
            };
            format!("{}{form}", schema.families[route.family].name)
        }
        Verdict::OtherEnv { env } => format!("env {}", schema.envs[usize::from(env)].name),
        Verdict::Unknown => "unknown".into(),
    }
}

#[test]
fn the_more_specific_family_wins_in_any_order() {
    let cases = [
        ("u:7", "u:7"),
        ("u:{x:int}", "u:8"),
        ("u:{x:hex}", "u:8f"),
        ("u:{x:ip}", "u:10.0.0.1"),
        ("u:{x}.json", "u:a.json"),
        ("u:{x}.old.json", "u:a.old.json"),
        ("u:{x}", "u:zz"),
        ("u:{x:any}:logs", "u:a:b:logs"),
        ("u:{x:any}", "u:a:b"),
        ("{x}:7", "v:7"),
    ];
    let mut tables: Vec<_> =
        cases.iter().enumerate().map(|(i, (p, _))| format!("keys.f{i}.pattern = '{p}'\n")).collect();
    for _ in 0..2 {
        let schema = schema(&tables.concat());
        for (index, (_, key)) in cases.iter().enumerate() {
            assert_eq!(claim(&schema, None, key), format!("f{index}"), "{key}");
        }
        tables.reverse();
    }
}

#[test]
fn a_tie_shows_a_key_that_both_claim() {
    let loaded =
        read("kinds = {a = ['x', 'y'], b = ['y', 'z']}\nkeys.one.pattern = 'k:{v:a}'\nkeys.two.pattern = 'k:{v:b}'");
    assert_eq!(loaded.errors().next().unwrap().message, "`one` and `two` both claim the key `k:y`");
}

#[test]
fn old_names_take_their_kinds_and_lose_to_any_pattern() {
    let schema = schema(
        "[keys.product]\npattern = 'p:{land}:{id:int}'\nwas = [{pattern = 'goods_{id}', land = 'cn'}, 'x:{land}:{id}']
        retired = 'old:{id}'\n[keys.wide]\npattern = 'x:{rest:any}'",
    );
    let claims = ["goods_1", "goods_a", "old:1", "x:cn:1"].map(|key| claim(&schema, None, key));
    assert_eq!(claims, ["product was", "unknown", "product retired", "wide"]);
}

#[test]
fn env_prefixes_stand_before_every_pattern() {
    let schema = schema("keys.a.pattern = 'a:{id}'\nenvs.prod.prefix = 'p:'\nenvs.eu.prefix = 'p:eu:'\nenvs.dev = {}");
    let claims = |env| ["a:1", "p:a:1", "p:eu:a:1"].map(|key| claim(&schema, env, key));
    assert_eq!(claims(None), ["a", "a", "a"]);
    assert_eq!(claims(Some("prod")), ["unknown", "a", "env eu"]);
    assert_eq!(claims(Some("dev")), ["a", "env prod", "env eu"]);
}

#[test]
fn every_mistake_is_reported_at_once_with_its_line() {
    let loaded = read(
        "[keys.a]\npattern = 'a:{id:itn}'\ntype = 'hsah'\nttl = '1M'\nowenr = 'x'\n[keys.b]\npattern = 'b:{id}'\nttl = 0
        was = 'b_{n}'\nsensitive = 'ib'\ntogether = ['c', 'a']\n[rules]\nlong-nmae = 'off'",
    );
    let found: Vec<_> = (loaded.errors())
        .map(|error| {
            (error.span.as_ref().unwrap().position(&loaded.schema.files).0, error.render(&loaded.schema.files))
        })
        .collect();
    let expected = [
        (2, "`int`?"),
        (3, "`hash`?"),
        (4, "minutes or months"),
        (5, "`owner`?"),
        (8, "TTL of 0"),
        (9, "has no `id`"),
        (10, "`id`?"),
        (11, "unknown family `c`"),
        (13, "`long-name`?"),
    ];
    assert_eq!(found.len(), expected.len());
    for ((line, text), (expected_line, words)) in found.iter().zip(expected) {
        assert!(*line == expected_line && text.contains(words), "{text}");
    }
}

#[test]
fn a_schema_as_people_save_it_reads_like_a_clean_one() {
    let clean =
        schema("[keys.a]\npattern = 'a:{id:int}'\ntype = 'zset'\nttl = '10m'\nmax_value = 10240\nowner = '商品'");
    let saved = schema(
        "\u{feff}Version = '1'\r\n[Keys.a]\r\nPattern = 'a:{ id: Int }'\r\nTYPE = ' ZSet'\r\nttl = 600\r\n\
         max-value = '10 KB'\r\nowner = '商品 '\r\n",
    );
    let summary = |schema: &Schema| {
        let family = &schema.families[0];
        (family.pattern.to_string(), family.types.clone(), family.ttl.clone(), family.limits, family.owner.clone())
    };
    assert_eq!(summary(&clean), summary(&saved));
}

#[test]
fn diagnostics_never_quote_a_password() {
    for text in ["envs.a.url = 'redis://u:hunter2@h'", "[envs.a]\npassword = 'hunter2'", "url = \"redis://:hunter2@h"] {
        let loaded = read(text);
        let rendered: String = loaded.errors().map(|error| error.render(&loaded.schema.files)).collect();
        assert!(!rendered.is_empty() && !rendered.contains("hunter2"), "{rendered}");
    }
}

#[test]
fn past_a_limit_comes_one_clear_refusal() {
    let lines = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    for text in [
        lines(10_001, &|n| format!("keys.f{n}.pattern = 'a:{n}'\n")),
        lines(2_001, &|n| format!("kinds.k{n} = ['a']\n")) + "keys.a.pattern = '{x:k2000}'",
        format!("keys.a = {{pattern = 'a', was = [{}]}}", lines(10_001, &|n| format!("'o{n}',"))),
        format!("keys.a.pattern = '{}'", "a".repeat(5000)),
        format!("keys.a.pattern = '{{x}}{}'", "a".repeat(4000)),
        format!("keys.a.pattern = '{}'", lines(30, &|n| format!("{{p{n}}}{}", "ab".repeat(60)))),
        format!("kinds.a.regex = '{}'", "a".repeat(1001)),
    ] {
        let loaded = read(&text);
        let [error] = &loaded.diagnostics[..] else { panic!("{:?}", loaded.diagnostics.first()) };
        assert!(error.render(&loaded.schema.files).contains("limit"), "{error:?}");
    }
}

#[test]
fn unknown_names_under_together_count_towards_the_limit_on_mistakes() {
    let loaded = read(&format!("keys.a = {{pattern = 'a', together = [{}]}}", "'b',".repeat(5000)));
    assert_eq!(loaded.diagnostics.len(), 1001);
    assert!(loaded.diagnostics[1000].message.contains("limit"));
}

#[test]
fn envs_on_one_server_get_a_warning() {
    let loaded = read("envs.a.url = 'redis://h/1'\nenvs.b.url = 'redis://H:6379/2'\nenvs.c.url = 'redis://h:6380'");
    assert_eq!(loaded.diagnostics.iter().map(|d| d.level).collect::<Vec<_>>(), [Level::Warning]);
}

#[test]
fn includes_share_kinds_and_may_form_a_circle() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("keyward.toml");
    fs::create_dir(folder.path().join("teams")).unwrap();
    fs::write(&root, "include = ['teams/*.toml']\nkeys.a.pattern = 'a:{c:country}'").unwrap();
    let team = "include = '../keyward.toml'\nkinds.country = ['cn']\nkeys.b.pattern = 'b:{c:country}'";
    fs::write(folder.path().join("teams/b.toml"), team).unwrap();
    let loaded = load(&root, &[]);
    assert!(loaded.diagnostics.is_empty());
    assert_eq!(["a:cn", "b:cn"].map(|key| claim(&loaded.schema, None, key)), ["a", "b"]);

    fs::write(folder.path().join("teams/c.toml"), b"# \xb9\xba\xce\xef").unwrap();
    assert!(load(&root, &[]).errors().next().unwrap().message.contains("line 1 is not UTF-8"));
    fs::write(folder.path().join("teams/c.toml"), b"\xff\xfe#\0").unwrap();
    assert!(load(&root, &[]).errors().next().unwrap().message.contains("it is UTF-16"));
}

#[test]
fn line_endings_do_not_change_a_multi_line_string() {
    let text = "[keys.a]\npattern = 'a:{id}'\ndescription = \'\'\'\nOne.\nTwo.\'\'\'\n";
    let description = |text: &str| schema(text).families[0].description.clone();
    assert_eq!(description(&text.replace('\n', "\r\n")), description(text));
}

#[test]
fn what_pasting_and_input_methods_leave_behind_is_named() {
    for (text, cause) in [
        ("```toml\nversion = 1\n```", "code fence"),
        ("【keys.a】", "full-width"),
        ("keys.a = { pattern = 'a', type = 'ｈａｓｈ' }", "full-width"),
        ("keys.a = { pattern = 'a', role = 'ｌｏｃｋ' }", "full-width"),
    ] {
        let loaded = keyward_schema::load_text("keyward.toml".as_ref(), text, &[]);
        let help = loaded.errors().next().and_then(|error| error.help.clone());
        assert!(help.as_ref().is_some_and(|help| help.contains(cause)), "{text}: {help:?}");
    }
}
