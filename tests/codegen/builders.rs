//! Lints, compiles, runs and formats the generated builders of each language, and writes through a real client.
//!
//! A language's folder in tests/codegen has a driver. It reads lines of `action, method, env, arguments…` with tabs
//! between them, and answers each as `cases.rs` says it must.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use assert_cmd::Command;
use keyward_codegen::builders::{Language, method_names};
use keyward_schema::Schema;
use keyward_testkit::Server;

use crate::AWKWARD;
use crate::cases::{self, Action, Case, REFUSED};
use crate::common::*;

/// Schemas whose files need next to no helpers and imports, so that an unused one shows.
const SMALL: [(&str, &str); 4] = [
    ("empty", "version = 1"),
    ("fixed", "version = 1\n[keys.total]\npattern = 'shop:total'"),
    ("single", "version = 1\n[keys.flag]\npattern = 'shop:flag:{name}'\nttl = 60"),
    // These words are the names of imports and helpers.
    ("worded", "kinds.unit.regex = '(jitter|math|random|strconv|time)[0-9]'\nkeys.rate.pattern = 'shop:{unit:unit}'"),
];

/// With `--client-prefix p:`, little or nothing is left of these patterns.
const BARE: &str = "
kinds.side = ['left', 'right']
keys.number = { pattern = 'p:{id:int}', was = 'p:old:{id}', role = 'cache' }
keys.word = { pattern = 'p:{word}', role = 'cache' }
keys.side = { pattern = 'p:{side:side}', role = 'cache' }
keys.day = { pattern = 'p:{day:yyyy-mm-dd}', role = 'cache' }
keys.total = { pattern = 'p:total', role = 'cache' }";

fn tools() -> PathBuf {
    keyward_testkit::tools_folder().join("builders")
}

fn awkward() -> Schema {
    keyward_schema::load(Path::new(AWKWARD), &[]).schema
}

/// A copy of a language's folder, with generated files in it.
struct Project {
    language: Language,
    root: tempfile::TempDir,
    folder: PathBuf,
    /// The arguments of each `keyward generate`.
    commands: Vec<Vec<String>>,
}

