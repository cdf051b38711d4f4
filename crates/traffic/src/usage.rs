//! Commands, bytes and server time, by connection and family.
//!
//! A server measures time for each command name, and for each call in its slow log. The slow calls go to their own
//! client and family. The rest of a command's time is spread over its other calls, by what `periods` shows them to cost.
//! Where that shows nothing, it goes by their number and the size of their connections' replies. The feed gives a bound:
//! a call can't have taken longer than the gap between its line and the one before.

use foldhash::HashMap;

use crate::clients::Caller;
use crate::commands::Command;
use crate::key_class::Subject;
use crate::periods::{Period, Periods, fitted_costs};

/// Past this many kinds, new ones don't tell connections apart; past twice as many, neither clients nor families.
const FINE_KINDS: usize = 20_000;

/// Building this many bytes of a reply takes about as long as a call with a short reply. By the `commandstats` of Redis
/// 8.8 and Valkey 9.1 it is some 90 for ZRANGE, 280 for HGETALL, and 200 to 1,000 for LRANGE and GET.
const REPLY_BYTES_PER_CALL: f64 = 256.0;
/// A reply of this size takes most of the time of its call.
const LONG_REPLY_BYTES: f64 = 4.0 * REPLY_BYTES_PER_CALL;

/// Calls of one command, from one connection, on one family.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    /// The [`Command::id`].
    pub command: u32,
    pub caller: Caller,
    /// That of its first key.
    pub subject: Subject,
    /// False for calls that only take their share of the time: those that are not selected, and those inside a
    /// script, whose time includes theirs.
    pub is_reported: bool,
}

/// The calls of one kind that the slow log has.
#[derive(Clone, Copy, Default)]
pub struct SlowCalls {
    pub count: u64,
    pub micros: u64,
    pub longest_micros: u64,
}

impl SlowCalls {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.micros = self.micros.saturating_add(other.micros);
        self.longest_micros = self.longest_micros.max(other.longest_micros);
    }
}

/// What is known of the calls of one kind.
#[derive(Default)]
pub struct Calls {
    /// The command's name, as in `commandstats`.
    pub command: Box<str>,
    pub count: u64,
    pub request_bytes: u64,
    pub slow: SlowCalls,
    /// Of the replies that Valkey's log of large replies has.
    pub large_reply_bytes: u64,
    /// `None` until the time has been shared out, or if the server does not tell it.
    pub micros: Option<u64>,
    /// The mean bytes of a reply on its connection, if the server tells.
    mean_reply: Option<f64>,
    least_gap: Option<u64>,
    gaps: u64,
    /// The `count` when the current period began.
    count_before: u64,
}

impl Calls {
    /// How many are not in the slow log.
    fn quick(&self) -> f64 {
        self.count.saturating_sub(self.slow.count) as f64
    }

    /// The most time that those can have taken.
    fn quick_gaps(&self) -> f64 {
        self.gaps.saturating_sub(self.slow.micros) as f64
    }

    /// The same for one of them, on average.
    fn mean_gap(&self) -> f64 {
        self.quick_gaps() / self.quick().max(1.0)
    }

    /// The most that one of them is likely to have taken. Calls with short replies are much alike, so the quickest
    /// speaks for all. Those with long ones are not.
    fn likely_bound(&self) -> f64 {
        match self.mean_reply {
            Some(bytes) if bytes > LONG_REPLY_BYTES => self.mean_gap(),
            _ => self.least_gap.unwrap_or(0) as f64,
        }
    }
}

/// How often a command ran during the watch, and for how long, by the server's `commandstats`.
#[derive(Clone, Copy, Default)]
pub struct CommandTime {
    pub calls: u64,
    pub micros: u64,
}

/// A script that has started. Its line comes before its work, so its gap ends with the next client's command.
struct Script<'t> {
    kind: Kind,
    name: &'t str,
    bytes: u64,
    start_micros: u64,
}

/// The calls of one server, kind by kind.
#[derive(Default)]
pub struct UsageCounter<'t> {
    kinds: HashMap<Kind, Calls>,
    last_micros: Option<u64>,
    script: Option<Script<'t>>,
    periods: Periods<Kind>,
}

impl<'t> UsageCounter<'t> {
    /// Notes the time of a line, and gives the gap before it. Call it first, for every line of the feed.
    #[inline]
    pub fn advance(&mut self, micros: u64, is_in_script: bool) -> u64 {
        if !is_in_script && let Some(script) = self.script.take() {
            self.count(script.kind, script.name, script.bytes, micros.saturating_sub(script.start_micros));
        }
        self.last_micros.replace(micros).map_or(0, |last| micros.saturating_sub(last))
    }

