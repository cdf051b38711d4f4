use std::collections::BTreeSet;
use std::path::Path;

use keyward_schema::preset::{PRESETS, Preset};
use keyward_schema::{Classifier, Family, Loaded, Schema, TtlPolicy, Verdict, load_text, rank};

/// One line for each key: its family, its type, and its name after the prefix. `@` is a UUID, `#` an MD5.
const SAMPLES: [(&str, &str); 7] = [
    (
        "bullmq",
        "job hash mail:17
        job hash {billing}:order-7
        job hash mail:@
        job hash mail:a:b:c
        job hash mail:repeat:nightly:1798868417000
        job hash mail:repeat:report:daily:1798868417000
        job_logs list mail:repeat:nightly:1798868417000:logs
        job_lock string mail:17:lock
        job_dependencies set mail:@:dependencies
        job_processed hash mail:17:processed
        job_failed hash mail:17:failed
        job_unsuccessful zset mail:17:unsuccessful
        wait list mail:wait
        paused list mail:paused
        active list mail:active
        prioritized zset mail:prioritized
        priority zset mail:priority
        delayed zset mail:delayed
        waiting_children zset mail:waiting-children
        completed zset mail:completed
        failed zset mail:failed
        stalled set mail:stalled
        stalled_check string mail:stalled-check
        marker zset mail:marker
        meta hash mail:meta
        id string mail:id
        priority_counter string mail:pc
        limiter string mail:limiter
        events stream mail:events
        repeat zset mail:repeat
        scheduler hash mail:repeat:nightly
        scheduler hash mail:repeat:tenant:42
        deduplication string mail:de:user:7:lock
        deduplication_next hash mail:dn:user-7
        metrics hash mail:metrics:failed
        metrics_data list mail:metrics:completed:data
        relay_namespaces zset :relay:namespaces
        relay_inbox stream :relay:{chat}:node1:inbox
        relay_state hash :relay:{chat}:node1:node",
    ),
    (
        "celery",
        "result string celery-task-meta-@
        named_result string celery-task-meta-import:7
        group string celery-taskset-meta-@
        chord_results zset celery-taskset-meta-@.j
        chord_size string celery-taskset-meta-@.s
        chord_added string celery-taskset-meta-@.t
        chord_done set celery-taskset-meta-@.d
        chord_claim string celery-taskset-meta-@.c
        queue list celery
        priority_queue list celery\x06\x169
        colon_priority_queue list celery:3
        reply_queue list @.reply.celery.pidbox
        binding set _kombu.binding.emails
        control_binding set _kombu.binding.celery.pidbox
        permanent_binding set _kombu.binding_permanent.emails
        binding_deadlines zset _kombu.binding_deadlines
        unacked hash unacked
        unacked_index zset unacked_index
        unacked_mutex string unacked_mutex
        redbeat_entry hash redbeat:digest-7
        redbeat_schedule zset redbeat::schedule
        redbeat_statics set redbeat::statics
        redbeat_lock string redbeat::lock",
    ),
    (
        "django",
        "session string :1:django.contrib.sessions.cached0x2k9w7q1m5z8c3v6b4n0h2j7l9p1rt
        cached_session string :1:django.contrib.sessions.cached_dbd0x2k9w7q1m5z8c3v6b4n0h2j7l9p1rt
        page string :1:views.decorators.cache.cache_page..GET.#.#.en-us.Europe/Berlin
        page string :2:views.decorators.cache.cache_page.site.HEAD.#.#
        page_headers string :1:views.decorators.cache.cache_header..#.en-us.UTC
        fragment string :1:template.cache.side.bar.#",
    ),
    (
        "express-session",
        "session string Zk3-u_9QpLm0aB7wYcX1vT5rE8sD2fGh
        session string 0123456789abcdeXyZ3-u_9QpLm0aB7w
        uuid_session string @",
    ),
    (
        "redisson",
        "entry_timeouts zset redisson__timeout__set:{users}
        entry_idle_times zset redisson__idle__set:app:{eu}:users
        entry_accesses zset redisson__map_cache__last_access__set:{users}
        map_options hash {app:users}:redisson_options
        eviction_latch string redisson__execute_task_once_latch:{users}
        delay_queue list redisson_delay_queue:{orders}
        delay_queue_timeouts zset redisson_delay_queue_timeout:{orders}
        fair_lock_queue list redisson_lock_queue:{pay:7}
        fair_lock_timeouts zset redisson_lock_timeout:{pay:7}
        unlock_latch string redisson_unlock_latch:{pay:7}:#
        read_lock_timeout string {doc:7}:@:41:rwlock_timeout:1
        limiter_value string {api:7}:value
        limiter_permits zset {api:7}:permits
        client_limiter_value string {api}:value:@
        client_limiter_permits zset {api}:permits:@
        time_series_timeouts zset redisson__ts_ttl:{load}
        sorted_set_comparator string redisson_sortedset_comparator:{names}
        sorted_set_lock hash redisson_sortedset_lock:{names}
        tomcat_session hash redisson:tomcat_session:#",
    ),
    (
        "sidekiq",
        "queue list queue:default
        queue list queue:cronjob:expire_builds
        queues set queues
        schedule zset schedule
        retry zset retry
        dead zset dead
        processed string stat:processed
        failed string stat:failed
        daily_processed string stat:processed:2025-03-14
        daily_failed string stat:failed:2025-03-14
        processes set processes
        process hash worker.1:4:0a1b2c3d4e5f
        work hash web-1:4:0a1b2c3d4e5f:work
        workers hash web-1:4:0a1b2c3d4e5f:workers
        signals list web-1:4:0a1b2c3d4e5f-signals
        metrics hash j|20250314|9:5
        metrics hash j|250314|9:05
        histogram string h|Mail::SendJob-4-9:5
        bare_histogram string Mail::SendJob-04-09:5
        deploy_marks hash 20250314-marks
        deploy_lock string deploylock-0a1b2c3 Fix: totals
        iteration hash it-0a1b2c3d4e5f0a1b2c3d4e5f
        profiles zset profiles",
    ),
    (
        "spring-session",
        "session hash sessions:@
        expires string sessions:expires:@
        expirations set expirations:1758364980000
        sorted_expirations zset sessions:expirations
        principal_index set index:org.springframework.session.FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME:ann
        reactive_index set sessions:index:PRINCIPAL_NAME_INDEX_NAME:ann
        session_indexes set sessions:@:idx",
    ),
];

