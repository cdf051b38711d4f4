//! The presets, held against sample keys that were model-labelled from each library's source.
//! `.ci/checks/libraries.sh` holds them against the keys that the libraries really write.

use std::collections::BTreeSet;
use std::path::Path;

use keyward_schema::preset::{PRESETS, Preset};
use keyward_schema::{Classifier, Family, Loaded, Schema, TtlPolicy, Verdict, load_text, rank};

fn expand(name: &str) -> String {
    name.replace('@', "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c").replace('#', "9e107d9d372bb6826bd81d3542a419d6")
}

/// The family, type and key of each line of `samples/PRESET.txt`. A line has the key without its prefix, or after a
/// `^` if it takes none. `@` is a UUID, `#` an MD5, and `\x06\x16` those two bytes.
fn samples(preset: &Preset, prefix: &str) -> Vec<(String, String, String)> {
    let path = format!("{}/tests/samples/{}.txt", env!("CARGO_MANIFEST_DIR"), preset.name);
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let sample = |line: &str| {
        let words: Vec<_> = line.splitn(3, ' ').collect();
        let name = expand(words[2]).replace(r"\x06\x16", "\x06\x16");
        let key = name.strip_prefix('^').map_or_else(|| key_under(preset, prefix, &name), str::to_owned);
        (words[0].into(), words[1].into(), key)
    };
    text.lines().map(sample).collect()
}

fn read(text: &str) -> Loaded {
    load_text(Path::new("keyward.toml"), &format!("version = 1\n{text}"), &[])
}

fn schema(text: &str) -> Schema {
    let loaded = read(text);
    let messages: Vec<_> = loaded.diagnostics.iter().map(|diagnostic| &diagnostic.message).collect();
    assert!(messages.is_empty(), "{text}: {messages:?}");
    loaded.schema
}

fn using(preset: &Preset, prefix: &str) -> Schema {
    schema(&format!("use = [{{ preset = '{}', prefix = '{prefix}' }}]", preset.name))
}

fn all_presets() -> Schema {
    schema(&format!("use = {:?}", Vec::from_iter(PRESETS.iter().map(|preset| preset.name))))
}

fn key_under(preset: &Preset, prefix: &str, name: &str) -> String {
    format!("{prefix}{}{name}", if prefix.is_empty() { "" } else { &preset.joiner })
}

fn family_of<'s>(schema: &'s Schema, type_name: &str, key: &str) -> Option<&'s Family> {
    let Verdict::Claimed { route, .. } = Classifier::new(schema, None).classify(key.as_bytes()) else { return None };
    Some(&schema.families[schema.routes[route as usize].family]).filter(|family| family.claims_type(type_name))
}

fn name_of<'s>(schema: &'s Schema, type_name: &str, key: &str) -> &'s str {
    family_of(schema, type_name, key).map_or("unknown", |family| &family.name)
}

fn assert_samples_match(schema: &Schema, preset: &Preset, prefix: &str) {
    for (expected, type_name, key) in samples(preset, prefix) {
        let type_name = &*type_name;
        let family = family_of(schema, type_name, &key).unwrap_or_else(|| panic!("{key} is not claimed"));
        assert_eq!(family.name, format!("{}.{expected}", preset.name), "{key}");
        assert!(family.allows_type(type_name), "{key}");
    }
}

/// Whether these keys, each a type and a name, meet one of the signatures that count under `prefix`.
fn is_recognised(preset: &Preset, prefix: &str, keys: &[(&str, String)]) -> bool {
    let schema = using(preset, prefix);
    let typed = keys.iter().filter_map(|(kind, key)| family_of(&schema, kind, key).filter(|f| f.allows_type(kind)));
    let present: BTreeSet<_> = typed.map(|family| &family.name[preset.name.len() + 1..]).collect();
    let weak = if prefix.ends_with(&preset.default_prefix) { &preset.weak_signatures[..] } else { &[] };
    preset.signatures.iter().chain(weak).any(|set| set.iter().all(|name| present.contains(&**name)))
}

