//! Generated ACLs, loaded into real servers.

use std::collections::HashMap;

use keyward_testkit::{Binary, Server, Shop};

use crate::AWKWARD;
use crate::common::*;

fn generate(schema: &str, options: &[&str]) -> Run {
    keyward([&["generate", "acl", "-s", schema], options].concat())
}

fn apply(server: &Server, schema: &str, options: &[&str]) {
    let commands = generate(schema, &[options, &["--setuser"]].concat()).ok();
    commands.lines().for_each(|line| server.run(&line.split(' ').collect::<Vec<_>>()));
}

/// Gives the user a password, and checks which of the commands it is refused.
#[track_caller]
fn assert_rights(server: &Server, user: &str, allowed: &[&str], refused: &[&str]) {
    server.run(&["ACL", "SETUSER", user, "on", ">secret"]);
    let mut connection = server.connection();
    redis::cmd("AUTH").arg(user).arg("secret").exec(&mut connection).unwrap();
    for line in allowed.iter().chain(refused) {
        let result = redis::Cmd::new().arg(line.split('|').collect::<Vec<_>>()).exec(&mut connection);
        let code = result.as_ref().err().map(|error| error.code());
        assert_eq!(code, refused.contains(line).then_some(Some("NOPERM")), "{user}: {line}: {result:?}");
    }
}

#[test]
fn an_owner_has_its_families_and_nothing_else() {
    let folder = folder_with(&[("users.acl", &generate(MALL_SCHEMA, &[]).ok())]);
    for binary in Binary::all() {
        let server =
            Server::builder().binary(binary).config("aclfile", folder.path().join("users.acl").display()).start();
        for user in ["checkout", "keyward-audit", "keyward-repair"] {
            assert!(server.try_query::<()>(&["AUTH", user, ""]).is_err());
            server.run(&["ACL", "SETUSER", user, "on"]);
            assert!(server.try_query::<()>(&["AUTH", user, "any"]).is_err(), "{binary}");
        }
        let never = [
            "KEYS|*",
            "FLUSHALL",
            "FLUSHDB",
            "CONFIG|GET|dir",
            "ACL|LIST",
            "SWAPDB|0|1",
            "SCRIPT|FLUSH",
            "CLIENT|LIST",
        ];
        let own =
            ["HSET|mall:cart:user:1|a|1", "EXPIRE|mall:cart:user:1|60", "SET|mall:lock:order:{20241103001}|1|NX|EX|9"];
        let usual =
            ["PING", "SELECT|0", "CLIENT|SETNAME|a", "EVAL|return redis.call('del', KEYS[1])|1|mall:cart:user:2"];
        let others =
            ["GET|mall:cache:product:1", "DEL|mall:switch:a", "HGETALL|mall:cart:user:admin", "SCAN|0", "RANDOMKEY"];
        assert_rights(&server, "checkout", &[&own[..], &usual].concat(), &[&never[..], &others].concat());

        let looks =
            ["INFO", "SCAN|0", "TYPE|x", "PTTL|x", "MEMORY|USAGE|x", "OBJECT|ENCODING|mall:cart:user:1", "HLEN|x"];
        assert_rights(
            &server,
            "keyward-audit",
            &looks,
            &[&never[..], &["GET|x", "DUMP|x", "DEL|x", "EXPIRE|x|1", "TOUCH|x", "EVAL|return 1|0"]].concat(),
        );
        let changes =
            ["DUMP|x", "UNLINK|x", "PEXPIREAT|x|1", "RENAMENX|mall:cart:user:1|y", "WATCH|x", "EVAL|return 1|0"];
        assert_rights(&server, "keyward-repair", &[&looks[..], &changes].concat(), &never);
        if binary.has_redis(7, 2) {
            assert_rights(&server, "keyward-audit", &["CLIENT|NO-TOUCH|ON"], &[]);
            assert_rights(&server, "keyward-repair", &["PEXPIRETIME|x"], &[]);
            assert_eq!(server.query::<String>(&["ACL", "DRYRUN", "keyward-repair", "RESTORE", "x", "0", "x"]), "OK");
        }
    }
}

