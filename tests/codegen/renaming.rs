//! The recipes of docs/renaming.md, followed by a service whose old and new releases run side by side.

use std::path::Path;
use std::{env, fs};

use keyward_testkit::{Cluster, Server};
use serde_json::{Value, json};

use crate::common::*;

/// A family of each role: its name, its old and new patterns, and its other fields.
const FAMILIES: [[&str; 4]; 5] = [
    ["cart", "cart_{id:int}", "mall:cart:{id:int}", "role = 'data', ttl = '1h'"],
    ["visits", "visits_{id:int}", "mall:visits:{id:int}", "role = 'counter'"],
    ["order_lock", "lock_{id:int}", "mall:lock:{id:int}", "role = 'lock', ttl = '1h'"],
    ["mail", "mail_queue", "mall:queue:mail", "role = 'queue'"],
    ["page", "page_{id:int}", "mall:page:{id:int}", "role = 'cache', ttl = '1h'"],
];

/// Takes the service through these steps, and gives its report and the audit of what it left.
fn deploy(steps: &[&str]) -> (Value, Value) {
    let old = FAMILIES.map(|[name, old, _, rest]| format!("keys.{name} = {{ pattern = '{old}', {rest} }}"));
    let new =
        FAMILIES.map(|[name, old, new, rest]| format!("keys.{name} = {{ pattern = '{new}', was = '{old}', {rest} }}"));
    let [old, new] = [old, new].map(|families| families.join("\n") + "\nenvs.prod.prefix = 'prod:'");
    let folder = folder_with(&[("old.toml", &old), ("keyward.toml", &new)]);
    fs::write(folder.path().join("service.py"), include_str!("renaming/service.py")).unwrap();
    keyward_in(&folder, ["generate", "python", "-s", "old.toml", "-o", "old.py"]).ok();
    keyward_in(&folder, ["generate", "python", "-o", "new.py"]).ok();

    let server = Server::start();
    let tools =
        [keyward_testkit::tools_folder().join("builders/python/bin"), Path::new(KEYWARD).parent().unwrap().into()];
    let path = env::join_paths(tools.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let python = |arguments: &[&str]| {
        Run::from(program("python").env("PATH", &path).current_dir(&folder).args(arguments).output().unwrap()).expect(0)
    };
    if steps.contains(&"old") {
        python(&["-m", "mypy", "--strict", "service.py"]);
    }
    let report = python(&[&["service.py", &server.port().to_string()], steps].concat()).json();
    (report, keyward_in(&folder, ["audit", &server.url(), "--env=prod", "--format=json"]).json())
}

#[test]
fn the_recipes_lose_no_write() {
    let (report, audit) = deploy(&["before", "old", "new", "migrate", "after"]);
    assert_eq!(report["faults"], json!({}));
    assert!(number(&report["writes"]) >= 6000 && number(&audit["totals"]["keys"]) > 500, "{report} {audit}");
    assert_eq!((count_of(&audit, "legacy-name"), count_of(&audit, "missing-ttl")), (0, 0));
}

#[test]
fn switching_names_in_one_deploy_splits_the_data() {
    let (report, _) = deploy(&["before", "after"]);
    assert!(
        ["wrong cart", "wrong visits", "stale page"].iter().all(|fault| report["faults"][fault].is_u64()),
        "{report}"
    );
}

#[test]
fn a_cluster_routes_only_between_names_with_one_hash_tag() {
    let script = include_str!("../../crates/codegen/templates/route.lua");
    let cluster = Cluster::start(1);
    let increment =
        |new, old, create| cluster.owner(new).try_query::<u64>(&["EVAL", script, "2", new, old, create, "INCR"]);
    assert_eq!(increment("visits:{1}", "v_{1}", "old").unwrap(), 1);
    assert_eq!(increment("visits:{1}", "v_{1}", "new").unwrap(), 2);
    assert!(increment("visits:{1}", "v_{1}", "OLD").unwrap_err().to_string().contains("say old or new"));
    assert_eq!(increment("visits:1", "v_1", "old").unwrap_err().code(), Some("CROSSSLOT"));
}

#[test]
fn the_advice_for_a_caches_old_names_is_to_purge_them() {
    let schema = "keys.page = { pattern = 'mall:page:{id:int}', was = 'page_{id}', role = 'cache' }";
    let (folder, server) = (folder_with(&[("keyward.toml", schema)]), Server::start());
    server.run(&["MSET", "page_1", "stale", "mall:page:2", "fresh"]);
    fs::write(folder.path().join("old.toml"), "keys.page.pattern = 'page_{id:int}'").unwrap();
    assert!(keyward_in(&folder, ["check", "--against", "old.toml"]).ok().contains("keyward purge"));
    let report = keyward_in(&folder, ["audit", &server.url(), "--format=json"]).json();
    let finding = list(&report["findings"]).find(|finding| finding["rule"] == "legacy-name").unwrap();
    let command = finding["command"].as_str().unwrap_or_else(|| panic!("{finding}"));
    keyward_in(&folder, command.split(' ').skip(1).chain(["--apply"])).ok();
    assert_eq!(server.query::<Vec<String>>(&["KEYS", "*"]), ["mall:page:2"]);
}