fn expand(name: &str) -> String {
    name.replace('@', "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c").replace('#', "9e107d9d372bb6826bd81d3542a419d6")
}

fn samples(preset: &Preset) -> impl Iterator<Item = (&'static str, &'static str, String)> {
    let (_, lines) = SAMPLES.iter().find(|(name, _)| *name == preset.name).expect("every preset has samples");
    lines.lines().map(|line| {
        let words: Vec<_> = line.trim_start().splitn(3, ' ').collect();
        (words[0], words[1], expand(words[2]))
    })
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
    schema(&format!("use = {:?}", PRESETS.each_ref().map(|preset| preset.name)))
}

fn key_under(preset: &Preset, prefix: &str, name: &str) -> String {
    format!("{prefix}{}{name}", if prefix.is_empty() { "" } else { preset.joiner })
}

fn family_of<'s>(schema: &'s Schema, type_name: &str, key: &str) -> Option<&'s Family> {
    let Verdict::Claimed { route, .. } = Classifier::new(schema, None).classify(key.as_bytes()) else { return None };
    Some(&schema.families[schema.routes[route as usize].family]).filter(|family| family.claims_type(type_name))
}

fn name_of<'s>(schema: &'s Schema, type_name: &str, key: &str) -> &'s str {
    family_of(schema, type_name, key).map_or("unknown", |family| &family.name)
}

