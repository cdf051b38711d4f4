//! The pipeline over a [`Strategy`]. The next page is asked for before the probes of the last, so the server never
//! waits for us; and every request is kept until its reply is whole, so a new connection can send it again.

use std::collections::VecDeque;
use std::time::Instant;

use keyward_core::ValueType;

use super::cursor::{CursorOrder, CursorRange};
use super::filter::Filter;
use super::page::{KeyStatus, Page};
use super::page_limit::PageLimit;
use super::probe::{self, Prober, Questions};
use super::seen::{SEAM, Seen};
use super::strategy::{Sampling, Strategy};
use super::{Plan, Probes, Scanned, Visitor, Wanted};
use crate::pacer::{MAX_BATCH, TIME_PER_BATCH};
use crate::{Command, Database, Error, Node, Pacer, Result, Token};

/// The server's time goes mostly to cache misses. With pages this small, the keys that SCAN has fetched are still in its
/// CPU's cache when they are probed. A longer link needs full pages to stay full.
const CACHED_PAGE: usize = 200;

/// The types that a SCAN can be filtered by, the commonest first.
const TYPES: &[ValueType] =
    &[ValueType::String, ValueType::Hash, ValueType::Set, ValueType::ZSet, ValueType::List, ValueType::Stream];

enum Step {
    /// A SCAN, and the same again filtered by each of the `types`.
    Scan {
        range: usize,
        count: usize,
        types: &'static [ValueType],
    },
    Draw {
        db: u32,
        count: usize,
    },
    Probe {
        page: Page,
        questions: Questions,
        is_last: bool,
    },
    /// The CLIENT NO-TOUCH that was put off when the node was opened.
    NoTouch,
}

struct Sent {
    step: Step,
    /// The database of a SELECT that went before it.
    selects: Option<u32>,
}

pub struct Walk<'a> {
    node: &'a mut Node,
    databases: &'a [Database],
    plan: &'a Plan,
    pacer: &'a mut Pacer,
    limit: &'a mut PageLimit,
    scanned: &'a mut Scanned,
    filter: Filter,
    /// Whether SCAN lists every name of these databases.
    lists_all: bool,
    prober: Prober,
    sampling: Sampling,
    ranges: Vec<CursorRange>,
    /// The ranges that have more, and no request in flight.
    waiting: VecDeque<usize>,
    in_flight: VecDeque<Sent>,
    seen: Seen,
    spare_pages: Vec<Page>,
    largest_page: usize,
    typing: Typing,
}

/// How the types of a page's keys are learned. A key that this leaves without one is asked for its TYPE.
#[derive(Clone, Copy)]
enum Typing {
    OneByOne,
    /// By a second SCAN for the type of most keys, if there is one. That costs the server less than their TYPEs.
    ScanUsual(&'static [ValueType]),
    /// By a SCAN for each type, on a full server that the first TYPE would make evict.
    ScanEach,
}

impl<'a> Walk<'a> {
    pub fn start(
        node: &'a mut Node,
        databases: &'a [Database],
        plan: &'a Plan,
        pacer: &'a mut Pacer,
        limit: &'a mut PageLimit,
        scanned: &'a mut Scanned,
    ) -> Result<Self> {
        let Strategy { order, sampling, ranges } = node.persist(|node| Strategy::over(databases, node, plan, limit))?;
        let filter = match &plan.wanted {
            // An order that was recognised has shown a real server. Any other may be a proxy that scans one shard.
            Wanted::Matching(glob) => {
                Filter::new(glob, order == CursorOrder::Opaque && databases.iter().any(|db| db.keys > 0))
            }
            _ => Filter::default(),
        };
        let lists_all = filter.on_server.is_none() && matches!(sampling, Sampling::All | Sampling::Thinned(_));
        scanned.whole_databases.extend(databases.iter().map(|db| db.number).filter(|_| lists_all));
        scanned.with_replacement |= matches!(sampling, Sampling::Random { .. });
        let prober = Prober::new(plan.probes, node);
        let probes_most_names =
            !matches!((&plan.wanted, &sampling), (Wanted::Matching(_), _) | (_, Sampling::Thinned(_)));
        let gains_by_cache = probes_most_names && plan.probes != Probes::NAMES && node.round_trip < TIME_PER_BATCH;
        Ok(Self {
            largest_page: if gains_by_cache { CACHED_PAGE } else { MAX_BATCH },
            typing: if !prober.asks_types() || !probes_most_names {
                Typing::OneByOne
            } else if node.headroom.would_evict(Command::Type) {
                Typing::ScanEach
            } else if order == CursorOrder::Opaque {
                Typing::OneByOne
            } else {
                Typing::ScanUsual(&[])
            },
            filter,
            lists_all,
            limit,
            node,
            databases,
            plan,
            pacer,
            scanned,
            prober,
            sampling,
            waiting: (0..ranges.len()).collect(),
            seen: Seen::new(ranges.len()),
            ranges,
            in_flight: VecDeque::new(),
            spare_pages: Vec::new(),
        })
    }

