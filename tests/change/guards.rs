//! What the commands refuse, and what they hold back.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn holding(names: &[&str]) -> Server {
    let server = Server::start();
    names.iter().for_each(|name| server.run(&["SET", name, "1"]));
    server
}

fn names(server: &Server) -> Vec<String> {
    keys(server).into_keys().map(|name| String::from_utf8(name).unwrap()).collect()
}

#[test]
fn senseless_requests_are_refused() {
    let server = holding(&["item:1"]);
    let desk = Desk::new(server.url(), SCHEMA);
    for (words, cause) in [
        (&["purge"][..], "needs a selection"),
        (&["purge", "--family", "itme"], "did you mean `item`"),
        (&["purge", "--match", "*", "--sample", "5"], "drop --replica"),
        (&["purge", "--match", "*", "dump.rdb"], "a dump can't be changed"),
        (&["purge", "--match", "*", "-o", "j"], "overwrite the journal"),
        (&["rename", "--from", "a:{x}", "--to", "b:{y}"], "that --from lacks"),
        (&["fix-ttl", "--no-schema"], "from a schema"),
    ] {
        desk.apply(words, "j").assert_failed_with(cause);
    }
    Desk::new(server.start_replica().url(), SCHEMA).apply(COMMANDS[0], "j").expect(2);
    assert!(!desk.path("j").exists() && names(&server) == ["item:1"]);
}