fn assert_samples_match(schema: &Schema, preset: &Preset, prefix: &str) {
    for (expected, type_name, name) in samples(preset) {
        let key = key_under(preset, prefix, &name);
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
    let weak = if prefix.ends_with(preset.default_prefix) { preset.weak_signatures } else { &[] };
    preset.signatures.iter().chain(weak).any(|set| set.iter().all(|name| present.contains(name)))
}

#[test]
fn samples_reach_their_families_under_any_prefix_with_no_ties() {
    for preset in &PRESETS {
        for prefix in [preset.default_prefix, "shop:{eu}", "商城 \"a\\"] {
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
    let uses = PRESETS.each_ref().map(|preset| format!("{{ preset = '{0}', prefix = '{0}-eu' }}", preset.name));
    let prefixed = schema(&format!("use = [{}]\n[naming]\nseparator = '.'", uses.join(", ")));
    for preset in &PRESETS {
        assert_samples_match(&by_default, preset, preset.default_prefix);
        assert_samples_match(&prefixed, preset, &format!("{}-eu", preset.name));
    }
}

#[test]
fn every_family_is_described_and_has_a_sample() {
    for preset in &PRESETS {
        let sampled: BTreeSet<_> = samples(preset).map(|(family, ..)| format!("{}.{family}", preset.name)).collect();
        for family in using(preset, preset.default_prefix).families {
            let name = &family.name;
            assert!(sampled.contains(name), "{name}");
            assert!(family.description.is_some() && family.role.is_some() && !family.types.is_empty(), "{name}");
            assert!(matches!(family.ttl, TtlPolicy::Any | TtlPolicy::Required | TtlPolicy::Never), "{name}");
            let holds_session_id = |param: &str| name.contains("session") && ["id", "session"].contains(&param);
            assert!(family.pattern.params().all(|p| !holds_session_id(&p.name) || family.masks(p)), "{name}");
        }
    }
}

#[test]
fn signatures_name_real_families_and_know_their_library() {
    for preset in &PRESETS {
        let schema = using(preset, preset.default_prefix);
        let sets = preset.signatures.iter().chain(preset.weak_signatures);
        for name in sets.flat_map(|set| set.iter().copied()).chain(preset.list.map(|list| list.learned_from)) {
            assert!(schema.family(&format!("{}.{name}", preset.name)).is_some(), "{}.{name}", preset.name);
        }
        let keys = samples(preset).map(|(_, kind, name)| (kind, key_under(preset, preset.default_prefix, &name)));
        assert!(is_recognised(preset, preset.default_prefix, &keys.collect::<Vec<_>>()), "{}", preset.name);
    }
}

#[test]
fn every_signature_has_a_telltale() {
    for preset in &PRESETS {
        let schema = using(preset, preset.default_prefix);
        let is_telltale = |name: &&str| {
            let mut literals = schema.family(&format!("{}.{name}", preset.name)).unwrap().pattern.literals();
            literals.any(|text| preset.telltales.iter().any(|word| str::from_utf8(text).unwrap().contains(word)))
        };
        for signature in preset.signatures.iter().chain(preset.weak_signatures) {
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
    for preset in &PRESETS {
        for (prefix, start) in [(preset.default_prefix, String::new()), ("app", key_under(preset, "app", ""))] {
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
        ("list", "queue:user:7"),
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
    let twice = PRESETS.each_ref().map(|preset| (format!("['{0}', '{0}']", preset.name), "used twice"));
    let others = [
        ("['bullmq', { preset = 'bullmq', prefix = 'bull:' }]", "used twice"),
        ("['django-cache']", "django"),
        ("[{ preset = 'sidekiq', queues = ['a'] }]", "queues"),
    ];
    for (uses, cause) in twice.into_iter().chain(others.map(|(uses, cause)| (uses.into(), cause))) {
        let loaded = read(&format!("use = {uses}"));
        let messages: Vec<_> = loaded.errors().map(|error| &error.message).collect();
        assert!(matches!(messages[..], [message] if message.contains(cause)), "{uses}: {messages:?}");
    }
}