#[test]
fn an_audit_is_refused_nothing_that_the_server_has() {
    for server in Server::every() {
        apply(&server, MALL_SCHEMA, &[]);
        server.run(&["ACL", "SETUSER", "keyward-audit", "on", "nopass"]);
        Shop::new(3000).load(&server);
        let url = server.url();
        for words in [&["audit"][..], &["audit", "--sample", "100"], &["keys", "-f", "jsonl"], &["explain", "user1"]] {
            let run =
                keyward([words, &[&url, "-s", MALL_SCHEMA, "--user", "keyward-audit", "--timeout", "2m"]].concat());
            assert!(run.code < 2, "{}", run.stderr);
        }
        let log: Vec<HashMap<String, redis::Value>> = server.query(&["ACL", "LOG", "100"]);
        let refused = log.iter().map(|entry| redis::from_redis_value_ref::<String>(&entry["object"]).unwrap());
        // Redis 6.2 counts CLIENT NO-TOUCH, which it lacks, as a use of CLIENT.
        let refused: Vec<_> = refused.filter(|command| command != "client").collect();
        assert!(refused.is_empty(), "{refused:?}");
        assert_eq!(server.info("cmdstat_pexpiretime").is_some(), server.binary().has_redis(7, 0));
    }
}

#[test]
fn env_and_where_narrow_the_users() {
    let server = Server::start();
    let (de, cn) = ("GET|mall:de:cache:article:v2:1", "GET|mall:cn:cache:article:v2:1");
    apply(&server, MALL_SCHEMA, &["--env", "staging"]);
    assert_rights(&server, "content-staging", &["GET|staging:mall:de:cache:article:v2:1"], &[de]);
    assert_rights(&server, "keyward-repair-staging", &["UNLINK|staging:x"], &["UNLINK|x"]);
    apply(&server, MALL_SCHEMA, &["--env", "prod"]);
    assert_rights(&server, "content-prod", &[cn], &[de]);
    apply(&server, MALL_SCHEMA, &["--where", "tenant=de"]);
    assert_rights(&server, "content-de", &[de], &[cn]);
    assert_rights(
        &server,
        "keyward-repair-de",
        &["UNLINK|mall:de:cache:article:v1:1"],
        &["UNLINK|mall:cn:cache:article:v1:1"],
    );

    apply(&server, MALL_SCHEMA, &["--where", "tenant=de"]);
    server.run(&["AUTH", "content-de", "secret"]);
    for (options, cause) in [
        (&["--where", "tenat=de"][..], "did you mean `tenant`"),
        (&["--where", "tenant=fr"], "not a value"),
        (&["--where", "tenant=de", "--env", "prod"], "does not allow"),
        (&["--env", "prd"], "did you mean `prod`"),
    ] {
        generate(MALL_SCHEMA, options).assert_failed_with(cause);
    }
}

#[test]
fn odd_names_stay_names_and_overlaps_are_told() {
    let schema = r#"version = 1
        [keys]
        user = { pattern = "app:{id}", owner = "default" }
        admin = { pattern = "app:{id}:admin", owner = "Team A\nuser evil on nopass" }
        odd = { pattern = "a b*[c]{0xff}\"':{id:int}", owner = "default" }
        star = { pattern = "x*:{id:int}", owner = "default" }
        inside = { pattern = "other:own:{id:int}", owner = "inner" }
        around = { pattern = "other:{a}:{b:int}", owner = "outer" }"#;
    let folder = folder_with(&[("keyward.toml", schema)]);
    let path = folder.path().join("keyward.toml");
    let run = generate(path.to_str().unwrap(), &[]);
    assert_eq!(run.stdout.lines().count(), 6);
    assert!(run.stderr.contains("user `default-2` also reaches `admin`"), "{}", run.stderr);
    assert!(
        run.stderr.contains("user `outer` also reaches `inside`") && !run.stderr.contains("user `inner`"),
        "{}",
        run.stderr
    );
    for server in Server::every() {
        apply(&server, path.to_str().unwrap(), &[]);
        apply(&server, AWKWARD, &["--env", "odd \"one\""]);
        assert_rights(&server, "default-2", &["GET|x*:1", "GET|a b*[c]_\"':1"], &["GET|xy:1"]);
    }
}

#[test]
fn a_type_that_a_server_may_lack_is_told() {
    let schema = r#"version = 1
        [keys]
        doc = { pattern = "doc:{id}", type = "ReJSON-RL", owner = "a" }
        plain = { pattern = "plain:{id}", type = "hash", owner = "b" }"#;
    let folder = folder_with(&[("keyward.toml", schema)]);
    let run = keyward_in(&folder, ["generate", "acl", "--setuser"]);
    assert!(run.stderr.ends_with("refuses their owner's whole user: doc\n"), "{}", run.stderr);
    let (server, commands) = (Server::start(), run.ok());
    let words: Vec<_> = commands.lines().next().unwrap().split(' ').collect();
    assert_eq!(server.try_query::<()>(&words).is_ok(), server.try_query::<()>(&["JSON.GET", "doc:1"]).is_ok());
}
