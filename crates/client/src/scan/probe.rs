//! Asks about the keys of a page, in two rounds: what every key is asked, then what its answers call for.

use keyward_core::{Encoding, IDLE_SECONDS, ValueType};

use super::Visitor;
use super::page::{KeyStatus, Page};
use crate::connection::time_ms;
use crate::error::{code, is_about_the_key};
use crate::node::our_clock_ms;
use crate::{Command, Connection, Error, Idle, MEMORY_SAMPLES, Node, Probes, Result, Token, sampling_work};

/// How many idle times must be short before a young server is asked for no more.
const IDLE_TRIALS: u32 = 2000;
const NAME_BYTES_PER_UNIT: usize = 64;
/// PTTL counts from the moment it runs, so the server's clock is read among the PTTLs.
const PTTLS_PER_CLOCK: usize = 64;
/// If two such readings are further apart, the link stalled, and the keys between them are asked again.
const MAX_CLOCK_GAP_MS: i64 = 50;

/// Commands, each with the row that it is about. Like commands stand together, which servers run faster.
pub type Questions = Vec<(Command, usize)>;

pub struct Prober {
    probes: Probes,
    idle: Command,
    deadline: Command,
    /// Whether TIME is asked with each page. If not, the server's clock is ours plus `clock_lead_ms`.
    has_clock: bool,
    clock_lead_ms: i64,
    /// On a young server, how many more idle times to ask for before concluding that none is long. The first
    /// keys would show a dump that was saved under an LRU policy.
    idle_trials: Option<u32>,
    /// Those that the server has turned down.
    refused: Vec<Command>,
    /// Kvrocks's MEMORY USAGE refuses SAMPLES, and answers nil for the types that it can't size.
    is_kvrocks: bool,
}

impl Prober {
    pub fn new(wanted: Probes, node: &Node) -> Self {
        let able = node.abilities;
        let is_lfu = node.info.get("maxmemory_policy").is_some_and(|policy| policy.ends_with("lfu"));
        let is_idle_useless = wanted.idle == Idle::WithoutTtl && (is_lfu || node.info.identity().is_replica);
        Self {
            probes: Probes {
                value_type: wanted.value_type && able.value_type,
                deadline: wanted.deadline,
                memory: wanted.memory && able.memory,
                encoding: wanted.encoding && able.object,
                idle: if able.object && !is_idle_useless { wanted.idle } else { Idle::Never },
            },
            idle: if is_lfu { Command::Frequency } else { Command::Idle },
            deadline: if able.deadline { Command::Deadline } else { Command::TimeLeft },
            has_clock: able.clock && !(able.deadline && node.headroom.would_evict(Command::Time)),
            clock_lead_ms: node.clock_lead_ms,
            idle_trials: (wanted.idle == Idle::WithoutTtl && node.info.is_young()).then_some(IDLE_TRIALS),
            refused: Vec::new(),
            is_kvrocks: node.info.is_kvrocks(),
        }
    }

    pub fn asks_types(&self) -> bool {
        self.probes.value_type
    }

    pub fn first_round(&self, page: &Page) -> Questions {
        let rows = || 0..page.rows.len();
        let mut questions = Vec::with_capacity(3 * page.rows.len() + 32);
        if self.probes.deadline {
            self.ask_deadlines(rows(), &mut questions);
        }
        let untyped = rows().filter(|&row| page.rows[row].facts.value_type == ValueType::Unknown);
        self.ask(self.probes.value_type, Command::Type, untyped, &mut questions);
        self.ask(self.probes.memory, Command::Memory, rows(), &mut questions);
        self.ask(self.probes.encoding, Command::Encoding, rows(), &mut questions);
        self.ask_idle(self.probes.idle == Idle::Always, page, rows().collect(), &mut questions);
        questions
    }

    /// `no_touch` is that of the connection that will carry the questions.
    pub fn second_round(&self, page: &Page, stale: &[usize], no_touch: bool, visitor: &mut impl Visitor) -> Questions {
        let mut questions = Vec::new();
        self.ask_deadlines(stale.iter().copied(), &mut questions);
        let lasting = page.present().filter(|(_, key)| key.expire_at_ms.is_none()).map(|(row, _)| row);
        let wants_idle = self.probes.idle == Idle::WithoutTtl && self.idle_trials != Some(0);
        self.ask_idle(wants_idle, page, lasting.collect(), &mut questions);
        for (row, key) in page.present().take_while(|_| no_touch).filter(|(_, key)| visitor.wants_length(key)) {
            let command = Command::for_length_of(key.value_type).filter(|command| !self.refused.contains(command));
            questions.extend(command.map(|command| (command, row)));
        }
        questions
    }

    fn ask(&self, is_wanted: bool, command: Command, rows: impl Iterator<Item = usize>, questions: &mut Questions) {
        if is_wanted && !self.refused.contains(&command) {
            questions.extend(rows.map(|row| (command, row)));
        }
    }

