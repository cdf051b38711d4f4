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
    let log_in = || {
        let mut connection = server.connection();
        redis::cmd("AUTH").arg(user).arg("secret").exec(&mut connection).unwrap();
        connection
    };
    let mut connection = log_in();
    for line in allowed.iter().chain(refused) {
        let result = redis::Cmd::new().arg(line.split('|').collect::<Vec<_>>()).exec(&mut connection);
        let code = result.as_ref().err().map(|error| error.code());
        assert_eq!(code, refused.contains(line).then_some(Some("NOPERM")), "{user}: {line}: {result:?}");
        // A connection that has subscribed takes no other commands.
        if line.contains("SUBSCRIBE") {
            connection = log_in();
        }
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
            "CLIENT|KILL|ID|999",
        ];
        let own =
            ["HSET|mall:cart:user:1|a|1", "EXPIRE|mall:cart:user:1|60", "SET|mall:lock:order:{20241103001}|1|NX|EX|9"];
        let usual =
            ["PING", "SELECT|0", "CLIENT|SETNAME|a", "EVAL|return redis.call('del', KEYS[1])|1|mall:cart:user:2"];
        let others =
            ["GET|mall:cache:product:1", "DEL|mall:switch:a", "HGETALL|mall:cart:user:admin", "SCAN|0", "RANDOMKEY"];
        assert_rights(&server, "checkout", &[&own[..], &usual].concat(), &[&never[..], &others].concat());
        ["checkout", "keyward-repair"].iter().for_each(|user| assert_rights(&server, user, &[], &["CLIENT|LIST"]));

        let looks =
            ["INFO", "SCAN|0", "TYPE|x", "PTTL|x", "MEMORY|USAGE|x", "OBJECT|ENCODING|mall:cart:user:1", "HLEN|x"];
        assert_rights(
            &server,
            "keyward-audit",
            &[&looks[..], &["CLIENT|LIST"]].concat(),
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
        assert_rights(&server, "default-2", &["GET|x*:1", "GET|a b*[c]\t\"':1"], &["GET|xy:1", "GET|a_b*[c]_\"':1"]);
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

/// Makes the users of `schema` on the server, and gives what was said on standard error.
fn apply_text(server: &Server, schema: &str, options: &[&str]) -> String {
    let folder = folder_with(&[("keyward.toml", schema)]);
    let run = keyward_in(&folder, [&["generate", "acl", "--setuser"], options].concat());
    let remarks = run.stderr.clone();
    run.ok().lines().for_each(|line| server.run(&line.split(' ').collect::<Vec<_>>()));
    remarks
}

#[test]
fn a_librarys_globs_draw_a_warning_only_where_keys_could_meet() {
    let schema = r#"use = [{ preset = "celery", owner = "a" }, { preset = "celery", prefix = "eu:", owner = "b" },
            { preset = "sidekiq", owner = "c" }]
        [keys]
        session = { pattern = "session:{id}", owner = "identity" }
        login = { pattern = "login:{user:int}:{id:hex}", owner = "identity" }"#;
    let folder = folder_with(&[("keyward.toml", schema)]);
    let remarks = keyward_in(&folder, ["generate", "acl"]).stderr;
    assert!(remarks.contains("user `c` also reaches `login`"), "{remarks}");
    assert_eq!(remarks.matches("user `a` also reaches preset `celery.eu`").count(), 1, "{remarks}");
    assert!(!remarks.contains("`session`") && !remarks.contains("user `identity`"), "{remarks}");
}

#[test]
fn every_presets_user_loads_and_passes_a_health_check() {
    let names = keyward_schema::preset::PRESETS.iter().map(|preset| preset.name);
    let uses: Vec<_> = names.clone().map(|name| format!("{{ preset = '{name}', owner = '{name}' }}")).collect();
    let folder = folder_with(&[("keyward.toml", &format!("use = [{}]", uses.join(", ")))]);
    let users = keyward_in(&folder, ["generate", "acl"]).ok();
    std::fs::write(folder.path().join("users.acl"), users).unwrap();
    let checks = ["PING", "INFO|server", "ROLE", "HELLO|2", "CLIENT|ID", "CLIENT|INFO", "CLIENT|SETNAME|a", "ECHO|a"];
    let never = ["KEYS|*", "SCAN|0", "FLUSHDB", "CONFIG|GET|dir", "CLIENT|LIST", "PUBSUB|CHANNELS", "SCRIPT|FLUSH"];
    let others = [
        "GET|session:3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c",
        "GET|Session:3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c",
        "GET|user:42:session:0a1b2c3d4e5f",
        "GET|login:42:Zk3u9QpLm0aB",
        "GET|celery:u1",
        "GET|{user7}:value",
        "PUBLISH|orders|x",
        "PSUBSCRIBE|*",
        "SUBSCRIBE|__keyevent@0__:expired",
    ];
    for binary in Binary::all() {
        let server =
            Server::builder().binary(binary).config("aclfile", folder.path().join("users.acl").display()).start();
        names.clone().for_each(|name| assert_rights(&server, name, &checks, &[&never[..], &others].concat()));
        let sidekiq = [
            "HGETALL|web-1:4711:0a1b2c3d4e5f:work",
            "GET|Mail::SendJob-04-09:5",
            "LLEN|queue:tenant:42",
            "GET|process_cleanup",
        ];
        assert_rights(&server, "sidekiq", &sidekiq, &[]);
        let celery = ["PSUBSCRIBE|/3.celeryev/worker.*", "PUBLISH|/3.celeryev/task.sent|x", "LLEN|celery\x06\x163"];
        assert_rights(&server, "celery", &celery, &[]);
    }
}