    pub fn run(mut self, visitor: &mut impl Visitor) -> Result<()> {
        if let Wanted::Named(name) = &self.plan.wanted {
            for database in self.databases {
                let mut page = self.blank_page(database.number, 1);
                page.push(name);
                self.examine(page, visitor)?;
            }
        }
        let mut trouble_since = None;
        loop {
            if self.in_flight.is_empty() {
                if self.pacer.is_due() {
                    self.pacer.rest(self.node)?;
                }
                if !self.ask_for_names() {
                    return Ok(());
                }
            }
            match self.receive(visitor) {
                Ok(()) => trouble_since = None,
                Err(fault) => {
                    self.node.recover(fault, *trouble_since.get_or_insert_with(Instant::now))?;
                    self.send_again();
                }
            }
        }
    }

    fn send_again(&mut self) {
        for Sent { mut step, .. } in std::mem::take(&mut self.in_flight) {
            // The new connection may have been refused NO-TOUCH.
            if let Step::Probe { questions, .. } = &mut step
                && !self.node.abilities.no_touch
            {
                questions.retain(|(command, _)| !command.touches());
            }
            self.send(step);
        }
    }

    /// Says whether there were any left to ask for.
    fn ask_for_names(&mut self) -> bool {
        // Small databases are walked together only as far as they fit one limit between them.
        let sharers = if self.databases.len() == 1 { self.ranges.len().max(1) } else { 1 };
        let fitting = self.limit.keys(self.plan.probes).div_ceil(sharers);
        let (count, before) = (self.pacer.batch_size().min(self.largest_page).min(fitting), self.in_flight.len());
        let types = match self.typing {
            Typing::OneByOne => &[],
            Typing::ScanUsual(types) => types,
            Typing::ScanEach => TYPES,
        };
        match &mut self.sampling {
            Sampling::Next(0) | Sampling::Random { left: 0, .. } => {}
            &mut Sampling::Random { db, ref mut left } => {
                let count = count.min(*left);
                *left -= count;
                self.pacer.spend(count);
                self.send(Step::Draw { db, count });
            }
            _ => {
                while let Some(range) = self.waiting.pop_front() {
                    self.pacer.spend(count);
                    self.send(Step::Scan { range, count, types });
                }
            }
        }
        self.in_flight.len() > before
    }

    fn send(&mut self, step: Step) {
        let db = match &step {
            Step::Scan { range, .. } => self.ranges[*range].db,
            Step::Draw { db, .. } => *db,
            Step::Probe { page, .. } => page.db,
            Step::NoTouch => self.node.db,
        };
        let selects = self.node.queue_select(db).then_some(db);
        let connection = &mut self.node.connection;
        match &step {
            Step::Scan { range, count, types } => {
                let count = count.to_string();
                let mut arguments = vec![&self.ranges[*range].cursor[..], b"COUNT", count.as_bytes()];
                if let Some(glob) = &self.filter.on_server {
                    arguments.extend([b"MATCH", &glob[..]]);
                }
                connection.send(Command::Scan, &arguments);
                for value_type in *types {
                    connection
                        .send(Command::Scan, &[&arguments[..], &[b"TYPE", value_type.as_str().as_bytes()]].concat());
                }
            }
            Step::NoTouch => connection.send(Command::NoTouch, &[]),
            Step::Draw { count, .. } => (0..*count).for_each(|_| connection.send(Command::RandomKey, &[])),
            Step::Probe { page, questions, .. } => self.prober.send(page, questions, connection),
        }
        self.in_flight.push_back(Sent { step, selects });
    }

