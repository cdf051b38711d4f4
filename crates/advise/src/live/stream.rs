//! Reads the groups of a large stream, and enough of its entries to tell how much lies before each group.

use keyward_client::{Command, Result, Value, ValueReading};
use keyward_rdb::{Piece, Role, StreamId};

use super::{ask, text};
use crate::sample::{Meter, Sample};

/// The ids are cut into this many stretches, and the first entries of each are read.
const STRETCHES: u64 = 32;
const MAX_ENTRIES_AT_ONCE: u64 = 500;
/// A stretch is read on, for so many replies, until its entries span enough time to tell how fast they came.
const MAX_PAGES: usize = 8;
const TELLING_MS: u64 = 20;
/// So many pending entries tell what the others take.
const PENDING_IDS: &[u8] = b"100";
/// The consumers of a group with more are not listed, so it counts as alive.
const MAX_CONSUMERS: u64 = 1000;

/// Shows the meter a stream of `len` entries, which takes `memory`.
pub fn read(reading: &mut ValueReading, meter: &mut Meter, sample: &Sample, len: u64, memory: u64) -> Result<()> {
    let mut end = |command, from: &[u8], to: &[u8]| {
        let reply = ask(reading, command, sample, &[from, to, b"COUNT", b"1"], memory / len)?;
        Result::Ok(reply.items().first().and_then(entry_id))
    };
    let (Some(first), Some(last)) = (end(Command::StreamPart, b"-", b"+")?, end(Command::StreamEnd, b"+", b"-")?)
    else {
        return Ok(());
    };
    _ = meter.add(Piece::StreamState { last_id: last, entries_added: None, max_deleted_id: None });
    let mut edges = read_groups(reading, meter, sample)?;
    // Without a group nothing can be trimmed, and one stretch tells the size.
    let stretches = if edges.is_empty() { 1 } else { STRETCHES };
    let step = last.ms.saturating_sub(first.ms) / stretches;
    edges.extend((1..stretches).map(|index| StreamId { ms: first.ms + index * step, sequence: 0 }));
    edges.retain(|&edge| first < edge && edge < last);
    edges.extend([first, last]);
    edges.sort_unstable();
    edges.dedup();
    let count = (reading.reply_budget() as u64 / 2 / memory.div_ceil(len).max(1)).clamp(1, MAX_ENTRIES_AT_ONCE);
    edges.windows(2).try_for_each(|stretch| read_stretch(reading, meter, sample, stretch[0], stretch[1], count))
}

/// Gives the id from which each group needs the stream.
fn read_groups(reading: &mut ValueReading, meter: &mut Meter, sample: &Sample) -> Result<Vec<StreamId>> {
    let mut needed = Vec::new();
    for group in ask(reading, Command::Groups, sample, &[], 0)?.items() {
        let Some(name @ Value::Text(name_bytes)) = group.field("name") else { continue };
        let number = |field| group.field(field).and_then(Value::number::<u64>).unwrap_or(0);
        let last_delivered_id = group.field("last-delivered-id").and_then(id).unwrap_or_default();
        _ = meter.add(text(Role::Group, name));
        _ = meter.add(Piece::GroupState { last_delivered_id, entries_read: None });
        let pending = ask(reading, Command::Pending, sample, &[name_bytes, b"-", b"+", PENDING_IDS], 0)?;
        let ids = || pending.items().iter().filter_map(entry_id);
        ids().for_each(|id| _ = meter.add(Piece::Pending { id, delivered_at_ms: 0, deliveries: 1 }));
        meter.stream().set_pending(number("pending"));
        needed.extend(ids().chain([last_delivered_id]).min());
        if let Some(now_ms) = sample.now_ms.filter(|_| number("consumers") <= MAX_CONSUMERS) {
            for consumer in ask(reading, Command::Consumers, sample, &[name_bytes], 0)?.items() {
                let idle_ms = consumer.field("idle").and_then(Value::number::<i64>).unwrap_or(0);
                _ = meter.add(Piece::ConsumerState { seen_at_ms: now_ms.saturating_sub(idle_ms), active_at_ms: None });
            }
        }
    }
    Ok(needed)
}

/// Reads the first entries from `start` on, and takes the rest before `end` to have come as fast.
fn read_stretch(
    reading: &mut ValueReading,
    meter: &mut Meter,
    sample: &Sample,
    start: StreamId,
    end: StreamId,
    count: u64,
) -> Result<()> {
    let (mut from, to, count_text) = (start.to_string(), format!("({end}"), count.to_string());
    let (mut seen, mut span, mut is_whole) = (0, None::<(StreamId, StreamId)>, false);
    for _ in 0..MAX_PAGES {
        let arguments = [from.as_bytes(), to.as_bytes(), b"COUNT", count_text.as_bytes()];
        let page = ask(reading, Command::StreamPart, sample, &arguments, reading.reply_budget() as u64 / 2)?;
        for (entry, id) in page.items().iter().filter_map(|entry| Some((entry, entry_id(entry)?))) {
            let texts = entry.items().get(1).map(Value::items).unwrap_or_default();
            _ = meter.add(Piece::StreamEntry { id, fields: texts.len() as u64 / 2 });
            texts
                .iter()
                .zip([Role::Field, Role::Value].iter().cycle())
                .for_each(|(each, &role)| _ = meter.add(text(role, each)));
            (seen, span) = (seen + 1, Some((span.map_or(id, |(first, _)| first), id)));
        }
        is_whole = (page.items().len() as u64) < count;
        match span {
            Some((first, latest)) if !is_whole && latest.ms.saturating_sub(first.ms) < TELLING_MS => {
                from = format!("({latest}")
            }
            _ => break,
        }
    }
    let unread = span.filter(|_| !is_whole).map_or(0.0, |(first, latest)| {
        let place = |id: StreamId| if first.ms == end.ms { id.sequence } else { id.ms };
        let (left, passed) = (place(end).saturating_sub(place(latest)), place(latest).saturating_sub(place(first)));
        f64::from(seen) * left as f64 / passed.max(1) as f64
    });
    meter.stream().pass_over((unread as u64).min(sample.key.len.unwrap_or(0)), end);
    Ok(())
}

fn entry_id(entry: &Value) -> Option<StreamId> {
    id(entry.items().first()?)
}

fn id(value: &Value) -> Option<StreamId> {
    let (ms, sequence) = value.text()?.split_once('-')?;
    Some(StreamId { ms: ms.parse().ok()?, sequence: sequence.parse().ok()? })
}