impl Project {
    /// `file` names the file for each schema, the awkward one being `keys`.
    fn new(language: Language, file: impl Fn(&str) -> String) -> Self {
        let target = language.names()[0];
        let root = folder_with(&[&SMALL[..], &[("bare", BARE)]].concat());
        let folder = root.path().join("src/generated");
        let source = Path::new(AWKWARD).with_file_name(target);
        for entry in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap) {
            let copy = folder.join(entry.path().strip_prefix(&source).unwrap());
            if entry.file_type().is_dir() { fs::create_dir_all(copy) } else { fs::copy(entry.path(), copy).map(drop) }
                .unwrap();
        }
        let whole = [("keys", AWKWARD), ("mall", MALL_SCHEMA)].into_iter().chain(SMALL.map(|(name, _)| (name, name)));
        let prefixed =
            [("short", MALL_SCHEMA, Some("--client-prefix=mall:")), ("bare", "bare", Some("--client-prefix=p:"))];
        let mut commands = Vec::new();
        for (name, schema, option) in whole.map(|(name, schema)| (name, schema, None)).chain(prefixed) {
            let path = folder.join(file(name));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let command = ["generate", target, "-s", schema, "-o", path.to_str().unwrap()].into_iter().chain(option);
            keyward_in(&root, command.clone()).ok();
            commands.push(command.map(String::from).collect());
        }
        Self { language, root, folder, commands }
    }

    /// Each formatter must change the awkward file, and leave every file up to date.
    fn may_be_formatted_by(&self, formatters: &[&str]) {
        let awkward_file = || fs::read(&self.commands[0][5]).unwrap();
        for formatter in formatters {
            let before = awkward_file();
            self.passes(&[formatter]);
            assert!(before != awkward_file(), "{formatter}");
            for command in &self.commands {
                let run = keyward_in(&self.root, command.iter().map(|word| &**word).chain(["--check"]));
                assert_eq!(run.code, 0, "{formatter}: {}", run.stderr);
            }
        }
    }

    fn shell(&self, line: &str) -> Command {
        let first = ["python/bin", "node/node_modules/.bin"].map(|folder| tools().join(folder));
        let last = ["go/bin", "java-format/bin"].map(|folder| tools().join(folder));
        let usual = env::var_os("PATH").unwrap();
        let path =
            first.into_iter().chain(Path::new(KEYWARD).parent().map(Path::to_owned)).chain(env::split_paths(&usual));
        let mut command = Command::from(program("bash"));
        command.args(["-ec", line]).current_dir(&self.folder).env("PATH", env::join_paths(path.chain(last)).unwrap());
        command.env("TOOLS", tools()).env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("builders"));
        // conda-forge's google-java-format finds its jar through CONDA_PREFIX.
        command.env("CONDA_PREFIX", tools().join("java-format")).env("GO111MODULE", "off");
        command.env("GOPATH", env::join_paths([self.root.path(), &tools().join("go-redis/usr/share/gocode")]).unwrap());
        command
    }

    /// Runs them all, so that one run shows every complaint.
    fn passes(&self, lines: &[&str]) {
        let complaint = |line: &&str| {
            let Run { code, stdout, stderr, .. } = run(&mut self.shell(line));
            (code != 0).then(|| format!("$ {line}\n{stdout}{stderr}\n"))
        };
        let failed: String = lines.iter().filter_map(complaint).collect();
        assert!(failed.is_empty(), "{failed}scripts/test installs the tools that these need");
    }

    fn agrees_with_the_matcher(&self, driver: &str) {
        let schema = awkward();
        let methods = method_names(&schema, self.language);
        let built = (0..methods.len()).filter(|&family| methods[family].is_some());
        let cases: Vec<Case> = built.flat_map(|family| cases::of_family(&schema, family)).collect();
        let line = |case: &Case| {
            let methods = methods[case.family].as_ref().unwrap();
            let (action, method) = match case.action {
                Action::Build => ("build", &methods.build),
                Action::Names => ("names", methods.names.as_ref().unwrap()),
                Action::Parse => ("parse", &methods.parse),
                Action::Scan => ("scan", &methods.scan),
                Action::Ttl => ("ttl", &methods.ttl),
            };
            format!("{action}\t{method}\t{}\n", case.words.join("\t"))
        };
        fs::write(self.folder.join("cases"), cases.iter().map(line).collect::<String>()).unwrap();
        let start = jiff::Timestamp::now().as_millisecond();
        let answers = run(&mut self.shell(&format!("{driver} <cases"))).ok();
        let end = jiff::Timestamp::now().as_millisecond();

        assert_eq!(answers.lines().count(), cases.len());
        let mut drawn = BTreeSet::new();
        for (case, answer) in cases.iter().zip(answers.lines()) {
            let family = &schema.families[case.family];
            if case.action == Action::Ttl {
                let right = cases::right_ttls(family, start, end);
                assert!(right.iter().any(|range| range.contains(&answer.parse().unwrap())), "{answer} {right:?}");
                drawn.extend((family.name == "product").then_some(answer));
            } else {
                assert_eq!(answer, case.answer, "{}", line(case));
            }
        }
        assert!(drawn.len() > 10, "jitter is drawn on each call: {drawn:?}");
    }

    fn writes_keys_that_audit_clean(&self, client: &str) {
        let server = Server::start();
        run(&mut self.shell(&format!("{client} {}", server.port()))).ok();
        let dump = server.save();
        let options =
            ["audit", dump.to_str().unwrap(), "-s", MALL_SCHEMA, "--env=staging", "--format=json", "--fail-on=warning"];
        let report = keyward_in(&self.folder, options).expect(0).json();
        let families = list(&report["families"]);
        let found: BTreeSet<_> =
            families.filter(|family| family["keys"] == 1).map(|family| family["name"].as_str().unwrap()).collect();
        // The day's counter is gone if midnight has just passed.
        assert!(found.is_superset(&["product", "cart"].into()) && report["totals"]["keys"] == found.len(), "{report}");
    }
}