#[test]
fn redisson_reaches_what_lies_beside_its_owners_keys_only() {
    let schema = r#"use = [{ preset = "redisson", owner = "pay" }, { preset = "redisson", owner = "shop" }]
        envs.prod.prefix = "prod:"
        [keys]
        lock = { pattern = "lock:order:{id:int}", type = "hash", owner = "pay" }
        seen = { pattern = "seen:{{{tenant}}}", type = "string", owner = "pay" }
        carts = { pattern = "carts", type = "hash", owner = "shop" }"#;
    let unlock = "EVAL|redis.call('del', KEYS[1]) redis.call('publish', KEYS[2], 0) redis.call('set', KEYS[3], 1)|3|\
                  lock:order:7|redisson_lock__channel:{lock:order:7}|redisson_unlock_latch:{lock:order:7}:1f";
    let of_pay = ["HGETALL|seen:{de}:config", "LLEN|redisson_lock_queue:{lock:order:7}", "GET|{lock:order:7}:value"];
    let of_shop = ["ZCARD|redisson__timeout__set:{carts}", "SUBSCRIBE|{carts}:topic", "HLEN|{carts}:redisson_options"];
    for server in Server::every() {
        let remarks = apply_text(&server, schema, &[]);
        assert!(!remarks.contains("also reaches"), "{remarks}");
        assert_rights(&server, "pay", &[&of_pay[..], &[unlock]].concat(), &of_shop);
        assert_rights(&server, "shop", &of_shop, &of_pay);
        if server.binary().has_redis(7, 0) {
            assert_rights(&server, "pay", &["EVAL_RO|return 1|0"], &["FUNCTION|FLUSH"]);
        }
        apply_text(&server, schema, &["--env", "prod"]);
        assert_rights(&server, "shop-prod", &["ZCARD|redisson__timeout__set:{prod:carts}"], &of_shop);
    }
}

#[test]
fn the_schema_grants_commands_channels_and_others_families() {
    let schema = r#"use = [{ preset = "shiro", owner = "shop" }, { preset = "spring-cache", owner = "shop" }]
        [keys]
        cart = { pattern = "cart:{id:int}", was = "cart_{id}", type = "hash", owner = "shop" }
        stock = { pattern = "stock:{id:int}", was = "stock_{id}", type = "zset", owner = "depot" }
        [owners]
        shop = { commands = ["SCAN"], channels = ["orders:*"], write = "stock", old_names = true }"#;
    for server in Server::every() {
        let remarks = apply_text(&server, schema, &[]);
        assert!(remarks.contains(r#"add commands = ["keys"] to [owners."shop"]"#), "{remarks}");
        assert!(remarks.contains("every team's caches") && !remarks.contains("shiro"), "{remarks}");
        let granted = ["SCAN|0", "PUBLISH|orders:new|x", "ZADD|stock:1|1|a", "HSET|cart_1|a|1", "ZCARD|stock_1"];
        assert_rights(&server, "shop", &granted, &["KEYS|*", "PUBLISH|stock|x"]);
        assert_rights(&server, "depot", &["ZCARD|stock:1"], &["SCAN|0", "ZCARD|stock_1", "PUBLISH|orders:new|x"]);
        if server.binary().has_redis(7, 0) {
            let remarks = apply_text(&server, &format!("{schema}\nreports.read = ['cart', 'shiro']"), &[]);
            assert!(remarks.contains("refuses the whole user `reports`"), "{remarks}");
            let refused = ["HSET|cart:1|a|1", "DEL|cart:1", "GETDEL|shiro:session:1", "EXISTS|stock:1"];
            assert_rights(&server, "reports", &["HGETALL|cart:1", "GET|shiro:session:1"], &refused);
        }
    }
}

#[test]
fn the_globs_of_a_regex_kind_let_all_its_values_through() {
    let atoms: [(&str, &[&str]); 8] = [
        ("[0-9]", &["0", "9"]),
        ("[a-cX]", &["a", "c", "X"]),
        (r"[\]^_-]", &["]", "^", "_", "-"]),
        (r"\*", &["*"]),
        (r"\x20", &[" "]),
        ("(ab|7)", &["ab", "7"]),
        ("[é键x]", &["é", "键", "x"]),
        ("é", &["é"]),
    ];
    let repeats = [("", 1, 1), ("?", 0, 1), ("*", 0, 3), ("+", 1, 3), ("{2}", 2, 2), ("{1,3}", 1, 3), ("{2,}", 2, 4)];
    let mut random = fastrand::Rng::with_seed(7);
    let (mut schema, mut reads) = (String::new(), Vec::new());
    for family in 0..60 {
        let pieces: Vec<_> = (0..3).map(|_| (random.choice(atoms).unwrap(), random.choice(repeats).unwrap())).collect();
        let regex: String = pieces.iter().map(|((atom, _), (repeat, ..))| format!("{atom}{repeat}")).collect();
        schema += &format!("kinds.k{family}.regex = '{regex}z'\n");
        schema += &format!("keys.f{family} = {{ pattern = 'f{family}:{{v:k{family}}}', owner = 'all' }}\n");
        for _ in 0..4 {
            let mut value = String::new();
            for &((_, values), (_, least, most)) in &pieces {
                value.extend((0..random.usize(least..=most)).map(|_| *random.choice(values).unwrap()));
            }
            reads.push(format!("GET|f{family}:{value}z"));
        }
    }
    for server in Server::every() {
        apply_text(&server, &schema, &[]);
        assert_rights(&server, "all", &Vec::from_iter(reads.iter().map(String::as_str)), &["GET|f60:z"]);
    }
}
