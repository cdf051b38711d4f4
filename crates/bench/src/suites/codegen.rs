//! A generated builder beside plain string formatting, and the source lint.
//!
//! The timed programs are in tests/codegen, where the tests keep them compiling. `scripts/test` installs their tools.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Bench, Case, Prepare, Suite, listed, race};
use crate::inputs::FULL_SIZE;
use crate::measure::{Entrant, Trial};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The programs build this many keys of each kind in a round.
const KEYS_PER_ROUND: u64 = 90;
const KINDS: [&str; 4] = ["int", "segment", "phone", "uuid"];

pub const SUITE: Suite = Suite {
    name: "codegen",
    default_keys: FULL_SIZE,
    cases: || listed(CASES),
    run: |bench, picked| race(bench, CASES, picked),
};

const CASES: &[Case<Prepare>] = &[
    ("rust", "Builders, beside format!", |bench| {
        let build = "cp Cargo.toml.in Cargo.toml; rm build.rs; cp \"$ROOT/Cargo.lock\" .; keyward rust -o mall.rs
                         cargo build --quiet --release --bin bench --target-dir target";
        builders(bench, "rust", build, "target/release/bench", None)
    }),
    ("java", "Builders, beside String.format", |bench| {
        let build = "keyward java -o MallKeys.java; javac -encoding UTF-8 Bench.java MallKeys.java
                         jar --create --file bench.jar --main-class Bench ./*.class";
        builders(bench, "java", build, "bench.jar", Some("java -jar"))
    }),
    ("python", "Builders, beside an f-string", |bench| {
        builders(bench, "python", "keyward python -o mall.py", "bench.py", Some("python3"))
    }),
    ("go", "Builders, beside fmt.Sprintf", |bench| {
        let build = "rm -r client driver; mkdir -p mall; keyward go -o mall/keys.go
                         printf 'module generated\\ngo 1.19\\n' >go.mod; go build -o program ./bench";
        builders(bench, "go", build, "program", None)
    }),
    ("typescript", "Builders, beside a template literal", |bench| {
        let build = "rm client.ts driver.ts; keyward typescript -o mall.ts; ln -sf \"$TOOLS/node/node_modules\" .
                         node_modules/.bin/tsc";
        builders(bench, "typescript", build, "out/bench.js", Some("node"))
    }),
    ("lint", "A million lines; one file in ten uses Redis", |bench| lint(bench, 10)),
    ("lint-all-redis", "A million lines; every file uses Redis", |bench| lint(bench, 1)),
];

fn builders(bench: &Bench, language: &str, build: &str, program: &str, runner: Option<&str>) -> Result<Trial> {
    let folder = bench.inputs.cached(&format!("builders-{language}"), |path| Ok(fs::create_dir(path)?))?;
    let script = format!(
        "TOOLS=${{XDG_CACHE_HOME:-$HOME/.cache}}/keyward-dev/builders; PATH+=:$TOOLS/go/bin
         keyward() {{ \"$KEYWARD\" generate -s \"$ROOT/examples/mall/keyward.toml\" \"$@\"; }}
         cp -R \"$ROOT/tests/codegen/{language}/.\" .
         {build}"
    );
    let mut shell = Command::new("bash");
    shell.args(["-ec", &script]).current_dir(&folder).env("ROOT", ROOT).env("KEYWARD", &bench.keyward);
    ensure!(shell.status()?.success(), "the {language} program did not build; scripts/test installs its tools");

    let rounds = (bench.inputs.keys / KEYS_PER_ROUND).to_string();
    let command = |mode| {
        let runner = runner.into_iter().flat_map(|runner| runner.split(' ')).map(OsString::from);
        let options = [mode, &*rounds].into_iter().chain(KINDS).map(OsString::from);
        runner.chain([folder.join(program).into()]).chain(options).collect::<Vec<_>>()
    };
    Ok(Trial {
        input: format!("{} keys each with {}", bench.inputs.keys, KINDS.join(", ")),
        entrants: vec![
            Entrant::peer("plain formatting", Ok(command("plain"))),
            Entrant::keyward("builder", command("builder")),
        ],
    })
}

/// The files are the lint's test cases and the test programs, in six languages, repeated to 500 lines each.
fn lint(bench: &Bench, one_in: usize) -> Result<Trial> {
    const SOURCES: [(&str, &str); 6] = [
        ("app.py", "python/driver.py"),
        ("app.ts", "typescript/driver.ts"),
        ("app.js", "typescript/eslint.config.js"),
        ("App.java", "java/Driver.java"),
        ("app.go", "go/driver/main.go"),
        ("app.rs", "rust/driver.rs"),
    ];
    let files = bench.inputs.keys as usize / 2500;
    let folder = bench.inputs.cached(&format!("source-{one_in}"), |folder| {
        fs::create_dir(folder)?;
        for file in 0..files {
            let (with_redis, without) = SOURCES[file / one_in % SOURCES.len()];
            let read = |path: &str| fs::read_to_string(format!("{ROOT}/tests/codegen/{path}"));
            let mut text = if file % one_in == 0 { read(&format!("lint/{with_redis}.txt"))? } else { String::new() };
            let filler = read(without)?;
            text += &filler.repeat((500 - text.lines().count()).div_ceil(filler.lines().count()));
            fs::write(folder.join(format!("{file}{with_redis}")), text)?;
        }
        Ok(())
    })?;
    let schema = format!("--schema={ROOT}/examples/mall/keyward.toml");
    let command = [bench.keyward.clone().into(), "lint".into(), schema.into(), "--fail-on=never".into(), folder.into()];
    Ok(Trial {
        input: format!("{files} files of 500 lines"),
        entrants: vec![Entrant::keyward("keyward lint", command)],
    })
}
