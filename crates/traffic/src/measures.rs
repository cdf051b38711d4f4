//! What a server measures by itself during a watch: command statistics, its logs, and its list of connections.
//!
//! A user who may not ask for one of them gets a report without it.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use keyward_client::{Error, Info, Result, Value, Wire, client_field};
use keyward_core::units;

use crate::commands::{Command, CommandTable};
use crate::line::Line;
use crate::periods::Periods;
use crate::usage::CommandTime;
use crate::wire::{OWN_INFO, is_own_command};

/// How often the logs are read. By default a log holds 128 entries.
const POLL: Duration = Duration::from_millis(200);
/// Reading the list of connections may take one part in so many of the time.
const LISTING_PARTS: u32 = 100;
const ENTRIES_AT_ONCE: u64 = 128;
const MAX_ENTRIES: usize = 20_000;
const MAX_CONNECTIONS: usize = 40_000;

/// An entry of a log, without its values.
pub struct Logged<'t> {
    pub command: &'t Command,
    pub key: Option<Vec<u8>>,
    /// Its connection, as the feed writes it.
    pub origin: String,
    /// Microseconds or bytes.
    pub amount: u64,
}

/// The slow log, or Valkey's log of large replies.
pub struct Log<'t> {
    /// The command that reads it, and the word that follows the count.
    request: (&'static str, Option<&'static str>),
    /// The id that the next entry will have. `None` if the log can't be read.
    next_id: Option<u64>,
    pub entries: Vec<Logged<'t>>,
    /// Entries that were pushed out before they were read, or that there was no room for.
    lost: u64,
}

/// `None` if the server refuses, or is busy with a script.
fn try_ask(control: &mut Wire, words: &[&str]) -> Result<Option<Value>> {
    control.push(words, &[]);
    try_read(control)
}

/// The same for a command that has been sent.
fn try_read(control: &mut Wire) -> Result<Option<Value>> {
    match control.value() {
        Ok(Value::Error(_)) | Err(Error::Unavailable(_)) => Ok(None),
        reply => reply.map(Some),
    }
}

impl<'t> Log<'t> {
    /// A log that is not read.
    fn new(command: &'static str, kind: Option<&'static str>) -> Self {
        Self { request: (command, kind), next_id: None, entries: Vec::new(), lost: 0 }
    }

    /// Passes over the entries so far.
    fn open(&mut self, control: &mut Wire) -> Result<()> {
        self.next_id = self.newest(control, 1)?.map(|entries| id_after(&entries).unwrap_or(0));
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.next_id.is_some()
    }

    fn newest(&self, control: &mut Wire, count: u64) -> Result<Option<Value>> {
        let count = count.to_string();
        try_ask(control, &Vec::from_iter([self.request.0, "GET", &count].into_iter().chain(self.request.1)))
    }

    fn poll(&mut self, control: &mut Wire, table: &'t CommandTable) -> Result<()> {
        let Some(next_id) = self.next_id else { return Ok(()) };
        let Some(end @ 1..) = self.newest(control, 1)?.and_then(|entries| id_after(&entries)) else { return Ok(()) };
        if end <= next_id {
            return Ok(());
        }
        // More may have come since, so it asks for as many as a log usually holds.
        let Some(entries) = self.newest(control, ENTRIES_AT_ONCE)? else { return Ok(()) };
        self.add(&entries, next_id, id_after(&entries).unwrap_or(end).max(next_id), table);
        Ok(())
    }

    /// Takes in the entries from `next_id` on. `end` is the id after the newest.
    fn add(&mut self, entries: &Value, next_id: u64, end: u64, table: &'t CommandTable) {
        let new = entries.items().iter().filter(|entry| id_of(entry).is_some_and(|id| id >= next_id));
        let before = self.entries.len();
        self.entries.extend(new.filter_map(|entry| logged(entry, table)).take(MAX_ENTRIES - before));
        // After SLOWLOG RESET, ids go on from where they were, so an empty log does not tell which comes next.
        if next_id > 0 || entries.items().len() as u64 == ENTRIES_AT_ONCE {
            self.lost += (end - next_id).saturating_sub((self.entries.len() - before) as u64);
        }
        self.next_id = Some(end);
    }
}

fn id_of(entry: &Value) -> Option<u64> {
    entry.items().first()?.number()
}

fn id_after(entries: &Value) -> Option<u64> {
    id_of(entries.items().first()?)?.checked_add(1)
}