    /// A small integer is one object for all keys that hold it, so its idle time says nothing of any one of them.
    fn ask_idle(&self, is_wanted: bool, page: &Page, rows: Vec<usize>, questions: &mut Questions) {
        let may_be_shared =
            |&row: &usize| matches!(page.rows[row].facts.value_type, ValueType::String | ValueType::Unknown);
        self.ask(is_wanted, self.idle, rows.iter().copied(), questions);
        self.ask(is_wanted, Command::Sharers, rows.into_iter().filter(may_be_shared), questions);
    }

    fn ask_deadlines(&self, rows: impl Iterator<Item = usize>, questions: &mut Questions) {
        let clock = self.has_clock.then_some((Command::Time, 0));
        let before = questions.len();
        for (index, row) in rows.enumerate() {
            if self.deadline == Command::TimeLeft && index % PTTLS_PER_CLOCK == 0 {
                questions.extend(clock);
            }
            questions.push((self.deadline, row));
        }
        questions.extend(clock.filter(|_| questions.len() > before));
    }

    pub fn send(&self, page: &Page, questions: &Questions, connection: &mut Connection) {
        for &(command, row) in questions {
            match command {
                Command::Time => connection.send(command, &[]),
                Command::Memory if !self.is_kvrocks && page.rows[row].facts.value_type != ValueType::String => {
                    connection.send(command, &[page.name(row), b"SAMPLES", MEMORY_SAMPLES]);
                }
                _ => connection.send(command, &[page.name(row)]),
            }
        }
    }

    /// Gives the rows whose deadlines are in doubt. After an error, the same questions can be sent and read again.
    pub fn receive(&mut self, page: &mut Page, questions: &Questions, from: &mut Connection) -> Result<Vec<usize>> {
        let (mut stale, mut since_clock) = (Vec::new(), Vec::new());
        if !self.has_clock {
            page.now_ms = our_clock_ms() + self.clock_lead_ms;
        }
        for &(command, index) in questions {
            if command == Command::Time {
                let now_ms = time_ms(&from.value()?).ok_or_else(|| Command::Time.refused(b"ERR"))?;
                stale.extend(since_clock.drain(..).filter(|_| now_ms - page.now_ms > MAX_CLOCK_GAP_MS));
                page.now_ms = now_ms;
                continue;
            }
            let row = &mut page.rows[index];
            match (command, from.token()?) {
                (_, Token::Error(reply)) => row.status = self.status_after(command, reply)?.unwrap_or(row.status),
                (Command::Memory, Token::Nil) if self.is_kvrocks => {}
                (_, Token::Nil | Token::Int(-2)) | (Command::Type, Token::Text(b"none")) => {
                    row.status = KeyStatus::Gone
                }
                (Command::Type, Token::Text(name)) => row.facts.value_type = ValueType::from_name(name),
                (Command::Encoding, Token::Text(name)) => {
                    row.facts.encoding = Encoding::from_name(name).unwrap_or(Encoding::Unknown);
                }
                (Command::Deadline | Command::TimeLeft, Token::Int(-1)) => row.facts.expire_at_ms = None,
                (Command::Deadline, Token::Int(deadline)) => row.facts.expire_at_ms = Some(deadline),
                (Command::TimeLeft, Token::Int(left)) => {
                    row.facts.expire_at_ms = Some(page.now_ms.saturating_add(left));
                    since_clock.push(index);
                }
                (Command::Memory, Token::Int(bytes)) => row.facts.memory = bytes.try_into().ok(),
                (Command::Idle, Token::Int(seconds)) => {
                    row.facts.idle_seconds = seconds.try_into().ok();
                    let is_short = seconds < i64::from(IDLE_SECONDS);
                    self.idle_trials = self.idle_trials.filter(|_| is_short).map(|left| left.saturating_sub(1));
                }
                (Command::Sharers, Token::Int(1)) => {}
                (Command::Sharers, Token::Int(_)) => (row.facts.idle_seconds, row.facts.frequency) = (None, None),
                (Command::Frequency, Token::Int(counter)) => row.facts.frequency = counter.try_into().ok(),
                (_, Token::Int(length)) => row.facts.len = length.try_into().ok(),
                _ => return Err(Error::Protocol),
            }
        }
        Ok(stale)
    }

    #[cold]
    fn status_after(&mut self, command: Command, reply: &[u8]) -> Result<Option<KeyStatus>> {
        let is_essential = command == self.deadline;
        match code(reply) {
            b"MOVED" | b"ASK" | b"TRYAGAIN" => return Ok(Some(KeyStatus::Moved)),
            b"NOPERM" if is_essential && is_about_the_key(reply) => return Ok(Some(KeyStatus::Forbidden)),
            _ if is_about_the_key(reply) => {}
            _ if is_essential => return Err(command.refused(reply)),
            _ if !self.refused.contains(&command) => self.refused.push(command),
            _ => {}
        }
        Ok(None)
    }
}

/// What a page cost the server and the link, in units of one small key.
pub fn work(page: &Page) -> usize {
    let sampling: usize =
        page.rows.iter().map(|row| sampling_work(row.facts.value_type, row.facts.memory.unwrap_or(0))).sum();
    (page.walked + sampling).max(page.name_bytes() / NAME_BYTES_PER_UNIT)
}