#[test]
fn samples_reach_their_families_under_any_prefix_with_no_ties() {
    for preset in PRESETS.iter() {
        for prefix in [&*preset.default_prefix, "shop:{eu}", "商城 \"a\\"] {
            let schema = using(preset, prefix);
            assert_samples_match(&schema, preset, prefix);
            let patterns: Vec<_> = schema.families.iter().map(|family| &family.pattern).collect();
            let ties = rank(&patterns, b':').ties;
            assert!(ties.is_empty(), "{}: {ties:?}", preset.name);
        }
    }
}

#[test]
fn presets_work_side_by_side() {
    let by_default = all_presets();
    let uses = PRESETS.iter().map(|preset| format!("{{ preset = '{0}', prefix = '{0}-eu' }}", preset.name));
    let uses: Vec<_> = uses.collect();
    let prefixed = schema(&format!("use = [{}]\n[naming]\nseparator = '.'", uses.join(", ")));
    for preset in PRESETS.iter() {
        assert_samples_match(&by_default, preset, &preset.default_prefix);
        assert_samples_match(&prefixed, preset, &format!("{}-eu", preset.name));
    }
}

#[test]
fn every_family_is_described_and_has_a_sample() {
    for preset in PRESETS.iter() {
        let sampled: BTreeSet<_> =
            samples(preset, "").into_iter().map(|(family, ..)| format!("{}.{family}", preset.name)).collect();
        for family in using(preset, &preset.default_prefix).families {
            let name = &family.name;
            assert!(sampled.contains(name), "{name}");
            assert!(family.description.is_some() && family.role.is_some() && !family.types.is_empty(), "{name}");
            assert!(matches!(family.ttl, TtlPolicy::Any | TtlPolicy::Required | TtlPolicy::Never), "{name}");
            let holds_session_id = |param: &str| {
                (name.ends_with("session") && !name.contains("raw_") || name.contains("-session."))
                    && ["id", "session"].contains(&param)
                    || param == "token"
            };
            assert!(family.pattern.params().all(|p| !holds_session_id(&p.name) || family.masks(p)), "{name}");
        }
    }
}

#[test]
fn signatures_name_real_families_and_know_their_library() {
    for preset in PRESETS.iter() {
        let schema = using(preset, &preset.default_prefix);
        let names = preset.signatures.iter().chain(&preset.weak_signatures).flatten();
        for name in names.chain(preset.list.iter().flat_map(|list| &list.learned_from)) {
            assert!(schema.family(&format!("{}.{name}", preset.name)).is_some(), "{}.{name}", preset.name);
        }
        let samples = samples(preset, &preset.default_prefix);
        let keys: Vec<_> = samples.iter().map(|(_, kind, key)| (&**kind, key.clone())).collect();
        let is_looked_for = !preset.telltales.is_empty();
        assert_eq!(is_recognised(preset, &preset.default_prefix, &keys), is_looked_for, "{}", preset.name);
    }
}

#[test]
fn every_signature_has_a_telltale() {
    for preset in PRESETS.iter() {
        let schema = using(preset, &preset.default_prefix);
        let is_telltale = |name: &String| {
            let mut literals = schema.family(&format!("{}.{name}", preset.name)).unwrap().pattern.literals();
            literals.any(|text| preset.telltales.iter().any(|word| str::from_utf8(text).unwrap().contains(word)))
        };
        for signature in preset.signatures.iter().chain(&preset.weak_signatures) {
            assert!(signature.iter().any(is_telltale), "{}: {signature:?}", preset.name);
        }
    }
}