#[test]
fn every_family_has_cases_that_build_and_cases_that_are_refused() {
    let schema = awkward();
    for (index, methods) in method_names(&schema, Language::Go).iter().enumerate() {
        let family = &schema.families[index];
        assert_eq!(methods.is_none(), family.preset.is_some() || family.name == "binary");
        if methods.is_some() && family.pattern.params().count() > 0 {
            let builds = cases::of_family(&schema, index).into_iter().filter(|case| case.action == Action::Build);
            let (refused, built): (Vec<_>, Vec<_>) = builds.partition(|case| case.answer == REFUSED);
            assert!(refused.len() > 20 && built.len() > 20, "{}: {} {}", family.name, refused.len(), built.len());
        }
    }
}

#[test]
fn python() {
    let project = Project::new(Language::Python, |name| format!("{name}.py"));
    project.passes(&[
        "ruff check --isolated",
        "mypy --strict keys.py mall.py empty.py fixed.py single.py worded.py short.py bare.py",
    ]);
    project.agrees_with_the_matcher("python driver.py");
    project.writes_keys_that_audit_clean("python client.py");
    let misuse = "
import datetime, enum, mall
class Country(str, enum.Enum): CN = 'cn'
dates = 'sales_rank(\"20270102\")', 'sales_rank(datetime.datetime.now())'
for call in 'product(True)', 'product(1.0)', 'product(\"1\")', 'switch(None)', 'switch(b\"a\")', 'article(Country.CN, 1)', *dates:
    try: print(eval('mall.Keys().' + call))
    except ValueError: pass
assert mall.Keys().parse_switch(b'mall:switch:a').feature == 'a' and not mall.Keys().parse_switch(b'mall:switch:\\xff')";
    assert_eq!(run(project.shell("python -c \"$0\"").arg(misuse)).ok(), "");
    project.may_be_formatted_by(&[
        "ruff format --isolated",
        "ruff format --isolated --line-length 60 --config \"format.quote-style='single'\" --config \"format.indent-style='tab'\"",
    ]);
}

#[test]
fn typescript() {
    let project = Project::new(Language::TypeScript, |name| format!("{name}.ts"));
    project.passes(&["ln -s \"$TOOLS/node/node_modules\" .", "tsc", "eslint *.ts"]);
    project.agrees_with_the_matcher("node out/driver.js");
    project.writes_keys_that_audit_clean("node out/client.js");
    let misuse = "
const keys = new (await import('./out/mall.js')).Keys();
for (const call of 'product(1.5) product(2**53) product(NaN) product(`1`) switchKey() switchKey([1]) salesRank() salesRank(`20270102`) salesRank(new(Date))'.split(' '))
  try { console.log(eval('keys.' + call)); } catch (error) { if (!(error instanceof RangeError)) throw error; }";
    assert_eq!(run(project.shell("node --input-type=module -e \"$0\"").arg(misuse)).ok(), "");
    project.may_be_formatted_by(&[
        "prettier --write *.ts",
        "prettier --write --single-quote --no-semi --use-tabs --print-width 60 --trailing-comma none --end-of-line crlf *.ts",
    ]);
}

#[test]
fn go() {
    let project = Project::new(Language::Go, |name| format!("{name}/keys.go"));
    project.passes(&["! gofmt -d driver client bench 2>&1 | grep .", "go vet ./..."]);
    project.agrees_with_the_matcher("go run ./driver");
    project.writes_keys_that_audit_clean("go run ./client");
    project.may_be_formatted_by(&["gofmt -s -w ."]);
}

