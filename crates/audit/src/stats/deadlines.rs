//! When a family's keys expire, finely enough to find bursts.

use std::cell::Cell;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

const BIN_MS: i64 = 2000;
const PAGE_BINS: usize = 256;
/// Until this many keys fall in one page, they are kept in a plain list.
const PAGE_WORTH: usize = 16;
const PENDING: usize = 256;
const FIRST_SWEEP: usize = 512;
/// Ten seconds.
const WINDOW_BINS: u32 = 5;
pub const WINDOW_SECONDS: u64 = 10;
const MIN_BURST: u64 = 1000;
const MIN_RATE_FACTOR: f64 = 5.0;

/// Counts of expiries in two-second bins. Memory follows the time span, not the number of keys.
#[derive(Clone, Default)]
pub struct Deadlines {
    /// The low byte of each count, so that weeks of bins fit in the processor's cache.
    pages: HashMap<u32, Box<Page>>,
    /// By bin, the rest of the counts that are too large for that.
    carries: HashMap<u32, u32>,
    /// The bin of each key that has no page.
    scattered: Vec<u32>,
    sweep_at: usize,
    /// The bin of each key that has only just arrived.
    pending: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Burst {
    pub start_ms: i64,
    pub end_ms: i64,
    pub keys: u64,
    /// In the worst ten seconds.
    pub peak_keys: u64,
    /// How long the bulk of it lasts, leaving out stragglers.
    pub width_ms: u64,
}

type Page = [Cell<u8>; PAGE_BINS];

fn blank_page() -> Box<Page> {
    Box::new([const { Cell::new(0) }; PAGE_BINS])
}

/// Adds keys to a bin, whose low byte is `count`.
#[inline(always)]
fn add_count(count: &Cell<u8>, carries: &mut HashMap<u32, u32>, bin: u32, keys: u8) {
    let (sum, has_wrapped) = count.get().overflowing_add(keys);
    count.set(sum);
    if has_wrapped {
        *carries.entry(bin).or_default() += 1;
    }
}

fn highest(page: &Page) -> u8 {
    page.iter().fold(0, |highest, count| highest.max(count.get()))
}

fn bins_of(page: u32) -> RangeInclusive<u32> {
    page * PAGE_BINS as u32..=page * PAGE_BINS as u32 + (PAGE_BINS as u32 - 1)
}

fn place(bin: u32) -> (u32, usize) {
    (bin / PAGE_BINS as u32, bin as usize % PAGE_BINS)
}

impl Deadlines {
    /// Takes keys by when they expire.
    pub fn add_all(&mut self, expiries_ms: &[i64]) {
        // Beyond the year 2242 nobody minds a storm.
        self.add_bins(expiries_ms.iter().filter_map(|expire_at_ms| u32::try_from(expire_at_ms / BIN_MS).ok()));
    }

    fn add_bins(&mut self, bins: impl Iterator<Item = u32>) {
        let mut pending = std::mem::take(&mut self.pending);
        for bin in bins {
            pending.push(bin);
            if pending.len() == PENDING {
                self.count(&pending);
                pending.clear();
            }
        }
        self.pending = pending;
    }

    /// Pages are mostly out of the cache. With no store among the lookups, the processor waits for many at once.
    #[inline(never)]
    fn count(&mut self, bins: &[u32]) {
        let counts = Vec::from_iter(bins.iter().map(|&bin| Some(&self.pages.get(&place(bin).0)?[place(bin).1])));
        for (&bin, count) in bins.iter().zip(counts) {
            match count {
                Some(count) => add_count(count, &mut self.carries, bin, 1),
                None => self.scattered.push(bin),
            }
        }
        if self.scattered.len() >= self.sweep_at.max(FIRST_SWEEP) {
            self.sweep();
        }
    }

    /// Gives a page to the scattered keys that have gathered.
    #[cold]
    fn sweep(&mut self) {
        let mut bins = std::mem::take(&mut self.scattered);
        bins.sort_unstable();
        for same_page in bins.chunk_by(|a, b| place(*a).0 == place(*b).0) {
            let (page, _) = place(same_page[0]);
            if same_page.len() >= PAGE_WORTH || self.pages.contains_key(&page) {
                let page = self.pages.entry(page).or_insert_with(blank_page);
                same_page.iter().for_each(|&bin| add_count(&page[place(bin).1], &mut self.carries, bin, 1));
            } else {
                self.scattered.extend(same_page);
            }
        }
        self.sweep_at = self.scattered.len() * 3;
    }

    pub fn merge(&mut self, other: Self) {
        for (number, theirs) in other.pages {
            let ours = self.pages.entry(number).or_insert_with(blank_page);
            for (bin, keys) in bins_of(number).zip(*theirs) {
                add_count(&ours[place(bin).1], &mut self.carries, bin, keys.get());
            }
        }
        other.carries.into_iter().for_each(|(bin, carry)| *self.carries.entry(bin).or_default() += carry);
        self.add_bins(other.scattered.into_iter().chain(other.pending));
    }

    pub fn bytes(&self) -> usize {
        self.pages.len() * (PAGE_BINS + 32) + self.carries.len() * 16 + self.scattered.capacity() * 4
    }

    /// Forgets the stretches in which no bin has reached `floor`. A burst loses at most that many keys a bin.
    pub fn forget_quiet(&mut self, floor: u32) {
        self.sweep();
        self.scattered = Vec::new();
        let busy: HashSet<u32> = self.paged_from(floor.into()).map(|(bin, _)| place(bin).0).collect();
        self.pages.retain(|number, _| busy.contains(number));
        self.carries.retain(|&bin, _| busy.contains(&place(bin).0));
    }

