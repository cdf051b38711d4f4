//! Reads a value that is too large for one DUMP, a page at a time, and changes it only if it was not written meanwhile.
//!
//! The key is under WATCH from before the first page until the transaction that deletes or replaces it. WATCH does not
//! notice a stream's consumer groups, so those are read last.

use keyward_client::{Error as Fault, Value};
use keyward_core::ValueType;

use super::connections::explain;
use super::{Instance, staging_name};
use crate::report::Reason;
use crate::task::{Task, TaskState};
use crate::value::{ELEMENTS_MARK, ElementBuffer, Kind, STRING_CHUNK, Summary, Visit, has_elements};
use crate::{DbKey, Result};

/// The elements in the first page of a value, and in the largest. Pages in between are sized by the one before.
const FIRST_PAGE: u64 = 8;
const MAX_PAGE: u64 = 1000;
/// How a server says that the key is no longer what it was when the reading began.
const CHANGE_ERRORS: [&str; 3] = ["WRONGTYPE", "NOGROUP", "ERR no such key"];

/// The commands that read a type in pages and build it again, each with arguments that suit it.
fn commands_for(value_type: ValueType) -> &'static [&'static str] {
    match value_type {
        ValueType::String => &["GETRANGE 0 0", "APPEND x", "STRLEN"],
        ValueType::List => &["LRANGE 0 0", "RPUSH x", "LLEN"],
        ValueType::Set => &["SSCAN 0", "SADD x", "SCARD"],
        ValueType::ZSet => &["ZRANGE 0 0", "ZADD 0 x", "ZCARD"],
        ValueType::Hash => &["HSCAN 0", "HSET x x", "HLEN"],
        ValueType::Stream => &["XRANGE - +", "XPENDING x", "XADD * x x", "XLEN"],
        _ => &["ARSCAN 0 0", "ARSET 0 x", "ARCOUNT"],
    }
}

/// The command that gives the length of a type that has elements.
pub(super) fn length_command(value_type: ValueType) -> &'static str {
    commands_for(value_type).last().expect("each type has commands")
}

fn bytes(value: &Value) -> Vec<u8> {
    match value {
        Value::Text(text) => text.clone(),
        Value::Int(number) => number.to_string().into_bytes(),
        _ => Vec::new(),
    }
}

/// The strings and numbers of a reply, however it nests them.
fn flattened(reply: &Value) -> Vec<Vec<u8>> {
    match reply {
        Value::Array(items) => items.iter().flat_map(flattened).collect(),
        Value::Nil => Vec::new(),
        single => vec![bytes(single)],
    }
}

impl Instance {
    /// Whether this user may read, replace and rebuild a value of this type in pieces. It is tried once, in a
    /// transaction that is discarded. Call it with no reply outstanding and no key under WATCH.
    pub(crate) fn can_use_pieces(&mut self, key: &DbKey, value_type: ValueType) -> Result<bool> {
        let question = (self.shard_of(&key.name)?, value_type);
        if let Some(&answer) = self.allows_pieces.get(&question) {
            return Ok(answer);
        }
        let answer = has_elements(value_type) && self.try_pieces(&staging_name::trial(key), value_type)?;
        if !answer {
            // The connection may still be in the transaction.
            self.close_connections();
        }
        self.allows_pieces.insert(question, answer);
        Ok(answer)
    }

    fn try_pieces(&mut self, absent: &DbKey, value_type: ValueType) -> Result<bool> {
        let has_field_ttls = value_type == ValueType::Hash && self.has_command(absent, "HPEXPIREAT")?;
        let of_fields = ["HPEXPIRETIME FIELDS 1 x", "HPEXPIREAT 1 FIELDS 1 x"].into_iter().filter(|_| has_field_ttls);
        // Each waits for the one before, since a command would run if MULTI had been refused.
        let mut works = |name: &str, arguments: &[&[u8]], may_need_memory: bool| {
            self.send(absent, &[name], arguments)?;
            let Value::Error(reply) = self.any_reply()? else { return Result::Ok(true) };
            Ok(may_need_memory && reply.starts_with(b"OOM"))
        };
        let name = &absent.name[..];
        let opening = [("WATCH", &[name][..]), ("UNWATCH", &[]), ("MULTI", &[]), ("EXEC", &[]), ("MULTI", &[])];
        let changes = [("UNLINK", &[name][..]), ("RENAMENX", &[name, name]), ("PEXPIREAT", &[name, b"1"])];
        for (command, arguments) in opening.into_iter().chain(changes) {
            if !works(command, arguments, false)? {
                return Ok(false);
            }
        }
        for command in commands_for(value_type).iter().copied().chain(of_fields) {
            let words = Vec::from_iter(command.split(' '));
            let arguments = Vec::from_iter([name].into_iter().chain(words[1..].iter().map(|word| word.as_bytes())));
            if !works(words[0], &arguments, true)? {
                return Ok(false);
            }
        }
        works("DISCARD", &[], false)
    }

