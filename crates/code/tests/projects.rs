//! Small projects in each language, and what must be found in them.
//!
//! A file in tests/projects holds one project, with `--- path` before each of its files. A comment
//! `=> PATTERN | TYPE | ACCESS | TTL` says what a line does with Redis, with ` & ` between several such, and `=> ?` that
//! its key is unresolved. A line with no mark must do nothing.

use std::fs;
use std::path::Path;

use keyward_code::lint::{Baseline, lint};
use keyward_code::{Analysis, Builder, Draft, Families, Ttl, analyse};
use keyward_schema::{Schema, load_text};
use tempfile::TempDir;

fn folder_with<'a>(files: impl IntoIterator<Item = (&'a str, String)>) -> TempDir {
    let folder = tempfile::Builder::new().prefix("project").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn files_of(project: &str) -> Vec<(&str, &str)> {
    project.split("--- ").skip(1).map(|file| file.split_once('\n').unwrap()).collect()
}

fn project(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/projects/{name}.txt"))).unwrap()
}

fn schema_of(text: &str) -> Schema {
    let loaded = load_text(Path::new(""), text, &["never-expires"]);
    assert_eq!(loaded.errors().map(|error| &error.message).collect::<Vec<_>>(), Vec::<&String>::new(), "{text}");
    loaded.schema
}

fn analysis_of(folder: &TempDir) -> Analysis {
    let schema = fs::read_to_string(folder.path().join("keyward.toml")).ok().map(|text| schema_of(&text));
    analyse(&[folder.path().into()], &Families::new(&schema.unwrap_or_default(), |_| Vec::new()))
}

/// The marks of a project, each after its file and line.
fn marks(files: &[(&str, &str)]) -> Vec<String> {
    let lines =
        files.iter().flat_map(|(name, text)| (1..).zip(text.lines()).map(move |(line, text)| (name, line, text)));
    let marks = lines.filter_map(|(name, line, text)| {
        Some((name, line, text.rsplit_once(" => ").filter(|(code, _)| code.ends_with(['/', '#', '-']))?.1))
    });
    marks.flat_map(|(name, line, marks)| marks.split(" & ").map(move |mark| format!("{name}:{line} {mark}"))).collect()
}

fn assert_same(folder: &TempDir, found: impl Iterator<Item = String>, wanted: Vec<String>) {
    let root = format!("{}/", folder.path().display());
    let found: Vec<_> = found.map(|line| line.replace(&root, "")).collect();
    let lacking =
        |all: &[String], others: &[String]| all.iter().filter(|it| !others.contains(it)).cloned().collect::<Vec<_>>();
    let (missed, extra) = (lacking(&wanted, &found), lacking(&found, &wanted));
    assert!(!wanted.is_empty() && missed.is_empty() && extra.is_empty(), "missed {missed:#?}\nextra {extra:#?}");
}

fn check(name: &str) {
    let project = project(name);
    let files = files_of(&project);
    let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for save in [str::to_owned, as_on_windows] {
        let folder = folder_with(files.iter().map(|(name, text)| (*name, save(text))));
        let analysis = analysis_of(&folder);
        let uses = analysis.uses.iter().map(|usage| {
            let ttl = match usage.ttl {
                Ttl::None => String::new(),
                Ttl::Computed => " | computed".into(),
                Ttl::Seconds { seconds, jitter: 0.0 } => format!(" | {seconds}"),
                Ttl::Seconds { seconds, jitter } => format!(" | {seconds}+{jitter}"),
            };
            format!(
                "{} {} | {} | {}{ttl}",
                usage.place,
                usage.pattern,
                usage.value_type.as_deref().unwrap_or("-"),
                usage.access().name()
            )
        });
        assert_same(
            &folder,
            uses.chain(analysis.unresolved.iter().map(|call| format!("{} ?", call.place))),
            marks(&files),
        );
        assert_eq!(analysis.partly_read, Vec::<String>::new());
        assert_eq!(schema_of(&Draft::new(&analysis, None).text("")).families.len(), shapes(&analysis));
    }
}

fn shapes(analysis: &Analysis) -> usize {
    analysis.uses.iter().map(|usage| &usage.pattern.shape).collect::<std::collections::BTreeSet<_>>().len()
}

macro_rules! projects {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

projects!(java spring python typescript go rust described helpers caches django listed builders);

#[test]
fn rules_that_need_no_schema_give_the_marked_findings() {
    let project = project("findings");
    let files = files_of(&project);
    let folder = folder_with(files.iter().map(|(name, text)| (*name, text.to_string())));
    let lint = lint(analysis_of(&folder), &Families::new(&Schema::default(), |_| Vec::new()), Baseline::default());
    assert_same(&folder, lint.findings.iter().map(|it| format!("{} {}", it.place, it.rule.name)), marks(&files));
    assert!(lint.findings[0].help.contains("`user:profile:{uid}`"), "{}", lint.findings[0].help);
}

#[test]
fn the_length_of_a_queue_may_be_watched_with_no_writer() {
    let folder = folder_with([("a.py", "import redis\nr = redis.Redis()\nr.llen('jobs')\nr.get('flag')\n".into())]);
    let lint = lint(analysis_of(&folder), &Families::new(&Schema::default(), |_| Vec::new()), Baseline::default());
    assert_eq!(lint.findings.iter().map(|it| &*it.subject).collect::<Vec<_>>(), ["flag"]);
}

#[test]
fn a_hint_names_parameters_as_its_language_does() {
    let folder = folder_with([
        ("A.java", "class A { Jedis jedis; void f(long n) { jedis.get(\"cart:\" + n); } }".into()),
        ("a.py", "def f(redis, n): redis.get(f'cart:{n}')".into()),
    ]);
    let schema = schema_of("version = 1\n[keys.cart]\npattern = 'cart:{user_id}'\n");
    let builder = Builder { build: "cart".into(), ttl: "ttl".into(), aliases: Vec::new() };
    let families = Families::new(&schema, |_| vec![Some(builder.clone())]);
    let findings = lint(analyse(&[folder.path().into()], &families), &families, Baseline::default()).findings;
    let hints = findings.iter().filter(|it| it.rule.name == "hand-written-key").map(|it| &*it.help);
    assert_eq!(hints.collect::<Vec<_>>(), ["use `keys.cart(userId)`", "use `keys.cart(user_id)`"]);
}

#[test]
fn a_draft_has_names_comments_ttls_roles_and_owners() {
    let project = project("java");
    let owners = (".github/CODEOWNERS", "* @shop/platform\n/src/shop/web/ @shop/web # The storefront\n".to_owned());
    let folder =
        folder_with(files_of(&project).into_iter().map(|(name, text)| (name, text.to_owned())).chain([owners]));
    let analysis = analysis_of(&folder);
    let text = Draft::new(&analysis, None).text("");
    let wanted = "[keys.login_code]\npattern = \"login:code:{phone}\"\ntype = \"string\"\nttl = \"2m\"\nowner = \"web\"\n\
                  description = \"The code that was sent by SMS.\"\n";
    assert!(text.contains(wanted), "{text}");
    let schema = schema_of(&text);
    assert_eq!(schema.family("pay_lock").unwrap().role.unwrap().name(), "lock");
    assert_eq!(schema.family("quote").unwrap().jitter.as_secs(), 30);
    assert_eq!(schema.family("basket").unwrap().pattern.to_string(), "basket:{user_id:int}");
    assert_eq!(Draft::new(&analysis_of(&folder), None).text(""), text);
    assert!(!Draft::new(&analysis, Some(&schema)).text("").contains("[keys."));
}

#[test]
fn a_secret_setting_never_becomes_part_of_a_pattern() {
    let code = "import os, redis\nredis.Redis().get(f\"t:{os.getenv('API_SECRET')}:{os.getenv('ZONE')}\")\n";
    let folder = folder_with([("a.py", code.into()), (".env.example", "API_SECRET=hunter2\nZONE=eu\n".into())]);
    assert_eq!(analysis_of(&folder).uses[0].pattern.to_string(), "t:{api_secret}:eu");
}

#[test]
fn circles_recursion_and_thousands_of_values_end() {
    let choices: String = (0..40).map(|n| format!("    key = key + ('a{n}:' if x > {n} else 'b{n}:')\n")).collect();
    let chain: String =
        (0..200).map(|n| format!("def w{n}(key):\n    w{}(key)\n    w{0}(key + ':x')\n", n + 1)).collect();
    let folder = folder_with([
        (
            "a.py",
            "from b import *\nimport redis\nA = B + ':a'\ndef f(k): return g(k) + f(k)\nredis.Redis().get(A + f(C))\n"
                .into(),
        ),
        (
            "b.py",
            "from a import *\nB = A + ':b'\ndef g(k): return f(k) + g(k)\nclass X(Y): pass\nclass Y(X): pass\n".into(),
        ),
        ("c.py", format!("def many(redis, x):\n    key = 'k:'\n{choices}    redis.get(key)\n")),
        ("d.py", format!("import redis\n{chain}def w200(key): redis.get(key)\nw0('a')\n")),
    ]);
    let analysis = analysis_of(&folder);
    assert!(analysis.uses.len() < 5000 && !analysis.unresolved.is_empty(), "{} uses", analysis.uses.len());
}

#[test]
fn damaged_code_never_panics_and_its_draft_always_loads() {
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["java", "spring", "python", "typescript", "go", "rust"] {
        let project = project(name);
        for _ in 0..12 {
            let folder = folder_with(files_of(&project).into_iter().map(|(name, text)| {
                let mut text: Vec<char> = text.chars().collect();
                for _ in 0..4 {
                    let (from, to) = (random.usize(..text.len()), random.usize(..text.len()));
                    let piece: Vec<_> = text[from..]
                        .iter()
                        .take(random.usize(..12))
                        .copied()
                        .chain(random.choice(['é', '{', '"', '\0']))
                        .collect();
                    text.splice(to..(to + random.usize(..6)).min(text.len()), piece);
                }
                (name, text.into_iter().collect())
            }));
            schema_of(&Draft::new(&analysis_of(&folder), None).text(""));
        }
    }
}