#[test]
fn lookalikes_meet_no_signature() {
    let names = [
        ("zset", "schedule"),
        ("zset", "retry"),
        ("set", "queues"),
        ("set", "processes"),
        ("list", "queue:mail"),
        ("list", "celery"),
        ("string", "stat:processed"),
        ("string", "stat:failed"),
        ("string", "stat:processed:web-1:4001"),
        ("hash", "7:meta"),
        ("stream", "7:events"),
        ("hash", "sessions:@"),
        ("string", "Zk3-u_9QpLm0aB7wYcX1vT5rE8sD2fGh"),
        ("string", "sess:#"),
        ("string", "sess:@"),
        ("string", "{7}:value"),
        ("string", ":1:product:7"),
    ];
    for preset in PRESETS.iter() {
        for (prefix, start) in [(&*preset.default_prefix, String::new()), ("app", key_under(preset, "app", ""))] {
            let keys = names.map(|(kind, name)| (kind, format!("{start}{}", expand(name))));
            assert!(!is_recognised(preset, prefix, &keys), "{} under `{prefix}`", preset.name);
        }
    }
}

#[test]
fn other_applications_keep_their_keys() {
    let schema = all_presets();
    for (type_name, key) in [
        ("string", ":1:product:7"),
        ("string", "retry"),
        ("hash", "schedule"),
        ("list", "queues"),
        ("string", "celery"),
        ("list", "emails"),
        ("zset", "queue:mail"),
        ("string", "order:7:config"),
        ("string", "{user7}:config"),
        ("string", "stat:processed:web-1:4001"),
        ("string", "sess:7"),
        ("string", "sess:#"),
        ("hash", "sess:Zk3-u_9QpLm0aB7wYcX1vT5rE8sD2fGh"),
        ("hash", "order:7:meta"),
        ("hash", "order:7:#"),
        ("string", "bull:market:price"),
        ("hash", "{user7}:value"),
        ("hash", "lock:order:7"),
    ] {
        assert_eq!(name_of(&schema, type_name, &expand(key)), "unknown", "{key}");
    }
}

#[test]
fn celery_takes_a_list_of_queues() {
    let schema = schema("use = [{ preset = 'celery', queues = ['emails', 'celery', 'eu:mail'], owner = 'mail' }]");
    for key in ["celery", "emails", "eu:mail"] {
        assert_eq!(name_of(&schema, "list", key), "celery.queue");
    }
    assert_eq!(name_of(&schema, "list", "emails\x06\x163"), "celery.priority_queue");
    assert_eq!(name_of(&schema, "list", "reports"), "unknown");
    assert!(schema.families.iter().all(|family| family.owner.as_deref() == Some("mail")));
}

#[test]
fn a_family_of_the_user_beats_a_preset() {
    let schema = schema("use = ['sidekiq']\n[keys.mine]\npattern = 'retry'");
    assert_eq!(name_of(&schema, "zset", "retry"), "mine");
}

#[test]
fn each_use_of_a_preset_gets_names_of_its_own() {
    let uses = ["a", "jobs:", "{jobs}", ""].map(|prefix| format!("{{ preset = 'sidekiq', prefix = '{prefix}' }}"));
    let schema = schema(&format!("use = [{}]", uses.join(", ")));
    let names = ["a:retry", "jobs:retry", "{jobs}:retry", "retry"].map(|key| name_of(&schema, "zset", key));
    assert_eq!(names, ["sidekiq.retry", "sidekiq.jobs.retry", "sidekiq.2.retry", "sidekiq.3.retry"]);
}

#[test]
fn mistakes_name_their_cause() {
    let twice = PRESETS.iter().map(|preset| (format!("['{0}', '{0}']", preset.name), "used twice"));
    let others = [
        ("['bullmq', { preset = 'bullmq', prefix = 'bull:' }]", "used twice"),
        ("['django-cache']", "django"),
        ("[{ preset = 'sidekiq', queues = ['a'] }]", "queues"),
    ];
    for (uses, cause) in twice.chain(others.map(|(uses, cause)| (uses.into(), cause))) {
        let loaded = read(&format!("use = {uses}"));
        let messages: Vec<_> = loaded.errors().map(|error| &error.message).collect();
        assert!(matches!(messages[..], [message] if message.contains(cause)), "{uses}: {messages:?}");
    }
}

