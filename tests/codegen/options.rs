//! What `generate` puts in a file of builders, what it leaves out and says, and what `--check` finds stale.

use crate::common::*;

fn generate(schema: &str, arguments: &[&str]) -> Run {
    keyward_in(folder_with(&[("keyward.toml", schema)]), [&["generate"], arguments].concat())
}

#[test]
fn two_teams_can_each_have_a_product() {
    let team = |owner: &str| {
        format!(
            "keys.product = {{ pattern = '{owner}:product:{{id:int}}', owner = '{owner}' }}
             keys.{owner}_stock = {{ pattern = '{owner}:stock:{{id:int}}', owner = '{owner}', together = ['product'] }}"
        )
    };
    let root = "version = 1\ninclude = ['teams/*.toml']";
    let folder =
        folder_with(&[("keyward.toml", root), ("teams/a.toml", &team("catalog")), ("teams/b.toml", &team("search"))]);
    let schema = keyward_schema::load(&folder.path().join("keyward.toml"), &[]).schema;
    assert_eq!(schema.family("search_stock").unwrap().together, ["search.product"]);
    for (owner, other) in [("catalog", "search"), ("search", "catalog")] {
        for (target, wanted) in [("python", "def product(self, id: int)"), ("docs", ":product:")] {
            let text = keyward_in(&folder, ["generate", target, "--owner", owner]).ok();
            assert!(text.contains(wanted) && text.contains(owner) && !text.contains(other), "{text}");
        }
    }
    let all = keyward_in(&folder, ["generate", "python"]).ok();
    assert!(all.contains("def catalog_product(") && all.contains("def search_product("), "{all}");
    keyward_in(&folder, ["generate", "go", "--owner", "serch"]).assert_failed_with("`search`");
    keyward_in(&folder, ["generate", "alerts", "--owner", "search"]).assert_failed_with("--owner is for");
}

#[test]
fn a_name_is_shared_only_between_different_owners() {
    let product = |prefix: &str, owner: &str| format!("keys.product = {{ pattern = '{prefix}:{{id}}'{owner} }}\n");
    let third = "keys.stock = { pattern = 'c:{id}', owner = 'z', together = ['product'] }";
    for (first, second, cause) in [
        (product("a", ", owner = 'x'"), product("b", ", owner = 'x'"), "declared twice"),
        (product("a", ", owner = 'x'"), product("b", ""), "declared twice"),
        (product("a", ", owner = 'x'"), product("b", ", owner = 'y'") + third, "unknown family `product`"),
    ] {
        let folder = folder_with(&[("keyward.toml", &format!("include = ['b.toml']\n{first}")), ("b.toml", &second)]);
        keyward_in(folder, ["generate", "go"]).assert_failed_with(cause);
    }
}