/// The entry's words are written as a line of the feed, so that the same code finds its command and key.
fn logged<'t>(entry: &Value, table: &'t CommandTable) -> Option<Logged<'t>> {
    let [_, _, amount, words, address, ..] = entry.items() else { return None };
    let words = words.items().iter().map(|word| match word {
        Value::Text(bytes) => format!(" \"{}\"", bytes.escape_ascii()),
        _ => " \"\"".into(),
    });
    let (text, mut ranges) = (format!("+0.0 [0 log]{}", words.collect::<String>()), Vec::new());
    let line = Line::parse(text.as_bytes(), &mut ranges)?;
    let command = table.find(&line)?;
    let key = command.first_key(&line).map(|position| line.bytes(position, &mut Vec::new()).to_vec());
    Some(Logged { command, key, origin: origin(address.text()?), amount: amount.number()? })
}

/// An address from a log or from CLIENT LIST, as the feed writes it. A unix socket has the port 0, and a script
/// has no host.
fn origin(address: &str) -> String {
    match address.strip_suffix(":0") {
        Some("?" | "") => "lua".into(),
        None if address.is_empty() => "lua".into(),
        Some(path) => format!("unix:{}", path.strip_prefix('[').and_then(|it| it.strip_suffix(":0]")).unwrap_or(path)),
        None => address.into(),
    }
}

/// What CLIENT LIST said of a connection.
#[derive(Default)]
pub struct Listed {
    pub name: Option<Box<[u8]>>,
    pub user: Option<Box<[u8]>>,
    /// The bytes that it had been sent before the watch.
    sent_before: u64,
    /// The bytes that it has been sent since. Servers tell from version 8, and only of connections that last.
    pub reply_bytes: Option<u64>,
}

/// What a server answered beside a feed that was recorded. Any part may be empty.
#[derive(Default)]
pub struct Recording<'r> {
    /// The reply to CLIENT LIST.
    pub client_list: &'r str,
    /// The reply to SLOWLOG GET.
    pub slow_log: Option<&'r Value>,
    /// The replies to INFO COMMANDSTATS before the feed and after it.
    pub statistics: [&'r str; 2],
}

/// Everything that is asked of one server besides its feed.
pub struct Measures<'t> {
    table: &'t CommandTable,
    statistics: [Info; 2],
    /// The microseconds of each command from one beat to the next. Periods with a slow call are left out.
    pub period_times: Periods<String>,
    /// The statistics at the last beat, and the id that the next slow call then had.
    at_beat: (Info, Option<u64>),
    pub slow: Log<'t>,
    pub large_replies: Log<'t>,
    /// By the address in the feed.
    pub connections: HashMap<String, Listed>,
    next_poll: Instant,
    next_listing: Instant,
    /// How many connections the feed had shown at the last listing.
    listed_connections: u64,
}

impl<'t> Measures<'t> {
    /// Nothing is measured until [`Self::start`].
    pub fn new(table: &'t CommandTable) -> Self {
        Self {
            table,
            statistics: Default::default(),
            period_times: Periods::default(),
            at_beat: Default::default(),
            slow: Log::new("SLOWLOG", None),
            large_replies: Log::new("COMMANDLOG", Some("LARGE-REPLY")),
            connections: HashMap::default(),
            next_poll: Instant::now(),
            next_listing: Instant::now(),
            listed_connections: 0,
        }
    }

    /// The measures of a watch that was recorded.
    pub fn recorded(table: &'t CommandTable, recording: &Recording<'_>) -> Self {
        let mut measures = Self::new(table);
        measures.add_connections(recording.client_list, true);
        measures.statistics = recording.statistics.map(info);
        if let Some(entries) = recording.slow_log {
            measures.slow.add(entries, 0, id_after(entries).unwrap_or(0), table);
        }
        measures
    }

    /// Call it just before MONITOR starts.
    pub fn start(&mut self, control: &mut Wire) -> Result<()> {
        self.list(control, false)?;
        self.connections.values_mut().for_each(|listed| listed.sent_before = listed.reply_bytes.take().unwrap_or(0));
        self.slow.open(control)?;
        if self.table.has("commandlog") {
            self.large_replies.open(control)?;
        }
        self.statistics[0] = statistics(control)?;
        Ok(())
    }

    /// Sends a PING with this mark, and gives its reply. The statistics are asked for in the same write, so they are
    /// those at the mark's place in the feed.
    pub fn beat(&mut self, control: &mut Wire, mark: &str) -> Result<Value> {
        let is_timed = self.statistics[0].commands().next().is_some();
        let questions = [(is_timed, &[OWN_INFO, "commandstats"][..]), (self.slow.is_open(), &["SLOWLOG", "GET", "1"])];
        control.push(&["PING", mark], &[]);
        questions.iter().filter(|(is_asked, _)| *is_asked).for_each(|(_, words)| control.push(words, &[]));
        let pong = match control.value() {
            Err(error) if !matches!(error, Error::Unavailable(_)) => return Err(error),
            pong => pong,
        };
        let mut answer = |index: usize| if questions[index].0 { try_read(control) } else { Ok(None) };
        let (statistics, newest) = (answer(0)?, answer(1)?);
        if pong.is_ok() {
            let statistics = info(statistics.as_ref().and_then(Value::text).unwrap_or_default());
            self.close_period(statistics, newest.as_ref().and_then(id_after));
        }
        pong
    }

