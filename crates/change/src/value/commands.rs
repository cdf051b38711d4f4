//! The plain commands that build a value, each of which holds a server for well under a millisecond.

use std::collections::BTreeSet;

use keyward_core::ValueType;

use super::element::{Element, Kind};
use super::source::Value;
use super::summary::Summary;
use crate::Result;

/// The most arguments of one command, and the bytes at which it is cut short.
const COMMAND_WORDS: usize = 512;
const COMMAND_BYTES: usize = 64 << 10;
/// A field that expires within this many milliseconds may be gone before its hash is whole.
const SHORT_LIFE_MS: i64 = 3_600_000;

/// Is given each command: the words before the key, and those after it.
pub type Emit<'e> = &'e mut dyn FnMut(&[&str], &[&[u8]]) -> Result<()>;

/// Emits the commands that build `value` under a name that is free, without its deadline. Gives the least length that
/// the key must then have. `has_counters` says whether the server keeps a stream's counters, as from Redis 7.0.
pub fn as_commands(value: &Value<'_>, now_ms: i64, has_counters: bool, emit: Emit<'_>) -> Result<u64> {
    if value.value_type == ValueType::Stream {
        return stream_commands(value, now_ms, has_counters, emit);
    }
    let (mut command, mut summary) = (Gathered::default(), Summary::default());
    let (mut short_lived, mut has_negative_zero, mut cursor) = (0, false, None);
    let is_negative_zero = |element: Element<'_>| element.score().to_bits() == (-0.0_f64).to_bits();
    value.for_each(now_ms, &mut |element| {
        summary.add(element);
        let [first, second] = [0, 1].map(|index| element.word(index));
        match element.kind {
            Kind::Chunk => emit(&["APPEND"], &[first]),
            Kind::Item => command.add("RPUSH", &[first], emit),
            Kind::Member => command.add("SADD", &[first], emit),
            Kind::Field => command.add("HSET", &[first, second], emit),
            Kind::Scored if is_negative_zero(element) => {
                has_negative_zero = true;
                Ok(())
            }
            Kind::Scored => command.add("ZADD", &[format!("{:e}", element.score()).as_bytes(), first], emit),
            Kind::Expiry => {
                short_lived += u64::from(number(second).is_none_or(|time: i64| time < now_ms + SHORT_LIFE_MS));
                command.flush(emit)?;
                emit(&["HPEXPIREAT"], &[second, b"FIELDS", b"1", first])
            }
            Kind::Slot => emit(&["ARSET"], &[first, second]),
            Kind::Cursor => {
                cursor = Some(first.to_vec());
                Ok(())
            }
            _ => Ok(()),
        }
    })?;
    // A sorted set that is still small enough to be packed would drop the sign, so these members come last.
    if has_negative_zero {
        value.for_each(now_ms, &mut |element| match is_negative_zero(element) {
            true => command.add("ZADD", &[b"-0.0", element.word(0)], emit),
            false => Ok(()),
        })?;
    }
    command.flush(emit)?;
    cursor.map_or(Ok(()), |index| emit(&["ARSEEK"], &[&index]))?;
    Ok(summary.length.saturating_sub(short_lived))
}

fn number<N: std::str::FromStr>(word: &[u8]) -> Option<N> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// The arguments of a command that takes many elements.
#[derive(Default)]
struct Gathered {
    name: &'static str,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Gathered {
    fn add(&mut self, name: &'static str, words: &[&[u8]], emit: Emit<'_>) -> Result<()> {
        self.name = name;
        for word in words {
            self.bytes.extend_from_slice(word);
            self.ends.push(self.bytes.len());
        }
        if self.ends.len() >= COMMAND_WORDS || self.bytes.len() >= COMMAND_BYTES { self.flush(emit) } else { Ok(()) }
    }

    fn flush(&mut self, emit: Emit<'_>) -> Result<()> {
        if !self.ends.is_empty() {
            let starts = [0].into_iter().chain(self.ends.iter().copied());
            emit(&[self.name], &Vec::from_iter(starts.zip(&self.ends).map(|(start, &end)| &self.bytes[start..end])))?;
            self.bytes.clear();
            self.ends.clear();
        }
        Ok(())
    }
}

/// A stream id, in the order of ids.
type Id = (u64, u64);

