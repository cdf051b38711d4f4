use fastrand::Rng;
use keyward_core::ValueType;
use keyward_schema::Standing;

use crate::Audit;
use crate::testing::{TestKey, audit, java_name, key};

fn patterns(outcome: &Audit) -> Vec<&str> {
    let mut patterns: Vec<_> = outcome.report.families.iter().map(|family| &*family.pattern).collect();
    patterns.sort_unstable();
    patterns
}

fn text(random: &mut Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())])).collect()
}

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const HEX: &str = "0123456789abcdef";
const BASE64: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

fn uuid(random: &mut Rng) -> String {
    [8, 4, 4, 4, 12].map(|length| text(random, HEX, length)).join("-")
}

/// Infers a schema, and checks what holds for every keyspace: it loads, claims every key, and counts them all.
fn infer(keys: &[TestKey]) -> Audit {
    let outcome = audit("", keys.iter().cloned());
    assert_eq!(outcome.report.totals.keys, keys.len() as u64);
    let again = audit(&outcome.inferred_text, keys.iter().cloned()).report;
    let unknown = again.families.iter().find(|family| family.standing == Standing::Unknown);
    assert!(unknown.is_none(), "{unknown:?}\n{}", outcome.inferred_text);
    outcome
}

fn application(rounds: u32) -> Vec<TestKey> {
    let mut random = Rng::with_seed(1);
    let mut keys = vec![key("jobs").of(ValueType::List), key("site:banner"), key("oauth2:issuer")];
    for queue in ["mail", "video", "{billing}"] {
        let parts = [("meta", ValueType::Hash), ("wait", ValueType::List), ("done", ValueType::ZSet)];
        keys.extend(parts.map(|(part, value_type)| key(format!("work:{queue}:{part}")).of(value_type)));
    }
    for id in 0..rounds {
        let queue = ["mail", "video", "{billing}"][id as usize % 3];
        keys.extend([
            key(format!("work:{queue}:{id}")).of(ValueType::Hash),
            key(format!("result-{}", uuid(&mut random))).ttl(60),
            key(format!("shop:{}:page:{id}", ["cn", "de"][id as usize % 2])),
            key(format!("session:{}", text(&mut random, BASE64, 32))).ttl(60),
            key(format!("profile:{}", text(&mut random, LOWER, 5 + id as usize % 6))),
            key(format!("rate/2001:db8::{:x}/search", id % 0xffff)).ttl(5),
            key(format!("code:{}", 13_800_000_000 + u64::from(id))).ttl(5),
            key(format!("invite:u{id}@example.com")).ttl(5),
        ]);
    }
    random.shuffle(&mut keys);
    keys
}

#[test]
fn finds_the_same_families_whether_or_not_the_buffer_fills() {
    for rounds in [100, 3000] {
        let outcome = infer(&application(rounds));
        assert_eq!(
            patterns(&outcome),
            [
                "code:{phone:phone}",
                "invite:{email:email}",
                "jobs",
                "oauth2:issuer",
                "profile:{name}",
                "rate/{ip:ip}/search",
                "result-{id:uuid}",
                "session:{token:token32}",
                "shop:{tenant:country}:page:{id:int}",
                "site:banner",
                "work:{group:work_group}:done",
                "work:{group:work_group}:meta",
                "work:{group:work_group}:wait",
                "work:{group:work_group}:{id:int}",
            ]
        );
        let counts: Vec<_> = outcome.report.families.iter().map(|family| family.keys).collect();
        assert_eq!(counts.iter().filter(|&&keys| keys == u64::from(rounds)).count(), 8);
    }
}

#[test]
fn no_secret_ends_up_in_the_schema() {
    let names = ["user:7:password:hunter", "otp:+4915112345678", "mail:ann@example.com:x", "api:k3Jx9aQzLm0PwTt7Yb"];
    let outcome = infer(&names.map(key));
    for secret in ["hunter", "4915112345678", "ann@", "k3Jx9"] {
        assert!(!outcome.inferred_text.contains(secret), "{}", outcome.inferred_text);
        assert!(!format!("{:?}", outcome.report).contains(secret));
    }
}

