//! Adding families to a schema file in place.

use std::fs;
use std::path::Path;

use keyward_schema::{Case, Checks, Extended, Schema, extend, load_text};

const CHECKS: Checks<'_> = Checks {
    rule_names: &[],
    rules: |_| Vec::new(),
    house_style: |schema| Case::prevailing(schema.families.iter().map(|family| (&family.pattern, 1)), b':'),
};

const ADDITION: &str = r#"# What the schema lacks.
version = 1
use = [
  "django",
]

[kinds]
region = ["eu", "us"]

# 3 keys
[keys.rate]
pattern = "rate:{region:region}"
type = "hash"
"#;

fn extended(text: &str, addition: &str) -> Extended {
    extend(Path::new(""), text, addition, CHECKS).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn valid(text: &str) -> Schema {
    let loaded = load_text(Path::new(""), text, &[]);
    assert_eq!(loaded.errors().next().map(|error| &error.message), None, "{text}");
    loaded.schema
}

#[test]
fn new_entries_go_after_those_of_their_section() {
    let before = "version = 1\nuse = [\n    'rq' # Mail\n]\n\n[kinds]  # Ours\nsize   = ['s']  # Shirts\n\n\
                  # The cart\n[keys.cart]\npattern='cart:{id}'\n";
    let after = "version = 1\nuse = [\n    'rq', # Mail\n    \"django\",\n]\n\n[kinds]  # Ours\nsize   = ['s']  # Shirts\n\
                 region = [\"eu\", \"us\"]\n\n# The cart\n[keys.cart]\npattern='cart:{id}'\n\n\
                 # 3 keys\n[keys.rate]\npattern = \"rate:{region:region}\"\ntype = \"hash\"\n";
    let result = extended(before, ADDITION);
    assert_eq!((&*result.text, result.families, result.presets), (after, vec!["rate".into()], vec!["django"]));
    assert_eq!(extended(&before.replace('\n', "\r\n"), ADDITION).text, after.replace('\n', "\r\n"));
    let opening = extended("#:schema k.json\n# The cart\n[keys.cart]\npattern = 'cart:{id}'", ADDITION).text;
    assert!(opening.starts_with("#:schema k.json\nuse") && opening.contains("# The cart\n[keys.cart]"), "{opening}");
}

#[test]
fn every_form_of_every_section_takes_an_addition_and_keeps_its_bytes() {
    let uses = [
        "",
        "use = []",
        "use = [ # ]\n]",
        "USE = 'express-session'",
        "use = { preset = 'express-session' } # one",
        "use = ['express-session',]",
        "use = [\n'express-session' # a, b\n, ]",
        "use = ['express-session'\n# last\n]",
        "[use] # [x]\npreset = 'express-session'",
        "[[Use]]\npreset = 'express-session'",
    ];
    let kinds = [
        "",
        "[kinds]",
        "[Kinds]\nsize = [\n's',\n] # [kinds]",
        "[kinds.size]\nregex = 's'",
        "kinds.size.regex = 's'",
        "kinds = {}",
        "kinds = { size.regex = 's' }",
    ];
    let keys = [
        "",
        "[keys]\ncart.pattern = 'cart:{id}'",
        "[KEYS.cart]\npattern = 'cart:{id}'\ndescription = '''\n[kinds]\n# 购物车\n'''",
        "keys.cart.pattern = 'cart:{id}'\nversion = 1\nkeys.cart.ttl = 5",
        "keys = { cart = { pattern = 'cart:{id}' } }",
    ];
    let mut random = fastrand::Rng::with_seed(18);
    for _ in 0..120 {
        let mut sections = [&uses[..], &kinds, &keys].map(|forms| *random.choice(forms).unwrap());
        random.shuffle(&mut sections);
        sections.sort_by_key(|section| section.starts_with('['));
        let start = random.choice(["", "\u{feff}", "# Ours\n", "# Ours\n\n"]).unwrap();
        let end = random.choice(["", "\n", "\n# The end"]).unwrap();
        let before =
            format!("{start}{}{end}", sections.join("\n").trim()).replace('\n', ["\n", "\r\n"][random.usize(..2)]);
        let after = extended(&before, ADDITION).text;
        let mut rest = after.chars();
        assert!(before.chars().all(|old| rest.any(|new| new == old)), "{before}\n{after}");
        assert!(!before.contains('\r') || after.matches('\n').count() == after.matches("\r\n").count(), "{after:?}");
        let (old, new) = (valid(&before), valid(&after));
        assert!(new.family("rate").unwrap().pattern.matches(b"rate:eu"), "{after}");
        assert_eq!((new.uses.len(), new.kinds.iter().count()), (old.uses.len() + 1, old.kinds.iter().count() + 1));
        assert!(old.families.iter().all(|it| new.family(&it.name).unwrap().description == it.description), "{after}");
        assert_eq!(extended(&after, "version = 1\nuse = 'django'").text, after);
    }
}

#[test]
fn kinds_are_shared_or_renamed_and_names_stay_unique() {
    let before = "kinds = { word = ['a'], country = ['cn', 'de'] }\nkeys.cart.pattern = 'cart:{id:word}'\n";
    let addition = "[kinds]\nword = { regex = '[a-z]+' }\ntenant = ['cn', 'de']\nunused = ['x']\n\
                    [keys.cart]\npattern = 'c:{{t:word}}:{{{t:tenant}}}:{w:word}'";
    let schema = valid(&extended(before, addition).text);
    assert_eq!(schema.family("cart_2").unwrap().pattern.to_string(), "c:{{t:word}}:{{{t:country}}}:{w:word_2}");
    assert!(schema.kinds.get("tenant").or(schema.kinds.get("unused")).is_none());
}

#[test]
fn included_files_count_and_a_glob_may_match_the_root() {
    let folder = tempfile::tempdir().unwrap();
    let (path, root) =
        (folder.path().join("keyward.toml"), "include = '*.toml'\nkeys.rate = { pattern = 'a:{id}', owner = 'a' }");
    fs::write(&path, root).unwrap();
    let team = "use = 'django'\nkinds.region = ['eu', 'us']\nkeys.rate = { pattern = 'b:{id}', owner = 'b' }";
    fs::write(folder.path().join("team.toml"), team).unwrap();
    let result = extend(&path, root, ADDITION, CHECKS).unwrap();
    assert!(
        result.presets.is_empty() && !result.text.contains("[kinds]") && result.families == ["rate_2"],
        "{result:?}"
    );
}

#[test]
fn a_family_that_ties_or_takes_declared_keys_is_left_out() {
    let before =
        "keys.product = { pattern = 'product:{id:int}', was = 'goods_{id}' }\nkeys.user.pattern = 'user:{id}'\n";
    let addition = "keys.goods.pattern = 'goods_{name}'\nkeys.twin.pattern = 'user:{name}'\n\
                    keys.count.pattern = 'user:count'\nkeys.slug.pattern = 'product:{slug}'";
    let result = extended(before, addition);
    assert_eq!(result.families, ["slug"]);
    assert_eq!(Vec::from_iter(result.left_out.keys()), ["count", "goods", "twin"]);
    assert!(result.left_out["goods"].contains("from `product.was1`"), "{result:?}");
    assert_eq!(valid(&result.text).families.len(), 3);
}

#[test]
fn only_a_file_with_no_families_and_no_style_is_given_one() {
    let addition = "keys.a.pattern = 'USER:{id}'\nkeys.b.pattern = 'CART:{id}'";
    for (before, case) in [
        ("", Case::Upper),
        ("[naming]\nmax_length = 50", Case::Upper),
        ("naming.case = 'lower_case'", Case::Lower),
        ("keys.c.pattern = 'c:{id}'", Case::Lower),
    ] {
        assert_eq!(valid(&extended(before, addition).text).naming.case, case, "{before}");
    }
}

#[test]
fn mistakes_are_errors() {
    for (before, addition, cause) in [
        ("keys.a.typ = 1", ADDITION, "it has an error"),
        ("use.preset = 'rq'", ADDITION, "write `use` as a list"),
        ("", "keys.a.pattern = 'a:{id:nope}'", "the result would have an error"),
        ("", "use = 'nope'", "unknown preset"),
        ("", "envs.a.prefix = 'a'", "can't have `envs`"),
        ("", "[keys", "not TOML"),
    ] {
        let error = extend(Path::new(""), before, addition, CHECKS).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
