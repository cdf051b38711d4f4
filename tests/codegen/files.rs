//! `generate --check`, `generate docs` and `check --against`.

use std::fs;

use crate::AWKWARD;
use crate::common::*;

#[test]
fn check_fails_only_on_a_stale_file() {
    let folder = folder_with(&[("keyward.toml", &fs::read_to_string(MALL_SCHEMA).unwrap())]);
    let (folder, file) = (folder.path(), folder.path().join("Shop.java"));
    for target in ["rust", "java", "python", "go", "typescript", "acl", "docs"] {
        let check = || keyward_in(folder, ["generate", target, "-o", "Shop.java", "--check"]).code;
        assert_eq!(check(), 1);
        keyward_in(folder, ["generate", target, "-o", "Shop.java"]).ok();
        let fresh = fs::read_to_string(&file).unwrap();
        for (text, code) in [(fresh.replace('\n', "\r\n"), 0), (fresh.replace("mall:", "shop:"), 1)] {
            fs::write(&file, &text).unwrap();
            assert_eq!((check(), fs::read_to_string(&file).unwrap()), (code, text), "{target}");
        }
        fs::remove_file(&file).unwrap();
    }
}

#[test]
fn a_family_with_no_builder_is_named() {
    let run = keyward_in(folder_with(&[]), ["generate", "go", "-s", AWKWARD]);
    let warnings: Vec<_> =
        run.stderr.lines().filter(|line| !line.contains("{day:yyyymmdd}") && !line.contains("`user_id`")).collect();
    assert_eq!(warnings, ["warning: `binary` has no builder: its pattern holds bytes that are not UTF-8 text"]);
}

#[test]
fn the_catalogue_keeps_text_as_text() {
    let schema = r#"version = 1
        [keys]
        b_c = { pattern = "a|b:{id}", ttl = 60, jitter = 5, owner = "x", description = "<b>|\n[a](b)", was = ["o:{id}"] }
        a = { pattern = "a`" }"#;
    let text = keyward_in(folder_with(&[("keyward.toml", schema)]), ["generate", "docs"]).ok();
    let tables = r"
## x

| Family | Pattern | Type | TTL | Description | Old names |
| --- | --- | --- | --- | --- | --- |
| b_c | `a\|b:{id}` | any | 1m + up to 5s | &lt;b&gt;\| \[a\](b) | was `o:{id}` |

## No owner

| Family | Pattern | Type | TTL |
| --- | --- | --- | --- |
| a | a\` | any | any |
";
    assert!(text.ends_with(tables), "{text}");
}

#[test]
fn changes_that_strand_keys_are_found() {
    let base = "a = { pattern = 'app:item:{id:hex}', type = 'hash' }";
    let [was, retired] =
        ["was", "retired"].map(|list| format!("a = {{ pattern = 'app:{{x}}', {list} = ['old:{{x}}'] }}"));
    let cases = [
        (&*was, &*retired, "warning old-name-changed"),
        (&retired, &was, "warning old-name-changed"),
        (&retired, &retired, ""),
        (base, base, ""),
        (base, "a = { pattern = 'app:item:{other}', type = ['hash', 'string'] }", ""),
        (base, "a = { pattern = 'app:thing:{id:hex}', type = 'hash' }", "error pattern-changed"),
        (base, "a = { pattern = 'app:thing:{id:hex}', was = ['app:item:{id}'] }", "note keys-moved"),
        (base, "a = { pattern = 'app:v2:{id:hex}', type = 'set', retired = ['app:item:{id}'] }", "note keys-moved"),
        (
            base,
            "a = { pattern = 'app:v2:{id:hex}', type = 'set', was = ['app:item:{id}'] }",
            "note keys-moved, error type-changed",
        ),
        (
            base,
            "a = { pattern = 'app:v2:{id:int}', was = ['app:item:{id}'] }",
            "error pattern-changed, note keys-moved",
        ),
        (base, "a = { pattern = 'app:item:{id:hex}', type = 'list' }", "error type-changed"),
        (base, "a = { pattern = 'app:item:{id:int}', type = 'hash' }", "error kind-narrowed"),
        (base, "", "error family-removed"),
        (base, "b = { pattern = 'app:item:{id:hex}', type = 'hash' }", "note family-renamed"),
        (base, "a = { pattern = 'app:item:{id:hex}' }\nb = { pattern = 'app:item:{id:int}' }", "error keys-reassigned"),
        (base, "a = { pattern = 'app:item:{id:hex}' }\nb = { pattern = 'app:item:{id}' }", ""),
        (
            "a.pattern = 'app:{x:k}'\n[kinds]\nk = ['ab', 'cd']",
            "a.pattern = 'app:{x:k}'\n[kinds]\nk = ['ab']",
            "error kind-narrowed",
        ),
        ("a.pattern = 'app:{x}:{y}'", "a.pattern = 'app:{y}:{x}'", "error params-reordered"),
        ("a = { pattern = 'app:{x}', was = ['old:{x}'] }", "a.pattern = 'app:{x}'", "warning old-name-dropped"),
        ("a = { pattern = 'app:{x}', ttl = 'none' }", "a = { pattern = 'app:{x}', ttl = 9 }", "warning ttl-changed"),
        ("[envs.e]\nprefix = 'a:'", "[envs.e]\nprefix = 'b:'", "error env-changed"),
    ];
    for (old, new, wanted) in cases {
        let [old, new] = [old, new].map(|keys| format!("version = 1\n[keys]\n{keys}"));
        let folder = folder_with(&[("old.toml", &old), ("keyward.toml", &new)]);
        let run = keyward_in(&folder, ["check", "--against", "old.toml", "--format", "json"]);
        let report = run.json();
        let findings = list(&report["findings"]);
        let found: Vec<_> =
            findings.map(|finding| format!("{} {}", finding["severity"], finding["rule"]).replace('"', "")).collect();
        assert_eq!((&*found.join(", "), run.code), (wanted, wanted.contains("error").into()), "{new}");
    }
}