#[test]
fn nor_does_a_number_in_full_width_digits() {
    let keys = Vec::from_iter((0..30).map(|id| key(format!("u:１３８１２３４５６７８:{id}"))));
    assert!(!infer(&keys).inferred_text.contains("１３８"));
}

#[test]
fn adopting_the_schema_unmasks_nothing() {
    let mut random = Rng::with_seed(4);
    let standard_base64 = BASE64.replace('-', "+").replace('_', "/");
    let names = (0..40).flat_map(|id| {
        let token = text(&mut random, &standard_base64, 43);
        [format!("refresh:{token}="), format!("invite:{}", uuid(&mut random)), format!("otp:41555500{id:02}")]
    });
    let keys: Vec<_> = names.map(key).collect();
    let report = audit(&infer(&keys).inferred_text, keys).report;
    let mut examples: Vec<_> = report.families.iter().flat_map(|family| &family.examples).collect();
    examples.sort();
    assert_eq!(examples, ["invite:***", "otp:***", "refresh:***"]);
}

#[test]
fn a_word_that_only_one_key_has_stays_out_of_the_schema_unless_it_is_common() {
    let names = ["export:alice-smith", "invoice:okonkwo:pdf", "zhang_wei:cart", "导出:张三", "config:feature_flags"];
    assert_eq!(
        patterns(&infer(&names.map(key))),
        ["config:feature_flags", "export:{name}", "invoice:{name}:pdf", "{name}:cart", "导出:{name}"]
    );
}

#[test]
fn serialised_names_are_read_as_their_text() {
    for count in [50, 6000] {
        let texts = (0..count).flat_map(|id| [format!("user:{id}"), format!("cart:{}:{id}", ["cn", "de"][id % 2])]);
        let keys = texts.map(|text| key(java_name(&text))).chain((0..count).map(|id| key(format!("user:{id}"))));
        let report = infer(&keys.collect::<Vec<_>>()).report;
        let families: Vec<_> = report.families.iter().map(|family| (&*family.name, family.keys as usize)).collect();
        assert_eq!(families, [("cart_java", count), ("user", count), ("user_java", count)]);
        assert!(report.findings.iter().all(|finding| finding.rule == "bad-characters"), "{:?}", report.findings);
    }
}

#[test]
fn a_spring_cache_is_one_family_with_no_fault_in_its_name() {
    let arguments =
        (0..300).map(|id| [format!("w{id}x,{id}"), format!("red, {id}, null"), format!("[a, b{id}]")][id % 3].clone());
    let names = arguments.chain([String::new()]).map(|arguments| format!("products::SimpleKey [{arguments}]"));
    let outcome = infer(&names.map(key).collect::<Vec<_>>());
    assert_eq!(patterns(&outcome), ["products::{arguments}"]);
    assert_eq!(outcome.report.findings, []);
}

#[test]
fn a_key_of_another_type_than_its_preset_has_a_family_of_its_own() {
    let mut random = Rng::with_seed(1);
    let name = |random: &mut Rng| format!("88:spring:session:sessions:{}", uuid(random));
    let outcome = infer(&[key(name(&mut random)).of(ValueType::Hash), key(name(&mut random))]);
    assert_eq!(outcome.report.families.len(), 2);
}