    /// The bins of the pages that have at least so many keys, in no particular order.
    fn paged_from(&self, least: u64) -> impl Iterator<Item = (u32, u64)> {
        let small = self.pages.iter().filter(move |(_, page)| u64::from(highest(page)) >= least);
        let small =
            small.flat_map(|(&number, page)| bins_of(number).zip(page.iter().map(|count| u64::from(count.get()))));
        let large = self.carries.iter().map(|(&bin, &carry)| {
            (bin, u64::from(carry) << u8::BITS | u64::from(self.pages[&place(bin).0][place(bin).1].get()))
        });
        small.filter(|(bin, _)| !self.carries.contains_key(bin)).chain(large).filter(move |&(_, keys)| keys >= least)
    }

    /// The bursts, highest first: each has 1,000 keys within ten seconds, at five times the usual rate per second.
    pub fn bursts(&self, usual_rate: f64) -> impl Iterator<Item = Burst> {
        let mut bursts: Vec<Burst> = self.bursts_over(WINDOW_BINS, usual_rate).collect();
        // Over ten seconds, a busy family would drown a spike of one.
        let is_new =
            |spike: &Burst| bursts.iter().all(|burst| spike.end_ms <= burst.start_ms || burst.end_ms <= spike.start_ms);
        let spikes: Vec<Burst> = self.bursts_over(1, usual_rate).filter(is_new).collect();
        bursts.extend(spikes);
        bursts.into_iter()
    }

    fn bursts_over(&self, window_bins: u32, usual_rate: f64) -> impl Iterator<Item = Burst> {
        let usual = usual_rate * f64::from(window_bins) * BIN_MS as f64 / 1000.0;
        let threshold = MIN_BURST.max((usual * MIN_RATE_FACTOR) as u64);
        let bins = self.bins_near(threshold / u64::from(window_bins));
        let sum = |bins: &[(u32, u64)]| bins.iter().map(|&(_, keys)| keys).sum::<u64>();
        let window_end = move |bins: &[(u32, u64)], at: usize| {
            at + bins[at..].iter().take_while(|(bin, _)| bin - bins[at].0 < window_bins).count()
        };
        let windows: Vec<u64> = (0..bins.len()).map(|at| sum(&bins[at..window_end(&bins, at)])).collect();
        let mut peaks: Vec<usize> = (0..bins.len()).filter(|&at| windows[at] >= threshold).collect();
        peaks.sort_by_key(|&at| !windows[at]);
        let mut is_taken = vec![false; bins.len()];
        peaks.into_iter().filter_map(move |peak| {
            if is_taken[peak] {
                return None;
            }
            // The burst lasts while the rate stays a quarter of the way from the usual one to its peak.
            let level = (usual + (windows[peak] as f64 - usual) / 4.0) as u64;
            let follows = |at: usize| bins[at].0 - bins[at - 1].0 <= window_bins;
            let first = (0..=peak).rfind(|&at| at == 0 || !follows(at) || windows[at - 1] < level)?;
            let last =
                (peak..bins.len()).find(|&at| at + 1 == bins.len() || !follows(at + 1) || windows[at + 1] < level)?;
            let span = first..window_end(&bins, last);
            let is_flank = is_taken[span.clone()].contains(&true);
            is_taken[span.clone()].fill(true);
            // Windows reach past the burst at both ends.
            let is_raised = |&(_, keys): &(u32, u64)| keys * u64::from(window_bins) >= level;
            let inside = &bins[span];
            let inside = &inside[inside.iter().position(is_raised)?..=inside.iter().rposition(is_raised)?];
            let (start, end) = (i64::from(inside[0].0), i64::from(inside[inside.len() - 1].0) + 1);
            (!is_flank).then(|| Burst {
                start_ms: start * BIN_MS,
                end_ms: end * BIN_MS,
                keys: sum(inside),
                peak_keys: windows[peak],
                width_ms: ((end - start - 1) * BIN_MS) as u64,
            })
        })
    }

    /// Every bin that has keys, in order; or none if no bin comes near `level`, which is the usual case.
    fn bins_near(&self, level: u64) -> Vec<(u32, u64)> {
        let mut scattered = [&self.scattered[..], &self.pending].concat();
        scattered.sort_unstable();
        let scattered = scattered.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as u64));
        let most_scattered = scattered.clone().map(|(_, keys)| keys).max().unwrap_or(0);
        if most_scattered < level && self.paged_from(level - most_scattered).next().is_none() {
            return Vec::new();
        }
        let mut bins: Vec<_> = self.paged_from(1).chain(scattered).collect();
        bins.sort_unstable();
        bins.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|&(_, keys)| keys).sum())).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn counts_are_exact_through_carries_and_merges() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut halves, mut expected) = ([Deadlines::default(), Deadlines::default()], BTreeMap::new());
        for _ in 0..100_000 {
            let span = [1, 40, 3000, 10_000_000][random.usize(..4)];
            let bin = u32::MAX - random.u32(..span);
            halves[random.usize(..2)].add_all(&[i64::from(bin) * BIN_MS]);
            *expected.entry(bin).or_insert(0) += 1;
        }
        let [mut all, other] = halves;
        all.merge(other);
        assert_eq!(all.bins_near(1), Vec::from_iter(expected.clone()));
        let pending = std::mem::take(&mut all.pending);
        all.count(&pending);
        all.forget_quiet(1000);
        assert_eq!(all.bins_near(1), Vec::from_iter(expected.split_off(&(u32::MAX - 255))));
    }
}