    /// Reads the reply to the oldest step, and takes the steps that follow from it.
    fn receive(&mut self, visitor: &mut impl Visitor) -> Result<()> {
        self.node.connection.flush()?;
        let Some(Sent { step, selects }) = self.in_flight.front_mut() else { return Ok(()) };
        if let Some(db) = *selects {
            self.node.confirm_select(db)?;
        }
        let page = match step {
            &mut Step::Scan { range, count, types } => self.receive_scan(range, count, types)?,
            Step::NoTouch => {
                self.node.abilities.no_touch = !self.node.connection.value()?.is_error();
                self.node.abilities.is_no_touch_untried = false;
                self.in_flight.pop_front();
                return Ok(());
            }
            &mut Step::Draw { db, count } => self.receive_draw(db, count)?,
            Step::Probe { page, questions, is_last } => {
                let stale = self.prober.receive(page, questions, &mut self.node.connection)?;
                let (page, is_last) = (std::mem::take(page), *is_last);
                self.in_flight.pop_front();
                let questions = match is_last {
                    true => Vec::new(),
                    false => self.prober.second_round(&page, &stale, self.node.abilities.no_touch, visitor),
                };
                if !is_last
                    && self.node.abilities.is_no_touch_untried
                    && page.present().any(|(_, key)| visitor.wants_length(&key))
                {
                    // The page gets another second round, once it is known whether lengths may be asked for.
                    self.send(Step::NoTouch);
                    self.send(Step::Probe { page, questions, is_last: false });
                    return Ok(());
                }
                return self.probe(page, questions, true, visitor);
            }
        };
        self.in_flight.pop_front();
        if !self.pacer.is_due() {
            self.ask_for_names();
            // The server gets on with it while the probes are written. A failure shows at the next flush.
            _ = self.node.connection.flush();
        }
        self.examine(page, visitor)
    }

    fn blank_page(&mut self, db: u32, walked: usize) -> Page {
        let mut page = self.spare_pages.pop().unwrap_or_default();
        page.clear();
        (page.db, page.walked, page.now_ms) = (db, walked, self.node.now_ms);
        page
    }

    fn receive_scan(&mut self, range: usize, count: usize, types: &[ValueType]) -> Result<Page> {
        let db = self.ranges[range].db;
        let mut page = self.blank_page(db, count);
        let cursor = page.read_names(&mut self.node.connection)?;
        for &value_type in types {
            match page.read_typed(&mut self.node.connection, value_type) {
                Err(Error::Refused(_)) => self.typing = Typing::OneByOne,
                other => other?,
            }
        }
        self.limit.learn(page.rows.len(), page.name_bytes());
        let is_at_seam = self.ranges[range].names < SEAM;
        self.ranges[range].names += page.rows.len();
        self.waiting.extend(self.ranges[range].advance(cursor).then_some(range));
        page.retain(|name| self.seen.is_new(db, name, is_at_seam));
        if self.lists_all {
            self.scanned.listed += page.rows.len() as u64;
        }
        if let Some(glob) = &self.filter.here {
            page.retain(|name| glob.matches(name));
        }
        match &mut self.sampling {
            Sampling::Next(left) => {
                page.rows.truncate(*left);
                *left -= page.rows.len();
            }
            Sampling::Thinned(share) => page.retain(|_| fastrand::f64() < *share),
            _ => {}
        }
        Ok(page)
    }

    fn receive_draw(&mut self, db: u32, count: usize) -> Result<Page> {
        let mut page = self.blank_page(db, count);
        for _ in 0..count {
            match self.node.connection.token()? {
                Token::Text(name) => page.push(name),
                Token::Nil => {}
                Token::Error(reply) => return Err(Command::RandomKey.refused(reply)),
                _ => return Err(Error::Protocol),
            }
        }
        self.limit.learn(page.rows.len(), page.name_bytes());
        Ok(page)
    }

    fn examine(&mut self, mut page: Page, visitor: &mut impl Visitor) -> Result<()> {
        let listed = page.rows.len();
        page.retain(|name| self.node.shard.holds(name));
        self.scanned.met_moving_slot |= page.rows.len() < listed;
        self.scanned.drawn += listed as u64;
        let questions = self.prober.first_round(&page);
        self.probe(page, questions, false, visitor)
    }

    /// With nothing more to ask, the page is done.
    fn probe(&mut self, page: Page, questions: Questions, is_last: bool, visitor: &mut impl Visitor) -> Result<()> {
        if !questions.is_empty() {
            self.send(Step::Probe { page, questions, is_last });
            return Ok(());
        }
        self.scanned.forbidden += page.rows.iter().filter(|row| row.status == KeyStatus::Forbidden).count() as u64;
        self.scanned.met_moving_slot |= page.rows.iter().any(|row| row.status == KeyStatus::Moved);
        self.pacer.learn(page.walked, probe::work(&page));
        if let Typing::ScanUsual(usual) = &mut self.typing {
            let count = |wanted| page.rows.iter().filter(|row| row.facts.value_type == wanted).count();
            *usual = TYPES.chunks(1).find(|one| count(one[0]) * 2 > page.rows.len()).unwrap_or_default();
        }
        let flow = visitor.visit(page.present().map(|(_, key)| key), page.now_ms);
        self.spare_pages.push(page);
        if flow.is_break() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
