//! The pipeline over a [`Course`]. The next page is asked for before the probes of the last, so the server never
//! waits for us; and every request is kept until its reply is whole, so a new connection can send it again.

use std::collections::VecDeque;
use std::time::Instant;

use keyward_audit::ValueType;

use super::course::{Choice, Course};
use super::cursor::{Lane, Order};
use super::page::{Fate, Page};
use super::probe::{self, Prober, Questions};
use super::seen::{SEAM, Seen};
use super::{Plan, Probes, Scanned, Visitor, Wanted};
use crate::pacer::{MAX_BATCH, TIME_PER_BATCH};
use crate::{Command, Database, Error, Node, Pacer, Result, Token};

/// The server's time goes mostly to cache misses. With pages this small, the keys that SCAN has fetched are still in its
/// CPU's cache when they are probed. A longer link needs full pages to stay full.
const CACHED_PAGE: usize = 200;

enum Step {
    Scan { lane: usize, count: usize, typed: Option<ValueType> },
    Draw { db: u32, count: usize },
    Probe { page: Page, questions: Questions, is_last: bool },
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
    scanned: &'a mut Scanned,
    prober: Prober,
    choice: Choice,
    lanes: Vec<Lane>,
    /// The lanes that have more, and no request in flight.
    waiting: VecDeque<usize>,
    in_flight: VecDeque<Sent>,
    seen: Seen,
    spare_pages: Vec<Page>,
    largest_page: usize,
    may_scan_by_type: bool,
    /// The type of most keys. A second SCAN with that filter costs the server less than a TYPE for each of them.
    usual_type: Option<ValueType>,
}

impl<'a> Walk<'a> {
    pub fn start(
        node: &'a mut Node,
        databases: &'a [Database],
        plan: &'a Plan,
        pacer: &'a mut Pacer,
        scanned: &'a mut Scanned,
    ) -> Result<Self> {
        let Course { order, choice, lanes } = node.persist(|node| Course::over(databases, node, plan))?;
        scanned.with_replacement |= matches!(choice, Choice::Random { .. });
        let prober = Prober::new(plan.probes, node);
        let probes_most_names = !matches!((&plan.wanted, &choice), (Wanted::Matching(_), _) | (_, Choice::Thinned(_)));
        let gains_by_cache = probes_most_names && plan.probes != Probes::NAMES && node.round_trip < TIME_PER_BATCH;
        Ok(Self {
            largest_page: if gains_by_cache { CACHED_PAGE } else { MAX_BATCH },
            may_scan_by_type: order != Order::Opaque && prober.asks_types() && probes_most_names,
            usual_type: None,
            node,
            databases,
            plan,
            pacer,
            scanned,
            prober,
            choice,
            waiting: (0..lanes.len()).collect(),
            seen: Seen::new(lanes.len()),
            lanes,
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
        let (count, before) = (self.pacer.batch_size().min(self.largest_page), self.in_flight.len());
        match &mut self.choice {
            Choice::Next(0) | Choice::Random { left: 0, .. } => {}
            &mut Choice::Random { db, ref mut left } => {
                let count = count.min(*left);
                *left -= count;
                self.pacer.spend(count);
                self.send(Step::Draw { db, count });
            }
            _ => {
                while let Some(lane) = self.waiting.pop_front() {
                    self.pacer.spend(count);
                    self.send(Step::Scan { lane, count, typed: self.usual_type.filter(|_| self.may_scan_by_type) });
                }
            }
        }
        self.in_flight.len() > before
    }

    fn send(&mut self, step: Step) {
        let db = match &step {
            Step::Scan { lane, .. } => self.lanes[*lane].db,
            Step::Draw { db, .. } => *db,
            Step::Probe { page, .. } => page.db,
        };
        let selects = self.node.queue_select(db).then_some(db);
        let connection = &mut self.node.connection;
        match &step {
            Step::Scan { lane, count, typed } => {
                let count = count.to_string();
                let mut arguments = vec![&self.lanes[*lane].cursor[..], b"COUNT", count.as_bytes()];
                if let Wanted::Matching(glob) = &self.plan.wanted {
                    arguments.extend([b"MATCH", &glob[..]]);
                }
                connection.send(Command::Scan, &arguments);
                if let Some(value_type) = typed {
                    arguments.extend([b"TYPE", value_type.as_str().as_bytes()]);
                    connection.send(Command::Scan, &arguments);
                }
            }
            Step::Draw { count, .. } => (0..*count).for_each(|_| connection.send(Command::RandomKey, &[])),
            Step::Probe { page, questions, .. } => Prober::send(page, questions, connection),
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
            &mut Step::Scan { lane, count, typed } => self.receive_scan(lane, count, typed)?,
            &mut Step::Draw { db, count } => self.receive_draw(db, count)?,
            Step::Probe { page, questions, is_last } => {
                let stale = self.prober.receive(page, questions, &mut self.node.connection)?;
                let (page, is_last) = (std::mem::take(page), *is_last);
                self.in_flight.pop_front();
                let questions = match is_last {
                    true => Vec::new(),
                    false => self.prober.second_round(&page, &stale, self.node.abilities.no_touch, visitor),
                };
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

    fn receive_scan(&mut self, lane: usize, count: usize, typed: Option<ValueType>) -> Result<Page> {
        let db = self.lanes[lane].db;
        let mut page = self.blank_page(db, count);
        let cursor = page.read_names(&mut self.node.connection)?;
        match typed.map(|value_type| page.read_typed(&mut self.node.connection, value_type)) {
            Some(Err(Error::Refused(_))) => self.may_scan_by_type = false,
            Some(other) => other?,
            None => {}
        }
        let is_at_seam = self.lanes[lane].names < SEAM;
        self.lanes[lane].names += page.rows.len();
        self.waiting.extend(self.lanes[lane].advance(cursor).then_some(lane));
        page.retain(|name| self.seen.is_new(db, name, is_at_seam));
        match &mut self.choice {
            Choice::Next(left) => {
                page.rows.truncate(*left);
                *left -= page.rows.len();
            }
            Choice::Thinned(share) => page.retain(|_| fastrand::f64() < *share),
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
        self.scanned.forbidden += page.rows.iter().filter(|row| row.fate == Fate::Forbidden).count() as u64;
        self.scanned.met_moving_slot |= page.rows.iter().any(|row| row.fate == Fate::Moved);
        self.pacer.learn(page.walked, probe::work(&page));
        let count = |wanted| page.rows.iter().filter(|row| row.facts.value_type == wanted).count();
        let common = [ValueType::String, ValueType::Hash, ValueType::Set, ValueType::ZSet, ValueType::List];
        self.usual_type = common.into_iter().find(|&value_type| count(value_type) * 2 > page.rows.len());
        let flow = visitor.visit(page.present().map(|(_, key)| key), page.now_ms);
        self.spare_pages.push(page);
        if flow.is_break() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