#[test]
fn java() {
    let project = Project::new(Language::Java, |name| match name {
        "keys" => "ShopKeys.java".into(),
        _ => format!("{}{}Keys.java", name[..1].to_uppercase(), &name[1..]),
    });
    project.passes(&[
        "javac --release 8 -parameters -encoding UTF-8 -Xlint:all,-options -Xdoclint:all,-missing -Werror -d out *Keys.java Usage.java",
        "javac -encoding UTF-8 -Xlint:all -Werror -cp out -d out Driver.java Bench.java",
    ]);
    project.agrees_with_the_matcher("java -cp out Driver");
    let printed = "\
ProductParams[id=42] true false
staging:mall:rank:sales:20270102
mall:cache:product staging:mall:cache:product: true
mall:cache:product#product_miss staging:mall:cache:product: false
PT10M #p0 + ':null'
shop:rank 'it''s:' + #p0.toString() + ':' + #p1.toString()
staging:mall: cache:product:7
";
    assert_eq!(run(&mut project.shell("java -cp out Usage")).ok(), printed);
    project.may_be_formatted_by(&["JAVA_HOME=$CONDA_PREFIX/lib/jvm google-java-format -i *Keys.java"]);
}

#[test]
fn rust() {
    let project = Project::new(Language::Rust, |name| format!("{name}.rs"));
    fs::write(
        project.folder.join("dispatch.rs"),
        rust_dispatch(&fs::read_to_string(project.folder.join("keys.rs")).unwrap()),
    )
    .unwrap();
    fs::rename(project.folder.join("Cargo.toml.in"), project.folder.join("Cargo.toml")).unwrap();
    fs::copy(MALL_SCHEMA, project.folder.join("keyward.toml")).unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"), project.folder.join("Cargo.lock")).unwrap();
    project.passes(&[
        "rustfmt --edition 2021 --check build.rs client.rs",
        "for name in empty fixed single bare; do clippy-driver --edition 2024 --crate-type lib -D warnings $name.rs; done",
        // The script has to run again, with the keyward that was just built.
        "touch keyward.toml; cargo clippy --quiet -- -D warnings",
    ]);
    project.agrees_with_the_matcher("cargo run --quiet --bin driver");
    project.writes_keys_that_audit_clean("cargo run --quiet --bin client");
    project.may_be_formatted_by(&[
        "rm dispatch.rs; rustfmt --edition 2021 *.rs",
        "rustfmt --edition 2021 --style-edition 2024 --config max_width=70,hard_tabs=true *.rs",
    ]);
}

/// Rust has no reflection, so this writes the driver's `match` from a method's name to its call.
fn rust_dispatch(generated: &str) -> String {
    let schema = awkward();
    let mut structs = generated.split("pub struct ").skip(2).map(|text| text.split_once('}').unwrap().0);
    let mut arms = String::new();
    for (family, methods) in schema.families.iter().zip(method_names(&schema, Language::Rust)) {
        let Some(methods) = methods else { continue };
        let mut arm = |name: &str, result: String| {
            arms += &format!("{name:?} => {},\n", result.replace("CALL", &format!("keys.{name}")))
        };
        arm(&methods.scan, "hex(CALL())".into());
        if family.ttl.deadline_ms(0).is_some() {
            arm(&methods.ttl, "CALL().as_millis().to_string()".into());
        }
        let arguments: String =
            (0..family.pattern.params().count()).map(|at| format!("Value::read(&values[{at}])?,")).collect();
        if let Some(names) = &methods.names {
            let unwrap = if arguments.is_empty() { "" } else { ".ok()?" };
            arm(names, format!("CALL({arguments}){unwrap}.into_iter().map(hex).collect::<Vec<_>>().join(\" \")"));
        }
        if arguments.is_empty() {
            arm(&methods.build, "hex(CALL())".into());
            continue;
        }
        arm(&methods.build, format!("hex(CALL({arguments}).ok()?)"));
        let fields = structs.next().unwrap().split("pub ").skip(1).map(|field| field.split_once(':').unwrap().0);
        let fields: String = fields.map(|field| format!("hex(params.{field}.text()),")).collect();
        arm(&methods.parse, format!("CALL(&values[0]).map(|params| [{fields}].join(\" \"))?"));
    }
    format!("match words[1] {{\n{arms}_ => unreachable!(),\n}}")
}
