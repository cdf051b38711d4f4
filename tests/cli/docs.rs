//! Runs the `keyward` commands that the README and the docs show, and follows their links.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::{env, fs};

use keyward_testkit::Server;

use crate::common::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What a test can't give a command, or has no time for.
const STAND_INS: [(&str, &str); 9] = [
    ("eu=backups/eu-0102.rdb us=backups/us-0102.rdb", "eu=backups/dump.rdb"),
    ("cargo run --release --", "keyward"),
    (" --user audit --askpass", ""),
    (" --listen 0.0.0.0:9736", ""),
    (" --duration 30s", ""),
    (" | redis-cli", ""),
    ("s3://backups/cache-1/", "backups/"),
    ("s3://reports/", ""),
    ("/var/lib/redis", "backups"),
];

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.chain(["README.md", "README.zh-CN.md", "examples/mall/README.md"].map(|page| Path::new(ROOT).join(page)));
    let pages = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Every address becomes that of one of the test's own servers: the second for `cache-2`, and else the first.
fn with_addresses(line: &str, servers: &[Server; 2]) -> String {
    let replaced = |piece: &str| match piece.starts_with("redis") && piece.contains("://") {
        true => {
            let server = &servers[usize::from(piece.contains("cache-2"))];
            server.url() + piece.trim_start_matches(|c| ![' ', '"'].contains(&c))
        }
        false => piece.into(),
    };
    line.split_inclusive([' ', '"', '=']).map(replaced).collect()
}

/// A project as the docs imagine it, in which the server is the env `prod`.
fn lay_out(project: &Path, url: &str) {
    let mall = fs::read_to_string(MALL_SCHEMA).unwrap();
    let families = mall.split("[envs.").next().unwrap();
    let schema = format!("{families}[envs.prod]\nurl = '{url}'\n[envs.staging]\nprefix = 'staging:'\n");
    for folder in ["", "old", "../base", "backups", "examples/mall", "src", "shop"] {
        fs::create_dir_all(project.join(folder)).unwrap();
        fs::write(project.join(folder).join("keyward.toml"), &schema).unwrap();
        fs::copy(MALL_DUMP, project.join(folder).join("dump.rdb")).unwrap();
    }
    fs::create_dir_all(project.join("src/main/java/com/shop")).unwrap();
    fs::write(project.join("src/app.py"), "import redis\n").unwrap();
}

/// What went wrong, if anything did.
fn run_shown(line: &str, project: &Path) -> Option<String> {
    assert!(!line.contains("s3://"), "a bucket needs a stand-in, or the test would reach for the real S3: {line}");
    let binaries = Path::new(KEYWARD).parent().unwrap();
    let line = (line.replace("keyward serve", "exec keyward serve --listen 127.0.0.1:0"))
        .replace("keyward watch", "keyward watch --duration 1s");
    let mut shell = program("sh");
    shell
        .args(["-c", &line])
        .current_dir(project)
        .env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
    shell.env("HOME", project);
    if line.contains("keyward serve") {
        let mut server = shell.spawn().unwrap();
        let first_line = BufReader::new(server.stdout.take().unwrap()).lines().next();
        server.kill().unwrap();
        server.wait().unwrap();
        assert!(first_line.is_some_and(|first| first.unwrap().contains("http://127.0.0.1:")), "{line}");
        None
    } else {
        let run = finish(shell.spawn().unwrap());
        (run.code >= 2).then(|| format!("{line}\n{}", run.stderr))
    }
}

#[test]
fn the_commands_shown_run() {
    let servers = [Server::start(), Server::start()];
    let server = &servers[0];
    let replica = server.start_replica();
    let (mut commands, mut failures) = (0, Vec::new());
    for (_, page) in pages() {
        for block in page
            .split("```")
            .skip(1)
            .step_by(2)
            .filter(|block| block.starts_with("sh\n") || block.starts_with("console\n"))
        {
            let folder = tempfile::tempdir().unwrap();
            let project = folder.path().join("project");
            lay_out(&project, &server.url());
            server.run(&["MSET", "tmp:1", "x", "goods_1", "x", "mall:captcha:login:13800138000", "x"]);
            replica.catch_up_with(server);
            let block = STAND_INS.iter().fold(block.to_owned(), |text, (shown, used)| text.replace(shown, used));
            for line in
                block.lines().map(|line| line.trim_start_matches("$ ")).filter(|line| line.starts_with("keyward "))
            {
                failures.extend(run_shown(&with_addresses(line, &servers), &project));
                commands += 1;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(commands > 25, "{commands}");
}

#[test]
fn links_lead_somewhere() {
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{}: {target}", path.display());
        }
    }
}

#[test]
fn the_readme_and_the_page_on_advice_show_real_output() {
    for (page, block, verb) in [("README.md", 1, "audit"), ("README.md", 2, "advise"), ("docs/advise.md", 1, "advise")]
    {
        let text = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
        let shown = text.split("```text\n").nth(block).unwrap().split("```").next().unwrap();
        let mut on_mall = command([verb, "examples/mall/dump.rdb", "-s", "examples/mall/keyward.toml"]);
        let real = run(on_mall.current_dir(ROOT).env("COLUMNS", "110")).stdout;
        for line in shown.lines().filter(|line| *line != "…") {
            assert!(real.lines().any(|real| real == line), "{line}\nis not in\n{real}");
        }
    }
}
