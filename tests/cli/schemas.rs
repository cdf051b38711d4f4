//! `check`, `infer` and `tree`, and how the schema is found.

use std::fs;

use crate::common::*;

#[test]
fn check_reports_mistakes_and_naming_together() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("below")).unwrap();
    let in_folder = |arguments: &[&str]| keyward_in(folder.path().join("below"), arguments);
    in_folder(&["check"]).assert_failed_with("no keyward.toml");

    fs::write(folder.path().join("keyward.toml"), "[keys.user]\npattern = 'hm:u:{id}'\nttl = '1M'\n").unwrap();
    let check = in_folder(&["check"]);
    assert_eq!(check.code, 1);
    assert!(
        check.stdout.contains("../keyward.toml:3:7") && check.stdout.contains("warning[cryptic-name]"),
        "{}",
        check.stdout
    );
    in_folder(&["audit", MALL_DUMP]).assert_failed_with("minutes or months");
    assert_eq!(keyward(["check", MALL_SCHEMA, "--fail-on", "note"]).code, 0);
}

#[test]
fn an_inferred_schema_passes_check_and_leaves_no_key_unknown() {
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |arguments: &[&str]| keyward_in(&folder, arguments);
    // The shell makes the file before the command runs.
    fs::write(folder.path().join("keyward.toml"), "").unwrap();
    let inferred = in_folder(&["infer", MALL_DUMP]).stdout;
    assert!(inferred.contains("mall:captcha:login:{phone:phone}") && !inferred.contains("not-a-real"), "{inferred}");
    fs::write(folder.path().join("keyward.toml"), inferred).unwrap();
    assert_eq!(in_folder(&["check"]).code, 0);
    assert_eq!(count_of(&in_folder(&["audit", MALL_DUMP, "-f", "json"]).json(), "unknown-key"), 0);
}

#[test]
fn what_a_schema_lacks_can_be_included_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let schema = folder.path().join("keyward.toml");
    fs::write(folder.path().join("more.toml"), keyward(["infer", MALL_DUMP, "-s", MALL_SCHEMA]).stdout).unwrap();
    fs::write(&schema, format!("include = ['more.toml']\n{}", fs::read_to_string(MALL_SCHEMA).unwrap())).unwrap();
    let report = keyward(["audit", MALL_DUMP, "-s", schema.to_str().unwrap(), "-f", "json"]).json();
    assert_eq!((count_of(&report, "unknown-key"), count_of(&report, "legacy-name")), (0, 3));
}

#[test]
fn the_tree_adds_up_at_any_depth() {
    let root = keyward(["tree", MALL_DUMP, "--depth", "1", "-f", "json"]).json();
    let folders = root["children"].as_array().unwrap();
    assert_eq!(root["keys"], folders.iter().map(|folder| number(&folder["keys"])).sum::<u64>());
    assert_eq!((&folders[0]["name"], &folders[0]["children"][0]), (&"mall".into(), &serde_json::Value::Null));
    assert!(keyward(["tree", MALL_DUMP]).stdout.contains("user:{id:int}"));
}

#[test]
fn update_adds_to_the_file_once_and_keeps_what_is_there() {
    let own = "# Ours\r\n[keys.cart]   # 购物车\r\npattern = 'mall:cart:{uid:int}'\r\n";
    let folder = folder_with(&[("keyward.toml", own), ("below/empty", "")]);
    let path = folder.path().join("keyward.toml");
    let update = |source| keyward_in(folder.path().join("below"), ["infer", source, "--update"]);
    update("empty").assert_failed_with("empty");
    assert_eq!(fs::read_to_string(&path).unwrap(), own);

    let summary = update(MALL_DUMP).ok();
    assert!(summary.starts_with("Added ") && summary.contains("  keys.mall_captcha_login\n"), "{summary}");
    let updated = fs::read_to_string(&path).unwrap();
    assert!(updated.contains(own) && !updated.contains("not-a-real"), "{updated}");
    keyward_in(&folder, ["check"]).ok();
    assert_eq!(count_of(&keyward_in(&folder, ["audit", MALL_DUMP, "-f", "json"]).json(), "unknown-key"), 0);

    let modified = || fs::metadata(&path).unwrap().modified().unwrap();
    let before = modified();
    assert!(update(MALL_DUMP).ok().starts_with("Nothing was added"));
    assert_eq!((modified(), fs::read_dir(&folder).unwrap().count()), (before, 2));
}

#[test]
fn update_leaves_out_what_would_fail_check_and_says_so() {
    let folder = folder_with(&[("keyward.toml", "naming.namespaces = ['mall']\nrules.no-namespace = 'error'\n")]);
    let update = keyward_in(&folder, ["infer", MALL_DUMP, "--update"]).expect(1);
    assert!(update.stdout.contains("keys.mall_") && update.stderr.contains("(no-namespace)"), "{}", update.stderr);
    keyward_in(&folder, ["check"]).ok();
}

#[test]
fn update_needs_a_valid_schema_that_may_be_written() {
    let folder = folder_with(&[("broken.toml", "[keys.a]\n"), ("locked.toml", "")]);
    let update = |more: &[&str]| keyward_in(&folder, [&["infer", MALL_DUMP, "--update"], more].concat());
    update(&[]).assert_failed_with("no keyward.toml");
    update(&["-s", "broken.toml"]).assert_failed_with("has no pattern");
    let locked = folder.path().join("locked.toml");
    let mut permissions = fs::metadata(&locked).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&locked, permissions).unwrap();
    update(&["-s", "locked.toml"]).assert_failed_with("read-only");
    assert_eq!(fs::read_to_string(folder.path().join("broken.toml")).unwrap(), "[keys.a]\n");
}

#[test]
fn the_json_schema_needs_no_schema_and_has_every_rule() {
    let folder = folder_with(&[("keyward.toml", "[broken")]);
    let json = keyward_in(&folder, ["generate", "json-schema"]).expect(0).json();
    let rules = &json["properties"]["rules"]["properties"];
    assert!(keyward_audit::rules::ALL.iter().all(|rule| rules[rule.name]["description"] == rule.summary));
    keyward_in(&folder, ["generate", "json-schema", "-o", "keyward.toml"]).assert_failed_with("an input");
}

#[test]
fn a_schema_from_code_has_its_house_style_and_can_be_updated_from_code() {
    let writes = |stems: &[&str]| -> String {
        let lines = stems.iter().map(|stem| format!("    r.set(f'{stem}:{{uid}}', 1, ex=60)\n"));
        format!("import redis\nr = redis.Redis()\ndef save(uid):\n{}", lines.collect::<String>())
    };
    let folder = folder_with(&[("app.py", &writes(&["SHOP:USER_INFO", "SHOP:CART"]))]);
    let path = folder.path().join("keyward.toml");
    let first = format!("# Ours\n{}", keyward_in(&folder, ["infer", "--code", "."]).ok());
    assert!(first.contains("case = \"UPPER_CASE\""), "{first}");
    fs::write(&path, &first).unwrap();

    fs::write(folder.path().join("more.py"), writes(&["SHOP:COUPON"])).unwrap();
    let update = || keyward_in(&folder, ["infer", "--code", ".", "--update"]).ok();
    assert!(update().starts_with("Added 1 family"));
    let updated = fs::read_to_string(&path).unwrap();
    assert!(updated.starts_with(&first) && updated.contains("SHOP:COUPON:"), "{updated}");
    assert!(!keyward_in(&folder, ["check"]).ok().contains("mixed-case"));
    assert!(update().starts_with("Nothing was added"));
}