    /// Saves a key that has been looked at as a list of elements, and leaves it under WATCH.
    pub(super) fn save_in_pieces(&mut self, task: &mut Task) -> Result<()> {
        // A key that has grown since it was measured is measured again, and not read to its end.
        let (mut list, most) = (vec![ELEMENTS_MARK], 32 * task.record.memory() as usize);
        self.read_in_pieces(task, &mut |element| {
            if list.len() <= most {
                element.append_to(&mut list);
            }
            Ok(())
        })?;
        match &mut task.record.seen {
            Some(seen) if task.state == TaskState::Pending && list.len() <= most => seen.value = Some(list),
            _ => task.state = TaskState::Changed,
        }
        Ok(())
    }

    /// Puts a key that has been looked at under WATCH, and visits its elements. The task becomes
    /// [`TaskState::Changed`] if they are seen not to be those of one moment.
    pub(crate) fn read_in_pieces(&mut self, task: &mut Task, visit: Visit<'_>) -> Result<Summary> {
        let (key, earlier) = (&task.record.key.clone(), task.record.seen.clone().expect("it has been looked at"));
        self.ask(key, &["UNWATCH"], None)?;
        self.ask(key, &["WATCH"], Some(&[]))?;
        self.note_watch(key)?;
        let mut now = Task::new(task.record.without_facts());
        self.look(&mut [&mut now], false)?;
        let (value_type, mut summary) = (earlier.value_type, Summary::default());
        let is_same = now.record.seen.is_some_and(|it| (it.value_type, it.deadline) == (value_type, earlier.deadline));
        if is_same {
            let mut buffer = ElementBuffer::default();
            let emit = &mut |kind, words: &[&[u8]]| {
                let element = buffer.set(kind, words);
                summary.add(element);
                visit(element)
            };
            Pages { instance: self, key, emit, size: FIRST_PAGE }.read(value_type)?;
        }
        // A scan gives some elements twice while a table shrinks.
        if !is_same || self.ask(key, &[length_command(value_type)], Some(&[]))?.number() != Some(summary.length) {
            task.state = TaskState::Changed;
        }
        Ok(summary)
    }

    /// Deletes a key that was read in pieces, or puts the task's draft in its place, unless it has been written since.
    pub(super) fn change_watched(&mut self, task: &mut Task) -> Result<()> {
        let key = &task.record.key.clone();
        let mut is_ready = self.take_watch(key)?;
        if let Some(draft) = &task.draft {
            self.ask(draft, &["WATCH"], Some(&[]))?;
            is_ready &= self.ask(draft, &["EXISTS"], Some(&[]))? == Value::Int(1);
        }
        if !is_ready {
            task.state = TaskState::Changed;
            return Ok(());
        }
        self.ask(key, &["MULTI"], None)?;
        task.state = TaskState::Sent;
        self.send(key, &["UNLINK"], &[&key.name])?;
        task.draft.iter().try_for_each(|draft| self.send_rename(draft, key))?;
        self.send(key, &["EXEC"], &[])?;
        let queued = (0..=task.draft.iter().len()).map(|_| self.any_reply()).collect::<Result<Vec<_>>>()?;
        let refusal = queued.into_iter().find(Value::is_error);
        match (self.any_reply()?, refusal) {
            (Value::Nil, _) => task.state = TaskState::Changed,
            (Value::Array(replies), _) if replies.first() == Some(&Value::Int(0)) && task.draft.is_none() => {
                task.state = TaskState::Left(Reason::Gone);
            }
            (Value::Array(replies), _) if !replies.iter().any(Value::is_error) => task.state = TaskState::Done,
            (Value::Error(_), Some(Value::Error(reply))) | (Value::Error(reply), _) => {
                task.state = TaskState::Pending;
                return Err(explain("EXEC", &reply));
            }
            _ => return Err(Fault::Protocol.into()),
        }
        Ok(())
    }