#[test]
fn a_family_outside_the_clients_prefix_has_no_builder() {
    let schema = "keys.a.pattern = 'mall:a:{id}'\nkeys.b.pattern = 'crm:b:{id}'";
    let run = generate(schema, &["python", "--client-prefix", "mall:"]).expect(0);
    assert!(run.stdout.contains(r#"return f"a:{id}""#) && !run.stdout.contains("def b("), "{}", run.stdout);
    assert!(run.stderr.contains("`b` has no builder: its pattern doesn't start with the client's"), "{}", run.stderr);
    generate(schema, &["python", "--client-prefix", "prod:mall:"]).assert_failed_with("without the env's");
}

#[test]
fn old_names_are_given_all_or_none() {
    for (old, cause) in [("old:{id}:{shard}", "has `shard`"), ("{0xff}:{id}", "not UTF-8"), ("x:{id}", "prefix")] {
        let schema = format!("keys.a = {{ pattern = 'o:{{id:int}}', was = ['older:{{id}}', '{old}'] }}");
        let run = generate(&schema, &["python", "--client-prefix=o"]).expect(0);
        assert!(run.stderr.contains(cause) && !run.stdout.contains("a_names"), "{}", run.stderr);
    }
}

#[test]
fn a_was_never_renames_another_familys_builder() {
    let schema = "keys.user = { pattern = 'u:{id}', was = 'old:{id}' }\nkeys.user_names.pattern = 'names'";
    let text = generate(schema, &["python"]).ok();
    assert!(text.contains("def user_names(self) -> str") && text.contains("def user_names_2(self, id"), "{text}");
}

#[test]
fn a_date_with_no_spelling_is_named() {
    let warning = |schema| generate(schema, &["go"]).expect(0).stderr;
    assert!(warning("keys.a.pattern = 'a:{day:date}'").contains("`{day:yyyy-mm-dd}`"));
    assert_eq!(warning("keys.a.pattern = 'a:{day:YYYY-MM-DD}'"), "");
    // A schema's own kind of that name stays what it was.
    let own = generate("kinds.yyyymmdd.regex = '[0-9]{8}'\nkeys.a.pattern = 'a:{day:yyyymmdd}'", &["go"]).ok();
    assert!(own.contains("A(day string)"), "{own}");
}

#[test]
fn a_cache_whose_clearing_would_delete_data_has_no_constants() {
    let schema = "keys.page = { pattern = 'user:{id:int}:page', role = 'cache' }
        keys.cart = { pattern = 'user:{id:int}:cart', role = 'data' }";
    let run = generate(schema, &["java"]).expect(0);
    assert!(run.stderr.contains("would also delete keys of `cart`") && !run.stdout.contains("PAGE_CACHE"));
}

mod stale {
    use std::path::Path;

    use keyward_codegen::builders::{self, Language, Options, is_up_to_date};

    fn generated(language: Language) -> String {
        let text = "kinds.side = ['left', 'right']
            keys.a = { pattern = 'a b:{id:int}:{side:side}:{day:yyyymmdd}', ttl = 60, was = 'o:{id}:{side}:{day}' }
            keys.b = { pattern = 'b:{mail:email}', description = 'Some words' }";
        let schema = keyward_schema::load_text(Path::new("keyward.toml"), text, &[]).schema;
        builders::generate(&schema, language, &Options::default()).unwrap().text
    }

    #[test]
    fn any_edit_of_code_is_stale() {
        let mut random = fastrand::Rng::with_seed(1);
        for language in Language::ALL {
            let text = generated(language);
            assert!(is_up_to_date(format!("\u{feff}{text}\n\n").as_bytes(), &text, language), "{language:?}");
            let places: Vec<_> =
                text.match_indices(|c: char| c.is_ascii_alphanumeric() || "!<>=&|+-().".contains(c)).collect();
            for _ in 0..60 {
                let (at, old) = places[random.usize(..places.len())];
                let new = random
                    .choice(["", "x", "7", "!"].into_iter().filter(|new| *new != old).collect::<Vec<_>>())
                    .unwrap();
                let edited = format!("{}{new}{}", &text[..at], &text[at + 1..]);
                assert!(!is_up_to_date(edited.as_bytes(), &text, language), "{language:?}: {}", &edited[at..]);
            }
        }
    }

    #[test]
    fn layout_that_has_a_meaning_counts() {
        let edits = [
            (Language::Python, "        return f\"{self.env_prefix}a", "            return f\"{self.env_prefix}a"),
            (Language::Python, "int(values[0])", "int(values[0,])"),
            (Language::Python, "int(values[0])", "int((values[0],))"),
            (Language::Python, "        return built", "        return built,"),
            (Language::Python, "return f\"", "return \""),
            (Language::TypeScript, "return built;", "return\nbuilt;"),
            (Language::TypeScript, "if (values) return", "if (values);\nreturn"),
            (Language::TypeScript, "(first === undefined)", "(first) === (undefined)"),
            (Language::Go, "return k.prefix\n", "return\nk.prefix\n"),
            (Language::Java, "(i < at ? \"._%+'-\" : \".-\").indexOf", "i < at ? \"._%+'-\" : \".-\".indexOf"),
            (Language::Java, "    built.add(a(", "    // built.add(a("),
            (Language::Rust, "        self.prefix\n", "        self.prefix;\n"),
        ];
        let everywhere = Language::ALL.into_iter().flat_map(|it| [(it, "a b:", "a  b:"), (it, "Some", "No")]);
        for (language, old, new) in edits.into_iter().chain(everywhere) {
            let text = generated(language);
            // Only the last, so that a comment doesn't give it away.
            let at = text.rfind(old).unwrap_or_else(|| panic!("{old}"));
            let edited = format!("{}{new}{}", &text[..at], &text[at + old.len()..]);
            assert!(!is_up_to_date(edited.as_bytes(), &text, language), "{language:?}: {new}");
        }
        let deep = format!("x = {}1{}", "(".repeat(50_000), ")".repeat(50_000));
        assert!(!is_up_to_date(deep.as_bytes(), "x = 2", Language::Python));
    }
}