#[test]
fn a_preset_claims_keys_that_were_tallied_on_the_way() {
    let mut random = Rng::with_seed(1);
    let mut keys = Vec::new();
    for _ in 0..3000 {
        keys.push(key(format!(
            ":1:django.contrib.sessions.cache{}",
            text(&mut random, "abcdefghijklmnopqrstuvwxyz0123456789", 32)
        )));
        keys.push(key(format!("sess:{}", text(&mut random, BASE64, 32))));
        keys.push(key(format!("celery-task-meta-{}", uuid(&mut random))));
        keys.push(key(format!("spring:session:sessions:{}", uuid(&mut random))).of(ValueType::Hash));
    }
    let families = |keys: &[TestKey]| {
        let names = infer(keys).report.families.into_iter().map(|family| family.name);
        names.collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(families(&keys), families(&keys[..400]));
}

#[test]
fn a_tally_of_ids_leaves_the_words_beside_them_alone() {
    let mut random = Rng::with_seed(1);
    let id = |number: u32| match number % 20 {
        0 => uuid(&mut random),
        1 | 2 => format!("order-{number}"),
        _ => number.to_string(),
    };
    let mut keys = Vec::from_iter((0..20_000).map(id).map(|id| key(format!("bull:mail:{id}")).of(ValueType::Hash)));
    keys.extend([key("bull:mail:meta").of(ValueType::Hash), key("bull:mail:stalled-check")]);
    let families = infer(&keys).report.families;
    let keys_in = |name: &str| families.iter().find(|family| family.name == name).map(|family| family.keys);
    assert_eq!([keys_in("bullmq.job"), keys_in("bullmq.meta")], [Some(20_000), Some(1)]);
}

#[test]
fn two_ids_glued_together_are_not_taken_for_one() {
    let uuid = uuid(&mut Rng::with_seed(5));
    assert_eq!(infer(&[key(format!("job:{uuid}0220cba025f6")), key(format!("job:{uuid}"))]).report.families.len(), 2);
}

#[test]
fn signs_and_fractions_stay_in_their_number() {
    let keys = ["geo:-33.8,151.2", "geo:48.1,-11.5", "geo:1.5,2.5", "chat:-100", "chat:7"].map(key);
    assert_eq!(patterns(&infer(&keys)), ["chat:{id:number}", "geo:{id:number},{id_2:number}"]);
}

#[test]
fn a_near_miss_of_a_sensitive_family_keeps_its_values_out_of_names() {
    let outcome = audit("keys.a = {pattern = 'app:login:{who}', sensitive = 'who'}", [key("qa:app:login:bobby")]);
    assert!(!format!("{:?}{}", outcome.report, outcome.inferred_text).contains("bobby"));
}

#[test]
fn a_few_keys_without_a_ttl_are_left_as_findings() {
    let keys: Vec<_> =
        (0..100).map(|id| if id < 3 { key(format!("a:{id}")) } else { key(format!("a:{id}")).ttl(60) }).collect();
    let schema = infer(&keys).inferred_text;
    assert!(schema.contains("ttl = \"required\""));
    assert_eq!(audit(&schema, keys).report.findings[0].count, 3);
}

#[test]
fn with_a_schema_only_the_rest_is_inferred_and_spellings_are_pointed_out() {
    let keys = ["p:shop:user_profile:1", "p:userProfiles:2"].map(key);
    let text = audit("keys.profile.pattern = 'shop:user_profile:{id}'\nenvs.here.prefix = 'p:'", keys).inferred_text;
    assert!(text.contains("pattern = \"userProfiles:{id:int}\"") && text.contains("spelling of profile?"), "{text}");
    assert!(!text.contains("shop:"));
}

#[test]
fn the_exchanges_of_celerys_own_commands_are_not_taken_for_queues() {
    let keys =
        ["mail", "celery.pidbox", "celeryev"].map(|name| key(format!("_kombu.binding.{name}")).of(ValueType::Set));
    let text = infer(&keys).inferred_text;
    assert!(text.contains(r#"queues = ["mail"]"#), "{text}");
}

#[test]
fn a_library_is_recognised_by_its_signature_and_not_by_a_bare_name() {
    let of_type = |(name, value_type)| key(format!("jobs:mail:{name}")).of(value_type);
    let keys = [("meta", ValueType::Hash), ("id", ValueType::String), ("events", ValueType::Stream)].map(of_type);
    assert!(infer(&keys).inferred_text.contains(r#"{ preset = "bullmq", prefix = "jobs" }"#));
    assert!(
        !infer(&[key("schedule").of(ValueType::ZSet), key("retry").of(ValueType::ZSet)])
            .inferred_text
            .contains("use =")
    );
}

#[test]
fn random_names_end_in_a_few_families_and_leave_the_real_one_alone() {
    let mut random = Rng::with_seed(2);
    let printable: String = (b' '..=b'~').map(char::from).collect();
    for alphabet in [HEX, BASE64, LOWER, &printable, ""] {
        let keys = (0..12_000).map(|id| match (id % 10, random.usize(8..30)) {
            (0, _) => key(format!("cart:{id}")),
            (_, length) if alphabet.is_empty() => key((0..length).map(|_| random.u8(..)).collect::<Vec<_>>()),
            (_, length) => key(text(&mut random, alphabet, length)),
        });
        let late = (0..20).map(|id| key(format!("lock:job:{id}")));
        let outcome = infer(&keys.chain(late).collect::<Vec<_>>());
        assert!(patterns(&outcome).contains(&"lock:job:{id:int}"), "{alphabet}");
        assert!(outcome.report.families.len() <= 12, "{alphabet}: {:?}", patterns(&outcome));
        assert!(outcome.report.families.iter().any(|family| family.pattern == "cart:{id:int}" && family.keys == 1200));
    }
}

#[test]
fn random_segments_leave_no_trail_of_families() {
    let mut random = Rng::with_seed(6);
    let mut segments = |count| (0..count).map(|_| (random.usize(6..15), random.u64(..))).collect::<Vec<_>>();
    let keys = (0..12_000).map(|id| {
        let words = segments(1 + id % 4)
            .into_iter()
            .map(|(length, seed)| text(&mut Rng::with_seed(seed), &format!("{LOWER}0123456789"), length));
        key(words.collect::<Vec<_>>().join(":"))
    });
    let outcome = infer(&keys.collect::<Vec<_>>());
    assert!(outcome.report.families.len() <= 40, "{:?}", patterns(&outcome));
}

#[test]
fn thousands_of_real_families_stay_apart() {
    let mut random = Rng::with_seed(3);
    let words: Vec<_> = (0..1200).map(|_| text(&mut random, "aeiolnrst", 9)).collect();
    let keys = (0..20_000).map(|id| key(format!("app:{}:{}:{id}", words[id % 40], words[id % 1200])));
    assert_eq!(audit("", keys).report.families.len(), 1200);
}

#[test]
fn any_keyspace_gives_a_schema_that_claims_all_of_it() {
    let pieces: [&[u8]; 30] = [
        b"a",
        b"user",
        b"cn",
        b"de",
        b"1",
        b"42",
        b"20241103",
        b"2024-11-03",
        b":",
        b":",
        b":",
        b"::",
        b"-",
        b"_",
        b".",
        b"/",
        b"{",
        b"}",
        b" ",
        b"\n",
        b"\xff",
        b"\"",
        b"\\",
        "键".as_bytes(),
        b"10.0.0.1",
        b"x@y.com",
        b"deadbeef01",
        b"v2",
        b"password=",
        b"13800138000",
    ];
    for seed in 0..45 {
        let mut random = Rng::with_seed(seed);
        let (count, longest) = (if seed == 1 { 9000 } else { random.usize(1..80) }, [3, 6, 60][seed as usize % 3]);
        let keys = (0..count).map(|_| {
            let name: Vec<u8> =
                (0..random.usize(..=longest)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            key(name).of([ValueType::String, ValueType::Hash][random.usize(..2)])
        });
        infer(&keys.collect::<Vec<_>>());
    }
}

#[test]
fn dates_keep_the_spelling_that_builders_must_write() {
    let day =
        |dash: &str, n: u32| key(format!("rank:{}{dash}{:02}{dash}{:02}", 2000 + n / 336, n / 28 % 12 + 1, n % 28 + 1));
    for (dashed, plain, kind) in
        [(50, 0, "yyyy-mm-dd"), (30_000, 0, "yyyy-mm-dd"), (0, 50, "date"), (30_000, 5, "date")]
    {
        let keys: Vec<_> = (0..dashed).map(|n| day("-", n)).chain((0..plain).map(|n| day("", n))).collect();
        let outcome = infer(&keys);
        assert_eq!(patterns(&outcome), [format!("rank:{{date:{kind}}}")]);
        assert!(!outcome.inferred_text.contains("[kinds]"));
    }
}
