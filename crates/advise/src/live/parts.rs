//! Reads the start of a large string, list, hash, set or sorted set.

use keyward_client::{Command, Result, Value, ValueReading};
use keyward_core::{Encoding, ValueType};
use keyward_rdb::{Piece, Role, Text};

use super::{ask, text};
use crate::sample::{MAX_ELEMENTS, MAX_STRING_BYTES, Meter, Sample};

/// The most replies for one list.
const MAX_PAGES: u64 = 16;
/// The largest collection that may come in one reply, if that turns out to be packed.
const MAX_PACKED_BYTES: u64 = 32 << 10;

/// Shows the meter the first of the value's `len` bytes or elements, which take `memory` in all.
pub fn read(reading: &mut ValueReading, meter: &mut Meter, sample: &Sample, len: u64, memory: u64) -> Result<()> {
    let budget = reading.reply_budget() as u64;
    let count = (budget / memory.div_ceil(len).max(1)).min(MAX_ELEMENTS);
    let may_be_packed = match sample.key.encoding {
        Encoding::Hashtable | Encoding::Skiplist => false,
        Encoding::Unknown => len <= MAX_ELEMENTS,
        _ => true,
    };
    let (command, roles): (_, &[Role]) = match sample.key.value_type {
        ValueType::String => return read_string(reading, meter, sample, len),
        // One element is too much for a reply.
        _ if count == 0 => return Ok(()),
        ValueType::List => return read_list(reading, meter, sample, len, count),
        // A scan gives all of a packed collection at once.
        _ if may_be_packed && memory > MAX_PACKED_BYTES => return Ok(()),
        ValueType::Hash => (Command::HashPart, &[Role::Field, Role::Value]),
        ValueType::Set => (Command::SetPart, &[Role::Member]),
        _ => (Command::ZSetPart, &[Role::Member]),
    };
    let page = ask(reading, command, sample, &[b"0", b"COUNT", count.to_string().as_bytes()], budget)?;
    let items = page.items().get(1).map(Value::items).unwrap_or_default();
    let pieces = items.iter().enumerate().map(|(index, item)| match command {
        Command::ZSetPart if index % 2 == 1 => {
            Piece::Score(item.text().and_then(|score| score.parse().ok()).unwrap_or(0.0))
        }
        _ => text(roles[index % roles.len()], item),
    });
    _ = pieces.into_iter().try_for_each(|piece| meter.add(piece));
    Ok(())
}

fn read_string(reading: &mut ValueReading, meter: &mut Meter, sample: &Sample, len: u64) -> Result<()> {
    let step = reading.reply_budget().min(MAX_STRING_BYTES) as u64;
    for offset in (0..len).step_by(step as usize) {
        let range = [offset, offset + step - 1].map(|index| index.to_string());
        let part = ask(reading, Command::StringPart, sample, &[range[0].as_bytes(), range[1].as_bytes()], step)?;
        let Value::Text(bytes) = &part else { break };
        if bytes.is_empty() || meter.add(Piece::Text(Text { role: Role::String, bytes, offset, len })).is_break() {
            break;
        }
    }
    Ok(())
}

fn read_list(reading: &mut ValueReading, meter: &mut Meter, sample: &Sample, len: u64, count: u64) -> Result<()> {
    for start in (0..len.min(MAX_PAGES * count)).step_by(count as usize) {
        let range = [start, start + count - 1].map(|index| index.to_string());
        let bytes = reading.reply_budget() as u64;
        let page = ask(reading, Command::ListPart, sample, &[range[0].as_bytes(), range[1].as_bytes()], bytes)?;
        if page.items().iter().try_for_each(|item| meter.add(text(Role::Item, item))).is_break() {
            break;
        }
    }
    Ok(())
}