#[test]
fn a_journal_is_private_and_never_overwritten() {
    let server = holding(&["a", "b", "c"]);
    let desk = Desk::new(server.url(), SCHEMA);
    let run = desk.run(&["purge", "--match", "a", "--apply", "-f", "json"]).expect(0);
    let journal = run.json()["journal"].as_str().unwrap().to_owned();
    assert!(run.stderr.contains(&journal));
    assert_eq!(desk.path(&journal).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    desk.apply(&["purge", "--match", "a"], &journal).assert_failed_with("has finished");
    desk.apply(&["purge", "--match", "b"], "keyward.toml").assert_failed_with("not a keyward journal");
    let bytes = std::fs::read(desk.path(&journal)).unwrap();
    std::fs::write(desk.path("torn"), &bytes[..bytes.len() - 3]).unwrap();
    desk.apply(&["purge", "--match", "b"], "torn").assert_failed_with("another command");
    assert_eq!(desk.apply(&["purge", "--match", "c", "--no-undo"], "bare").expect(0).changed(), 1);
    desk.undo("bare").assert_failed_with("--no-undo");
    desk.undo("torn").expect(0);
    assert_eq!(names(&server), ["a", "b"]);
}

#[test]
fn locks_queues_and_data_must_be_named() {
    let server = holding(&["lock:1", "l_1", "v1:1", "other"]);
    server.run(&["RPUSH", "queue:default", "job"]);
    let schema = "version = 1\nuse = ['sidekiq']\nkeys.lock = {pattern = 'lock:{id}', role = 'lock', was = 'l_{id}', retired = 'v1:{id}'}";
    let desk = Desk::new(server.url(), schema);
    assert!(desk.run(&["purge", "--match", "*"]).expect(1).stdout.contains("add --allow lock"));
    assert_eq!(desk.apply(&["purge", "--match", "*"], "all").expect(1).left("guarded-role"), 4);
    assert_eq!(desk.apply(&["rename"], "unnamed").expect(1).left("guarded-role"), 1);
    desk.apply(&["purge", "--family", "lock", "--rule", "retired-key"], "retired").expect(0);
    desk.apply(&["purge", "--family", "lock"], "named").expect(0);
    desk.apply(&["rename", "--family", "lock"], "renamed").expect(0);
    assert_eq!(names(&server), ["lock:1", "queue:default"]);
}

#[test]
fn envs_are_kept_apart() {
    let server = holding(&["prod:item:1", "prod:old:2", "test:item:1"]);
    let envs = "envs.prod = {prefix = 'prod:', protected = true}\nenvs.test.prefix = 'test:'";
    let desk = Desk::new(server.url(), &format!("{SCHEMA}{envs}"));
    let purge = ["purge", "--match", "*1", "--env", "prod", "--confirm", "prod"];
    desk.apply(&purge[..3], "j").assert_failed_with("--env");
    desk.apply(&purge[..5], "j").assert_failed_with("--confirm prod");
    desk.apply(&[&purge[..6], &["test"]].concat(), "j").assert_failed_with("nothing was changed");
    assert_eq!(desk.apply(&purge, "j").expect(0).left("other-env"), 1);
    desk.apply(&[&["rename"], &purge[3..]].concat(), "r").expect(0);
    assert_eq!(names(&server), ["prod:item:2", "test:item:1"]);
    desk.apply(&["undo", "--no-schema"], "j").assert_failed_with("--confirm prod");

    let envs =
        format!("envs.prod = {{url = '{}', protected = true}}\nenvs.test.url = 'redis://127.0.0.1:1'", server.url());
    let desk = Desk::new(server.url(), &format!("{SCHEMA}{envs}"));
    desk.apply(&["purge", "--match", "*", "--env", "test"], "j").assert_failed_with("holds the keys of env prod");
}

#[test]
fn nothing_is_deleted_that_could_not_be_brought_back() {
    let server = holding(&["item:1"]);
    let desk = Desk::new(server.url(), SCHEMA);
    server.run(&["ACL", "SETUSER", "weak", "on", "nopass", "~*", "+@all", "-restore"]);
    desk.apply(&["purge", "--match", "*", "--user", "weak"], "j").assert_failed_with("could not be undone");
    server.run(&["SETRANGE", "item:2", "2000000", "x"]);
    server.run(&["SETRANGE", "item:3", "9000000", "x"]);
    assert_eq!(desk.run(&["purge", "--match", "*", "-f", "json"]).expect(1).left("too-large"), 1);
    server.run(&["CONFIG", "SET", "proto-max-bulk-len", "1mb"]);
    let run = desk.apply(COMMANDS[0], "j").expect(1);
    assert_eq!((run.left("too-large"), run.left("too-large-to-restore")), (1, 1));
    assert_eq!(names(&server), ["item:2", "item:3"]);
}

#[test]
fn the_documented_acl_is_enough() {
    let line = include_str!("../../docs/changes.md").lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    let server = Server::start();
    server.run(&Vec::from_iter(line.split(' ')));
    fill(&server, 8);
    let desk = Desk::new(server.url().replace("//", "//change:PASSWORD@"), SCHEMA);
    for (index, command) in COMMANDS.into_iter().chain([&["rename", "--to-db", "1"][..]]).enumerate() {
        let changed = desk.apply(command, &index.to_string()).expect(0).changed();
        assert!(changed > 0 && desk.undo(&index.to_string()).expect(0).changed() == changed);
    }
}

#[test]
fn names_are_masked_on_both_sides_and_stay_text() {
    let server = holding(&["code:hunter", "tmp:\x1b[2J"]);
    let desk = Desk::new(server.url(), "version = 1\nkeys.code = {pattern = 'code:{word}', sensitive = 'word'}");
    let rename = ["rename", "--from", "code:{word}", "--to", "new:{word}"];
    assert!(!desk.run(&rename).expect(0).stdout.contains("hunter"));
    assert!(desk.run(&[&rename[..], &["--reveal"]].concat()).stdout.contains("code:hunter → new:hunter"));
    assert!(desk.run(&["purge", "--match", "tmp:*"]).stdout.contains(r"tmp:\x1b[2J"));
}

#[test]
fn a_queue_is_guarded_without_its_prefix_and_without_being_listed() {
    let server = holding(&["job:1", "junk"]);
    server.run(&["RPUSH", "emails", "task"]);
    let schema = "use = ['celery']\nkeys.job = {pattern = 'job:{id}', role = 'queue'}\nenvs.dev.prefix = 'dev:'";
    for (index, selection) in [["--match", "*"], ["--rule", "unknown-key"]].iter().enumerate() {
        let words = [&["purge", "--env", "dev"], &selection[..]].concat();
        assert_eq!(Desk::new(server.url(), schema).apply(&words, &index.to_string()).expect(1).left("guarded-role"), 2);
    }
    assert_eq!(names(&server), ["emails", "job:1"]);
}

#[test]
fn an_env_in_one_database_leaves_the_others_alone() {
    let server = holding(&["item:1"]);
    server.run(&["COPY", "item:1", "item:1", "DB", "1"]);
    let desk = Desk::new(server.url(), &format!("{SCHEMA}envs.dev.url = '{}/1'", server.url()));
    assert_eq!(desk.apply(&["purge", "--family", "item"], "j").expect(0).changed(), 1);
    assert_eq!(names(&server), ["item:1"]);
}

#[test]
fn another_node_is_no_way_around_a_protected_env() {
    let cluster = keyward_testkit::Cluster::start(2);
    let envs = format!(
        "envs.prod = {{url = '{}', protected = true}}\nenvs.dev.url = 'redis://127.0.0.1:1'",
        cluster.primaries[0].url()
    );
    let desk = Desk::new(cluster.primaries[1].url(), &format!("{SCHEMA}{envs}"));
    desk.apply(&["purge", "--match", "*", "--env", "dev"], "j").assert_failed_with("holds the keys of env prod");
    desk.apply(&["purge", "--match", "*", "--env", "prod", "--confirm", "prod"], "j").expect(0);
}

#[test]
fn a_rename_never_lands_in_another_family() {
    let server = holding(&["u_lock", "u_ann"]);
    let desk = Desk::new(
        server.url(),
        "keys.user = {pattern = 'user:{name}', was = 'u_{name}'}\nkeys.lock.pattern = 'user:lock'",
    );
    assert_eq!(desk.apply(&["rename"], "j").expect(1).left("bad-target"), 1);
    assert_eq!(names(&server), ["u_lock", "user:ann"]);
    desk.run(&["audit", "-o", "j"]).assert_failed_with("it is a journal");
}

#[test]
fn the_generated_users_can_audit_repair_and_undo() {
    for server in Server::every() {
        let desk = Desk::new(server.url(), &format!("{SCHEMA}envs.main = {{}}"));
        let acl = common::run(common::command(["generate", "acl", "--setuser"]).current_dir(desk.dir.path()))
            .expect(0)
            .stdout;
        for line in acl.lines().filter(|line| line.contains("SETUSER keyward-")) {
            let words = line.split(' ').map(|word| word.trim_matches(['\'', '"']));
            server.run(&Vec::from_iter(words.chain(["on", "nopass"])));
        }
        fill(&server, 8);
        desk.run(&["audit", "--user", "keyward-audit", "--fail-on", "never"]).expect(0);
        for (index, command) in COMMANDS.into_iter().chain([&["rename", "--to-db", "1"][..]]).enumerate() {
            let as_repair =
                |words: &[&str]| desk.apply(&[words, &["--user", "keyward-repair"]].concat(), &index.to_string());
            let changed = as_repair(command).expect(0).changed();
            assert!(changed > 0 && as_repair(&["undo"]).expect(0).changed() == changed);
        }
    }
}

#[test]
fn a_purge_with_no_undo_leaves_neither_names_nor_values_on_disk() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    for (index, selection) in
        [["--where", "id=annabel"], ["--match", "*annabel"], ["--rule", "missing-ttl"]].iter().enumerate()
    {
        server.run(&["SET", "item:annabel", "private"]);
        let journal = index.to_string();
        assert_eq!(desk.apply(&[&["purge", "--no-undo"], &selection[..]].concat(), &journal).expect(0).changed(), 1);
        let kept = std::fs::read(desk.path(&journal)).unwrap().escape_ascii().to_string();
        assert!(!kept.contains("annabel") && !kept.contains("private"), "{kept}");
    }
}
