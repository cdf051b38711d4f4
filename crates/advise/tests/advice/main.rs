//! Holds the advice to its word: each change is made on real servers, and the memory that it frees is measured.

mod held_back;
mod live;
mod savings;

use std::path::Path;

use keyward_advise::{Advice, AdviceReport, Kind, Options};
use keyward_source::{SchemaChoice, SourceOptions, Sources};
use keyward_testkit::{Loader, Server};

const WORDS: [&str; 12] =
    ["lamp", "cable", "travel", "mug", "desk", "blue", "steel", "wireless", "mouse", "small", "gift", "paper"];

/// The advice on a dump or an address, under a schema with these `[keys]`.
fn advise_with(source: impl AsRef<Path>, families: &str, how: SourceOptions, options: &Options) -> AdviceReport {
    let (uses, families) = families.split_once("[keys]").unwrap_or(("", families));
    let loaded =
        keyward_schema::load_text(Path::new("keyward.toml"), &format!("version = 1\n{uses}\n[keys]\n{families}"), &[]);
    assert_eq!(loaded.errors().next().map(|error| &error.message), None);
    let sources = Sources::open(&[source.as_ref().into()], SchemaChoice::new(Some(loaded.schema)), how).unwrap();
    let report = keyward_advise::advise(sources, options).unwrap();
    assert!(report.complete, "{:?}", report.left_out);
    report
}

fn advise(source: impl AsRef<Path>, families: &str) -> AdviceReport {
    advise_with(source, families, SourceOptions::default(), &Options::default())
}

fn find(report: &AdviceReport, kind: Kind) -> Option<&Advice> {
    report.advice.iter().find(|advice| advice.kind == kind)
}

fn words(random: &mut fastrand::Rng, count: usize) -> String {
    Vec::from_iter((0..count).map(|_| WORDS[random.usize(..WORDS.len())])).join(" ")
}

/// JSON with so many items, of about 50 bytes each.
fn document(random: &mut fastrand::Rng, items: usize) -> String {
    let item = |_| format!(r#"{{"id":{},"title":"{}"}}"#, random.u32(..10_000_000), words(random, 4));
    format!("[{}]", Vec::from_iter((0..items).map(item)).join(","))
}

/// Writes 600 pages of JSON as `page:N`.
fn pages(loader: &mut Loader) {
    let mut random = fastrand::Rng::with_seed(1);
    for id in 0..600 {
        let items = random.usize(10..100);
        loader.send("SET", format!("page:{id}"), &[document(&mut random, items)]);
    }
}

/// Writes a stream of so many entries, whose ids are 1, 2, 3 and so on.
fn events(loader: &mut Loader, name: &str, entries: u32) {
    let mut random = fastrand::Rng::with_seed(2);
    for id in 1..=entries {
        loader.send(
            "XADD",
            name,
            &[&id.to_string(), "order", &random.u32(..).to_string(), "note", &words(&mut random, 9)],
        );
    }
}

/// Writes a key as if it had last been used so long ago. With a TTL of 0 it never expires.
fn restore_idle(loader: &mut Loader, name: String, payload: &[u8], ttl_seconds: u64, idle_seconds: u64) {
    let (ttl, idle) = ((ttl_seconds * 1000).to_string(), idle_seconds.to_string());
    loader.send("RESTORE", name, &[ttl.as_bytes(), payload, b"IDLETIME", idle.as_bytes()]);
}

/// A string of a thousand bytes, as `RESTORE` takes it.
fn payload(server: &Server) -> Vec<u8> {
    server.run(&["SET", "model", &"x".repeat(1000)]);
    let payload = server.query(&["DUMP", "model"]);
    server.run(&["DEL", "model"]);
    payload
}