    #[inline]
    pub fn count(&mut self, mut kind: Kind, name: &str, bytes: u64, gap: u64) {
        if self.kinds.len() >= FINE_KINDS && !self.kinds.contains_key(&kind) {
            kind.caller.connection = None;
            if self.kinds.len() >= 2 * FINE_KINDS && !self.kinds.contains_key(&kind) {
                (kind.caller, kind.subject) = (Caller::default(), Subject::None);
            }
        }
        let calls = self.kinds.entry(kind).or_insert_with(|| Calls { command: name.into(), ..Calls::default() });
        calls.count += 1;
        calls.request_bytes += bytes;
        calls.least_gap = Some(calls.least_gap.unwrap_or(gap).min(gap));
        calls.gaps = calls.gaps.saturating_add(gap);
    }

    /// Ends a period. Call it for each of the watch's beats.
    pub fn close_period(&mut self) {
        let recent = |calls: &mut Calls| calls.count - std::mem::replace(&mut calls.count_before, calls.count);
        let counts = self.kinds.iter_mut().map(|(&kind, calls)| (kind, recent(calls)));
        self.periods.close(counts.filter(|&(_, count)| count > 0));
    }

    /// Counts a script once it has ended.
    pub fn start_script(&mut self, kind: Kind, command: &'t Command, bytes: u64) {
        self.script = Some(Script { kind, name: &command.name, bytes, start_micros: self.last_micros.unwrap_or(0) });
    }

    /// A script that was given no selected key is counted under the first that it uses.
    pub fn script_uses(&mut self, subject: Subject) {
        if let Some(script) = self.script.as_mut().filter(|it| it.kind.subject == Subject::None || !it.kind.is_reported)
        {
            (script.kind.subject, script.kind.is_reported) = (subject, true);
        }
    }

    pub fn finish(mut self) -> Usage {
        self.advance(self.last_micros.unwrap_or(0), false);
        let mut slowest: HashMap<_, (u64, Kind)> = HashMap::default();
        for (&kind, calls) in &self.kinds {
            let known = slowest.entry((kind.command, kind.caller.connection)).or_insert((calls.gaps, kind));
            *known = (*known).max((calls.gaps, kind));
        }
        Usage { kinds: self.kinds, slowest, periods: self.periods }
    }
}

/// The calls that a watch saw, ready to be given their time.
#[derive(Default)]
pub struct Usage {
    pub kinds: HashMap<Kind, Calls>,
    /// For each command and connection, the kind with the longest gaps.
    slowest: HashMap<(u32, Option<u32>), (u64, Kind)>,
    /// The calls of each kind, period by period.
    periods: Periods<Kind>,
}

impl Usage {
    /// The calls that an entry of a log is one of. A log cuts long names short and has no database, so the match may be
    /// loose. `None` if the feed had no such call.
    pub fn find(&mut self, kind: Kind) -> Option<&mut Calls> {
        let exact = [kind, Kind { is_reported: false, ..kind }].into_iter().find(|kind| self.kinds.contains_key(kind));
        let kind = exact.or_else(|| Some(self.slowest.get(&(kind.command, kind.caller.connection))?.1))?;
        self.kinds.get_mut(&kind).filter(|calls| calls.least_gap.is_some())
    }

    /// Adds a call that a log has and the feed does not show, such as DEBUG SLEEP or SAVE.
    pub fn add_hidden(&mut self, kind: Kind, name: &str) -> &mut Calls {
        let calls = self.kinds.entry(kind).or_insert_with(|| Calls { command: name.into(), ..Calls::default() });
        calls.count = calls.count.max(calls.slow.count + 1);
        calls
    }

    /// Notes how large each connection's replies are. `sent_to` gives the bytes of them all.
    pub fn weigh_replies(&mut self, sent_to: impl Fn(u32) -> Option<u64>) {
        let mut counts: HashMap<Option<u32>, u64> = HashMap::default();
        self.kinds.iter().for_each(|(kind, calls)| *counts.entry(kind.caller.connection).or_default() += calls.count);
        for (kind, calls) in &mut self.kinds {
            let connection = kind.caller.connection;
            calls.mean_reply =
                connection.and_then(&sent_to).map(|sent| sent as f64 / counts[&connection].max(1) as f64);
        }
    }

    /// Gives every kind its time. `period_times` has the microseconds of each command, period by period.
    pub fn share_out(&mut self, time_of: impl Fn(&str) -> CommandTime, period_times: &Periods<String>) {
        let times: HashMap<_, _> =
            period_times.rows.iter().map(|(period, name, micros)| ((*period, &**name), *micros as f64)).collect();
        let (mut by_command, mut places) = (HashMap::<u32, (Vec<&mut Calls>, Vec<_>)>::default(), HashMap::default());
        for (kind, calls) in &mut self.kinds {
            let (kinds, _) = by_command.entry(kind.command).or_default();
            places.insert(*kind, kinds.len());
            kinds.push(calls);
        }
        for (period, kind, count) in &self.periods.rows {
            by_command.entry(kind.command).or_default().1.push((*period, (places[kind], *count as f64)));
        }
        for (kinds, rows) in by_command.values_mut() {
            let name = &*kinds[0].command;
            let periods = Vec::from_iter(rows.chunk_by(|a, b| a.0 == b.0).filter_map(|rows| {
                Some(Period { micros: *times.get(&(rows[0].0, name))?, calls: rows.iter().map(|row| row.1).collect() })
            }));
            // The time of EXEC is that of the commands in it, which are counted themselves.
            let time = if name == "exec" { CommandTime::default() } else { time_of(name) };
            share_out(time, kinds, &periods);
        }
    }
}

