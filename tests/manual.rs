//! The help, the man pages and the generated docs.

mod common;

use std::{env, fs};

use keyward_audit::rules;

use common::*;

#[test]
fn every_command_has_a_man_page_completions_and_an_example() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(keyward(["man", folder.path().to_str().unwrap()]).code, 0);
    let completions = keyward(["completions", "bash"]).stdout;
    let pages = fs::read_dir(folder.path()).unwrap().map(|page| page.unwrap().file_name().into_string().unwrap());
    let commands: Vec<String> =
        pages.filter_map(|page| Some(page.strip_prefix("keyward-")?.strip_suffix(".1")?.into())).collect();
    assert!(commands.len() >= 8, "{commands:?}");
    for command in commands {
        let help = keyward([&command, "--help"]).stdout;
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("keyward {command}")) && completions.contains(&command), "{help}");
    }
}

fn rules_page() -> String {
    let mut page = String::from(
        "# Rules\n\n<!-- Made from each rule's help. To update it: UPDATE_DOCS=1 cargo test --test manual -->\n\n\
         Set a rule's level under `[rules]` in the [schema](schema.md). `keyward explain --rule RULE` prints its help.\n\n\
         | Rule | Default | Fires when |\n|---|---|---|\n",
    );
    for rule @ rules::Rule { name, summary, .. } in rules::ALL {
        let on_cluster = if rule.warns_on_cluster { "; warning on a Cluster" } else { "" };
        page += &format!("| [`{name}`](#{name}) | {}{on_cluster} | {summary} |\n", rule.level.name());
    }
    page.extend(rules::ALL.iter().map(|rule| format!("\n## {}\n\n{}\n", rule.name, rule.help)));
    page
}

#[test]
fn the_rules_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, rules_page()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == rules_page(), "run UPDATE_DOCS=1 cargo test --test manual");
}