    fn close_period(&mut self, statistics: Info, next_slow_id: Option<u64>) {
        let (before, slow_id_before) = std::mem::replace(&mut self.at_beat, (statistics, next_slow_id));
        let after = &self.at_beat.0;
        let names = after.commands().filter(|name| next_slow_id == slow_id_before && !is_own_command(name));
        self.period_times.close(names.filter_map(|name| {
            let micros = after.micros(name)?.checked_sub(before.micros(name).unwrap_or(0))?;
            (after.calls(name)? > before.calls(name)?).then(|| (name.to_owned(), micros))
        }));
    }

    /// Reads what is due. `connections` is how many the feed has shown: a new one is looked up before it can close.
    pub fn poll(&mut self, control: &mut Wire, connections: u64) -> Result<()> {
        let now = Instant::now();
        if connections > self.listed_connections && now >= self.next_listing {
            self.listed_connections = connections;
            self.list(control, false)?;
            self.next_listing = now + POLL.max(now.elapsed() * LISTING_PARTS);
        }
        if now >= self.next_poll {
            self.next_poll = now + POLL;
            self.slow.poll(control, self.table)?;
            self.large_replies.poll(control, self.table)?;
        }
        Ok(())
    }

    /// Call it as soon as the feed has ended.
    pub fn end(&mut self, control: &mut Wire) -> Result<()> {
        self.statistics[1] = statistics(control)?;
        self.slow.poll(control, self.table)?;
        self.large_replies.poll(control, self.table)?;
        self.list(control, true)
    }

    fn list(&mut self, control: &mut Wire, is_last: bool) -> Result<()> {
        let list = try_ask(control, &["CLIENT", "LIST"])?;
        self.add_connections(list.as_ref().and_then(Value::text).unwrap_or_default(), is_last);
        Ok(())
    }

    fn add_connections(&mut self, list: &str, is_last: bool) {
        let is_first = self.connections.is_empty();
        for line in list.lines() {
            let text = |name| client_field(line, name).filter(|text| !text.is_empty());
            // The connections to a unix socket can't be told apart.
            let Some(address) = text("addr").filter(|address| !address.ends_with(":0")) else { continue };
            if self.connections.len() < MAX_CONNECTIONS || self.connections.contains_key(address) {
                let listed = self.connections.entry(address.into()).or_default();
                [listed.name, listed.user] = ["name", "user"].map(|name| text(name).map(|text| text.as_bytes().into()));
                let sent = text("tot-net-out").and_then(|bytes| bytes.parse::<u64>().ok());
                listed.reply_bytes =
                    sent.filter(|_| is_first || is_last).and_then(|sent| sent.checked_sub(listed.sent_before));
            }
        }
    }

    /// The time of each command during the watch. `None` if the statistics are withheld, or were reset.
    pub fn command_times(&self) -> Option<impl Fn(&str) -> CommandTime> {
        let [before, after] = &self.statistics;
        // The watch's own INFO counts itself, unless CONFIG RESETSTAT came between.
        let is_whole = after.calls("info")? > before.calls("info")?
            && before.commands().all(|name| after.calls(name) >= before.calls(name));
        is_whole.then_some(|command: &str| {
            let gain = |of: fn(&Info, &str) -> Option<u64>| {
                of(after, command).unwrap_or(0).saturating_sub(of(before, command).unwrap_or(0))
            };
            CommandTime { calls: gain(Info::calls), micros: gain(Info::micros) }
        })
    }

    /// What the report should say of the figures.
    pub fn notes(&self) -> Vec<String> {
        let notes = [
            self.command_times()
                .is_none()
                .then(|| "server time is unknown: the command statistics were reset, or could not be read".into()),
            (!self.slow.is_open())
                .then(|| "slow commands are unknown, and server time is rougher: SLOWLOG GET is not allowed".into()),
            (self.slow.lost > 0).then(|| {
                format!("the slow log dropped {} before they were read", units::counted(self.slow.lost, "command"))
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

fn statistics(control: &mut Wire) -> Result<Info> {
    Ok(info(try_ask(control, &[OWN_INFO, "commandstats"])?.as_ref().and_then(Value::text).unwrap_or_default()))
}

fn info(text: &str) -> Info {
    let mut info = Info::default();
    info.add(text);
    info
}