/// Shares the time of one command among its kinds.
fn share_out(time: CommandTime, kinds: &mut [&mut Calls], periods: &[Period]) {
    let mut slow = SlowCalls::default();
    kinds.iter().for_each(|calls| slow.add(calls.slow));
    let quick_calls: f64 = kinds.iter().map(|calls| calls.quick()).sum();
    // Calls that the feed did not show, such as the watch's own, keep their share.
    let seen_share = (quick_calls / time.calls.saturating_sub(slow.count).max(1) as f64).min(1.0);
    let micros = time.micros.saturating_sub(slow.micros) as f64 * seen_share;
    // A call whose replies are unknown counts as an average one.
    let known = kinds.iter().filter_map(|calls| Some((calls.mean_reply? * calls.quick(), calls.quick())));
    let (bytes, replies) = known.fold((0.0, 0.0_f64), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    let reply = |calls: &Calls| calls.mean_reply.unwrap_or(bytes / replies.max(1.0));
    let by_replies = Vec::from_iter(kinds.iter().map(|calls| 1.0 + reply(calls) / REPLY_BYTES_PER_CALL));
    let mut costs = spread(micros, kinds, &by_replies, Calls::likely_bound);
    if let Some(fitted) = fitted_costs(periods, &costs) {
        costs = spread(micros, kinds, &fitted, Calls::mean_gap);
    }
    for (calls, cost) in kinds.iter_mut().zip(costs) {
        calls.micros = Some(calls.slow.micros.saturating_add((cost * calls.quick()).round() as u64));
    }
}

/// The microseconds of one quick call of each kind: in proportion to its weight, and within its bound if there is room.
fn spread(mut left: f64, kinds: &[&mut Calls], weights: &[f64], bound: impl Fn(&Calls) -> f64) -> Vec<f64> {
    let mut weight_left: f64 = kinds.iter().zip(weights).map(|(calls, weight)| weight * calls.quick()).sum();
    let mut order = Vec::from_iter((0..kinds.len()).filter(|&index| kinds[index].quick() > 0.0));
    order.sort_by(|&a, &b| (bound(kinds[a]) / weights[a]).total_cmp(&(bound(kinds[b]) / weights[b])));
    let mut costs = vec![0.0; kinds.len()];
    for &index in &order {
        let (calls, weight) = (&kinds[index], weights[index]);
        costs[index] = (left * weight / weight_left.max(weight)).min(bound(calls));
        left -= costs[index] * calls.quick();
        weight_left -= weight * calls.quick();
    }
    // What the bounds have no room for was spent by calls slower than the quickest of their kind.
    let room = |index: usize| kinds[index].quick_gaps() + 1.0;
    let all_room: f64 = order.iter().map(|&index| room(index)).sum();
    order.iter().for_each(|&index| costs[index] += left * room(index) / all_room / kinds[index].quick());
    costs
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time of each kind, given its calls and the gap before each.
    fn shares(micros: u64, kinds: &[(u64, u64)]) -> Vec<u64> {
        let calls = |&(count, gap)| Calls { count, least_gap: Some(gap), gaps: count * gap, ..Calls::default() };
        let mut all: Vec<_> = kinds.iter().map(calls).collect();
        share_out(
            CommandTime { calls: kinds.iter().map(|kind| kind.0).sum(), micros },
            &mut Vec::from_iter(&mut all),
            &[],
        );
        all.iter().map(|calls| calls.micros.unwrap()).collect()
    }

    #[test]
    fn time_is_spread_evenly_unless_the_gaps_rule_that_out() {
        assert_eq!(shares(2020, &[(1000, 5), (10, 9000)]), [2000, 20]);
        assert_eq!(shares(55_000, &[(1000, 5), (10, 9000)]), [5000, 50_000]);
    }

    #[test]
    fn large_replies_take_more_of_the_time() {
        // The export's quickest call is far quicker than its mean.
        let gaps = || Calls { least_gap: Some(100), gaps: 90_000, ..Calls::default() };
        let calls = |count, bytes| Calls { count, mean_reply: Some(bytes), ..gaps() };
        let (mut web, mut export) = (calls(400, 0.0), calls(40, 199.0 * REPLY_BYTES_PER_CALL));
        share_out(CommandTime { calls: 440, micros: 16_800 }, &mut [&mut web, &mut export], &[]);
        assert_eq!([web.micros, export.micros], [Some(800), Some(16_000)]);
    }

    #[test]
    fn no_time_is_lost_or_made_up() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let kinds: Vec<_> = (0..random.usize(1..9)).map(|_| (random.u64(1..999), random.u64(..999))).collect();
            let micros = random.u64(..3_000_000);
            assert!(shares(micros, &kinds).iter().sum::<u64>().abs_diff(micros) <= kinds.len() as u64);
        }
    }
}