#[test]
fn a_name_that_merely_holds_a_brace_stays_with_the_users_family() {
    let schema = schema("use = ['redisson', 'spring-cache']\nkeys.mine.pattern = '{tenant}:{part:any}'");
    assert_eq!(name_of(&schema, "hash", "{de}:config"), "mine");
    assert_eq!(name_of(&schema, "string", "products::7"), "mine");
}

#[test]
fn uses_of_one_preset_share_the_families_that_they_have_in_common() {
    let schema = schema(
        "use = [{ preset = 'celery', owner = 'a' }, { preset = 'celery', owner = 'b', queues = 'mail' },
                { preset = 'spring-cache', caches = 'prices' }, { preset = 'spring-cache', caches = 'users' }]",
    );
    let of_b = schema.families.iter().filter(|family| family.owner.as_deref() == Some("b"));
    let of_b: Vec<_> = of_b.map(|family| &*family.name).collect();
    assert_eq!(of_b, ["celery.2.queue", "celery.2.priority_queue", "celery.2.colon_priority_queue"]);
    assert_eq!(schema.uses[0].families.len(), schema.uses[1].families.len());
    let names = ["prices::1", "users::1", "orders::1"].map(|key| name_of(&schema, "string", key));
    assert_eq!(names, ["spring-cache.entry", "spring-cache.2.entry", "unknown"]);
}

#[test]
fn finished_jobs_name_their_families_and_their_setting() {
    let schema = schema("use = ['bullmq', { preset = 'bullmq', prefix = 'jobs' }, 'sidekiq']\nkeys.a.pattern = 'a'");
    let name = |index: usize| &*schema.families[index].name;
    let finished = schema.uses[1..].iter().flat_map(|used| &used.finished_jobs);
    let finished: Vec<_> = finished.map(|jobs| (name(jobs.family), jobs.ids_of.map(name), &*jobs.limited_by)).collect();
    let expected = [
        ("bullmq.jobs.completed", Some("bullmq.jobs.job"), "removeOnComplete"),
        ("bullmq.jobs.failed", Some("bullmq.jobs.job"), "removeOnFail"),
        ("sidekiq.dead", None, "dead_max_jobs"),
    ];
    assert_eq!(finished, expected);
}

#[test]
fn grants_take_the_usual_spellings_and_refuse_the_rest() {
    let with =
        |owners: &str| format!("use = ['shiro']\nkeys.cart = {{ pattern = 'c:{{id}}', owner = 'shop' }}\n{owners}");
    let loaded = schema(&with("owners.shop = { commands = ['SCAN', '+@geo', 'client list'], read = 'shiro' }"));
    assert_eq!(loaded.grants["shop"].commands, ["scan", "@geo", "client|list"]);
    assert_eq!(loaded.grants["shop"].read, [1, 2]);
    for (owners, cause) in [
        ("owners.shop.commands = 'get on nopass'", "not a command"),
        ("owners.shop.commands = '-get'", "not a command"),
        ("owners.shop.commands = ''", "not a command"),
        ("owners.shop.channels = 'a ~*'", "white space"),
        ("owners.shop.read = 'carts'", "unknown family `carts`"),
        ("owners.shop.reads = 'cart'", "unknown field"),
        ("owners.shpo.commands = 'scan'", "no family has the owner"),
        ("owners.''.read = 'cart'", "can't be empty"),
        ("owners = 'shop'", "must be a table"),
    ] {
        let messages: Vec<_> = read(&with(owners)).diagnostics.into_iter().map(|found| found.message).collect();
        assert!(matches!(&messages[..], [message] if message.contains(cause)), "{owners}: {messages:?}");
    }
}