    /// One command and its reply. The key follows `name`, unless there are no `arguments` at all.
    fn ask(&mut self, key: &DbKey, name: &[&str], arguments: Option<&[&[u8]]>) -> Result<Value> {
        self.send(key, name, &arguments.map(|rest| [&[&key.name[..]], rest].concat()).unwrap_or_default())?;
        match self.any_reply()? {
            Value::Error(reply) if CHANGE_ERRORS.iter().any(|it| reply.starts_with(it.as_bytes())) => Ok(Value::Nil),
            Value::Error(reply) => Err(explain(name[0], &reply)),
            reply => Ok(reply),
        }
    }
}

/// Is given the kind and the words of each element.
type Emit<'e> = &'e mut dyn FnMut(Kind, &[&[u8]]) -> Result<()>;

/// The reading of one key.
struct Pages<'p> {
    instance: &'p mut Instance,
    key: &'p DbKey,
    emit: Emit<'p>,
    /// How many elements to ask for next.
    size: u64,
}

impl Pages<'_> {
    fn read(&mut self, value_type: ValueType) -> Result<()> {
        match value_type {
            ValueType::String => self.read_string(),
            ValueType::List => self.read_by_index(Kind::Item),
            ValueType::ZSet => self.read_by_index(Kind::Scored),
            ValueType::Set => self.read_by_cursor(Kind::Member),
            ValueType::Hash => self.read_by_cursor(Kind::Field),
            ValueType::Stream => self.read_stream(),
            _ => self.read_array(),
        }
    }

    fn ask(&mut self, name: &[&str], arguments: &[&[u8]]) -> Result<Value> {
        self.instance.rest_if_due()?;
        self.instance.dialer.interrupt.check()?;
        self.instance.ask(self.key, name, Some(arguments))
    }

    /// Asks for a page, whose size is the last argument, and sizes the next page by it.
    fn page(&mut self, name: &str, arguments: &[&[u8]]) -> Result<Value> {
        let reply = self.ask(&[name], &[arguments, &[self.size.to_string().as_bytes()]].concat())?;
        self.learn(&reply);
        Ok(reply)
    }

    fn learn(&mut self, page: &Value) {
        fn weight(reply: &Value) -> u64 {
            if let Value::Text(text) = reply { text.len() as u64 } else { reply.items().iter().map(weight).sum() }
        }
        self.size = (self.size * self.instance.batch_bytes / weight(page).max(1)).clamp(1, MAX_PAGE.min(2 * self.size));
    }

    fn read_string(&mut self) -> Result<()> {
        for start in (0_u64..).step_by(STRING_CHUNK) {
            let [first, last] = [start, start + STRING_CHUNK as u64 - 1].map(|offset| offset.to_string());
            let chunk = bytes(&self.ask(&["GETRANGE"], &[first.as_bytes(), last.as_bytes()])?);
            if start == 0 || !chunk.is_empty() {
                (self.emit)(Kind::Chunk, &[&chunk])?;
            }
            if chunk.len() < STRING_CHUNK {
                break;
            }
        }
        Ok(())
    }

    fn read_by_index(&mut self, kind: Kind) -> Result<()> {
        let mut start = 0;
        loop {
            let end = start + self.size;
            let [first, last] = [start, end - 1].map(|index| index.to_string().into_bytes());
            let page = match kind {
                Kind::Item => self.ask(&["LRANGE"], &[&first, &last])?,
                _ => self.ask(&["ZRANGE"], &[&first, &last, b"WITHSCORES"])?,
            };
            self.learn(&page);
            for words in flattened(&page).chunks(if kind == Kind::Item { 1 } else { 2 }) {
                let parse = |score| str::from_utf8(score).ok()?.parse::<f64>().ok();
                match words {
                    [member, score] => {
                        (self.emit)(kind, &[member, &parse(score).ok_or(Fault::Protocol)?.to_le_bytes()])?
                    }
                    _ => (self.emit)(kind, &[&words[0]])?,
                }
                start += 1;
            }
            if start < end {
                return Ok(());
            }
        }
    }

    fn read_by_cursor(&mut self, kind: Kind) -> Result<()> {
        let is_hash = kind == Kind::Field;
        let (mut cursor, has_ttls) = (b"0".to_vec(), is_hash && self.instance.has_command(self.key, "HPEXPIREAT")?);
        loop {
            let page = flattened(&self.page(if is_hash { "HSCAN" } else { "SSCAN" }, &[&cursor, b"COUNT"])?);
            let Some((next, words)) = page.split_first() else { return Ok(()) };
            let words = Vec::from_iter(words.iter().map(Vec::as_slice));
            words.chunks(if is_hash { 2 } else { 1 }).try_for_each(|element| (self.emit)(kind, element))?;
            let fields = Vec::from_iter(words.iter().copied().step_by(2));
            if has_ttls && !fields.is_empty() {
                let count = fields.len().to_string();
                let times = self.ask(&["HPEXPIRETIME"], &[&[b"FIELDS", count.as_bytes()], &fields[..]].concat())?;
                for (field, time) in fields.iter().zip(times.items()).filter(|(_, it)| it.number::<u64>().is_some()) {
                    (self.emit)(Kind::Expiry, &[field, &bytes(time)])?;
                }
            }
            if next == b"0" {
                return Ok(());
            }
            cursor.clone_from(next);
        }
    }

    fn read_array(&mut self) -> Result<()> {
        let cursor = bytes(&self.ask(&["ARNEXT"], &[])?);
        if cursor != b"0" {
            (self.emit)(Kind::Cursor, &[&cursor])?;
        }
        let (mut start, last) = (Some(0), (u64::MAX - 1).to_string());
        while let Some(first) = start.take().filter(|&first: &u64| first < u64::MAX) {
            let page = self.page("ARSCAN", &[first.to_string().as_bytes(), last.as_bytes(), b"LIMIT"])?;
            for pair in flattened(&page).chunks_exact(2) {
                (self.emit)(Kind::Slot, &[&pair[0], &pair[1]])?;
                start = str::from_utf8(&pair[0]).ok().and_then(|index| index.parse::<u64>().ok()?.checked_add(1));
            }
        }
        Ok(())
    }

    /// Visits the items of a command that takes a range of stream ids, each of which starts with its id.
    fn read_by_id(
        &mut self,
        (name, before, after): (&str, &[&[u8]], &[&[u8]]),
        mut visit: impl FnMut(&mut Self, &[&[u8]]) -> Result<()>,
    ) -> Result<()> {
        let mut start = b"-".to_vec();
        loop {
            let size = self.size;
            let page = self.page(name, &[before, &[&start, b"+"], after].concat())?;
            for words in page.items().iter().map(flattened).filter(|words| !words.is_empty()) {
                visit(self, &Vec::from_iter(words.iter().map(Vec::as_slice)))?;
                start = [b"(", &words[0][..]].concat();
            }
            if (page.items().len() as u64) < size {
                return Ok(());
            }
        }
    }

    /// It gives what a digest covers, which is not enough to build the stream again.
    fn read_stream(&mut self) -> Result<()> {
        let field = |reply: &Value, name| reply.field(name).map(bytes).unwrap_or_default();
        self.read_by_id(("XRANGE", &[], &[b"COUNT"]), |pages, words| (pages.emit)(Kind::Entry, words))?;
        let last_id = field(&self.ask(&["XINFO", "STREAM"], &[])?, "last-generated-id");
        (self.emit)(Kind::StreamState, &[&last_id])?;
        for about in self.ask(&["XINFO", "GROUPS"], &[])?.items() {
            let group = &field(about, "name")[..];
            (self.emit)(Kind::Group, &[group, &field(about, "last-delivered-id")])?;
            for consumer in self.ask(&["XINFO", "CONSUMERS"], &[group])?.items() {
                (self.emit)(Kind::Consumer, &[group, &field(consumer, "name")])?;
            }
            self.read_by_id(("XPENDING", &[group], &[]), |pages, words| match *words {
                [id, consumer, _, deliveries] => (pages.emit)(Kind::Pending, &[group, consumer, id, deliveries]),
                _ => Err(Fault::Protocol.into()),
            })?;
        }
        Ok(())
    }
}
