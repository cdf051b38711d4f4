//! Any bytes as one of the small text formats. The first byte says which.
#![no_main]

use keyward_audit::history::Past;
use keyward_audit::report::{Order, Source};
use keyward_audit::{Auditor, Report};
use keyward_client::{Info, Value};
use keyward_core::Endpoint;
use keyward_fuzz::{command_table, scope};
use keyward_traffic::{Options, Recording};
use keyward_view::{html, junit, markdown, spreadsheet, text, tree, webhook};
use serde_json::{Value as Json, json};

fn render(report: &Report) {
    text::report(report, Some(80), true);
    text::tree(report, &tree::Folder::of(report, 3), Some(80));
    html::page_data(report, None);
    markdown::report(report);
    spreadsheet::report(report);
    junit::report(report, |_| true);
    webhook::Service::Json.message(report, true);
}

/// A saved report is rendered, joined, compared with, and read as history.
fn report(json: &[u8]) {
    let Ok(saved) = Report::open(json) else { return };
    let mut later = Report { now_ms: saved.now_ms.saturating_add(86_400_000), ..saved.clone() };
    later.instances.iter_mut().for_each(|instance| instance.now_ms = instance.now_ms.saturating_add(86_400_000));
    later.families.pop();
    let past = Past::of(&later);
    _ = past.add(json);
    later.history = Some(past.finish().trends(&later));
    later.breakdown = later.broken_down_by(if json.len().is_multiple_of(2) { "owner" } else { "source" });
    _ = later.compare_with(&saved);
    later.sort(Order::Growth);
    render(&saved);
    render(&later);
    let mut other = saved.clone();
    other.sources.iter_mut().for_each(|source| source.holdings.clear());
    other.instances.iter_mut().for_each(|instance| instance.name.push('2'));
    if other.instances.is_empty() {
        other.name_instance("other");
    }
    keyward_source::join([saved, other]).iter().for_each(render);
}

/// The same text as the replies to INFO and to CLIENT LIST, in an audit.
fn server(reply: &str) {
    let mut info = Info::default();
    info.add(reply);
    let mut health = info.health(&Endpoint::Tcp { host: "host".into(), port: 1 });
    keyward_client::add_client_list(&mut health, reply);
    let source = Source { live: true, used_memory: health.used_memory, nodes: vec![health], ..Source::default() };
    render(&Auditor::new(scope(), Default::default()).finish(vec![source]).report);
}

/// The replies that a watch gets, a paragraph each: CLIENT LIST, the statistics before and after, and the slow log. An
/// entry of that is a line of id, duration, address and words. The feed has the same commands.
fn watch(replies: &str) {
    let mut paragraphs = replies.splitn(4, "\n\n");
    let [client_list, before, after, log] = [(); 4].map(|()| paragraphs.next().unwrap_or_default());
    let (mut entries, mut feed) = (Vec::new(), String::new());
    for (second, line) in log.lines().enumerate() {
        let mut words = line.split(' ');
        let [id, duration, address] = [(); 3].map(|()| words.next().unwrap_or_default());
        let quoted: String = words.clone().map(|word| format!(" \"{}\"", word.as_bytes().escape_ascii())).collect();
        feed += &format!("+{second}.0 [0 {address}]{quoted}\r\n").repeat(second % 3);
        let text = |word: &str| Value::Text(word.into());
        let words = Value::Array(words.map(text).collect());
        entries.push(Value::Array(vec![text(id), Value::Int(0), text(duration), words, text(address)]));
    }
    let recording = Recording { client_list, slow_log: Some(&Value::Array(entries)), statistics: [before, after] };
    let options = Options { top: 10, ..Options::default() };
    let traffic = keyward_traffic::replay(scope(), &command_table(), feed.as_bytes(), &recording, false, &options);
    text::traffic(&traffic, Some(80), true);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input.get(1..).unwrap_or_default());
    match input.first() {
        Some(b'{') => report(input),
        Some(b'i') => server(&text),
        Some(b'w') => watch(&text),
        Some(b'l') => _ = rusty_s3::actions::ListObjectsV2::parse_response(&text),
        Some(b'm') => {
            let (folder, sources) = keyward_fuzz::open_file("appendonly.aof.manifest", &input[1..]);
            let files = sources.iter().flat_map(|sources| sources.files());
            files.for_each(|file| assert_eq!(file.parent(), Some(folder.path())));
        }
        _ => {}
    }
});

/// Puts something awkward in place of one value, however deep it is.
fn edit(json: &mut Json, random: &mut fastrand::Rng) {
    let numbers = [json!(0), json!(1), json!(-1), json!(u64::MAX), json!(i64::MAX), json!(i64::MIN), json!(1e308)];
    match json {
        _ if random.u8(..20) == 0 => *json = Json::Null,
        Json::Object(fields) => random.choice(fields.values_mut()).into_iter().for_each(|field| edit(field, random)),
        Json::Array(items) => match (random.u8(..6), random.usize(..items.len().max(1))) {
            _ if items.is_empty() => {}
            (0, index) => items.truncate(index),
            (1, index) => items.push(items[index].clone()),
            (_, index) => edit(&mut items[index], random),
        },
        Json::String(text) => *text = random.choice(["", "{", "***", "键\n", ":{a}:", "(others)"]).unwrap().into(),
        Json::Bool(flag) => *flag = !*flag,
        _ if random.bool() => *json = (random.i64(..) >> random.u32(..64)).into(),
        _ => *json = random.choice(numbers).unwrap(),
    }
}

// Few changes to the bytes of a report leave it one, so most changes are to its values.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let json = serde_json::from_slice::<Json>(&data[..size]).ok().filter(|_| random.u8(..8) > 0);
    let edited = json.map(|mut json| {
        edit(&mut json, &mut random);
        json.to_string()
    });
    match edited.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