fn parse_id(word: &[u8]) -> Id {
    let mut halves = word.split(|&byte| byte == b'-').map(|half| number(half).unwrap_or(0));
    (halves.next().unwrap_or(0), halves.next().unwrap_or(0))
}

fn id_text((ms, sequence): Id) -> Vec<u8> {
    format!("{ms}-{sequence}").into_bytes()
}

/// XCLAIM makes only an entry that exists pending. So a pending entry that was deleted or trimmed gets a stand-in, which
/// is removed at the end in the same way.
fn stream_commands(value: &Value<'_>, now_ms: i64, has_counters: bool, emit: Emit<'_>) -> Result<u64> {
    let mut pending = BTreeSet::new();
    value.for_each(now_ms, &mut |element| {
        pending.extend((element.kind == Kind::Pending).then(|| parse_id(element.word(2))));
        Ok(())
    })?;
    let (mut entries, mut deleted, mut trimmed, mut state) = (0_u64, Vec::new(), 0_u64, Vec::<Vec<u8>>::new());
    let set_state = |state: &[Vec<u8>], emit: Emit<'_>| match state {
        [last, added, highest] if has_counters && !added.is_empty() => {
            emit(&["XSETID"], &[last, b"ENTRIESADDED", added, b"MAXDELETEDID", highest])
        }
        [last, ..] => emit(&["XSETID"], &[last]),
        [] => Ok(()),
    };
    value.for_each(now_ms, &mut |element| {
        let words = Vec::from_iter(element.words());
        if matches!(element.kind, Kind::Entry | Kind::StreamState) {
            // The state names the last id, which may itself be pending and deleted.
            let (reached, is_entry) = (parse_id(element.word(0)), element.kind == Kind::Entry);
            while let Some(id) = pending.first().copied().filter(|&id| id <= reached) {
                pending.pop_first();
                if id < reached || !is_entry {
                    emit(&["XADD"], &[&id_text(id), b"", b""])?;
                    if entries == 0 { trimmed += 1 } else { deleted.push(id) }
                }
            }
        }
        match (element.kind, &words[..]) {
            (Kind::Entry, _) => {
                entries += 1;
                emit(&["XADD"], &words)
            }
            (Kind::StreamState, _) => {
                if entries + trimmed == 0 {
                    // No other command makes a stream without an entry.
                    emit(&["XGROUP", "CREATE"], &[b"", b"0", b"MKSTREAM"])?;
                    emit(&["XGROUP", "DESTROY"], &[b""])?;
                }
                state = words.iter().map(|word| word.to_vec()).collect();
                set_state(&state, emit)
            }
            (Kind::Group, &[group, last, read]) if has_counters && !read.is_empty() => {
                emit(&["XGROUP", "CREATE"], &[group, last, b"ENTRIESREAD", read])
            }
            (Kind::Group, &[group, last, _]) => emit(&["XGROUP", "CREATE"], &[group, last]),
            (Kind::Consumer, _) => emit(&["XGROUP", "CREATECONSUMER"], &words),
            (Kind::Pending, &[group, _, id, count, b""]) => {
                emit(&["XNACK"], &[group, b"FAIL", b"IDS", b"1", id, b"RETRYCOUNT", count, b"FORCE"])
            }
            (Kind::Pending, &[group, consumer, id, count, time]) => emit(
                &["XCLAIM"],
                &[group, consumer, b"0", id, b"TIME", time, b"RETRYCOUNT", count, b"FORCE", b"JUSTID"],
            ),
            (Kind::Idempotency, &[seconds, ids]) => {
                emit(&["XCFGSET"], &[b"IDMP-DURATION", seconds, b"IDMP-MAXSIZE", ids])
            }
            (Kind::Message, _) => emit(&["XIDMPRECORD"], &words),
            _ => Ok(()),
        }
    })?;
    deleted.iter().try_for_each(|&id| emit(&["XDEL"], &[&id_text(id)]))?;
    for left in (0..trimmed).step_by(COMMAND_WORDS).map(|done| (trimmed - done).saturating_sub(COMMAND_WORDS as u64)) {
        emit(&["XTRIM"], &[b"MAXLEN", (entries + left).to_string().as_bytes()])?;
    }
    set_state(&state, emit)?;
    Ok(entries)
}
