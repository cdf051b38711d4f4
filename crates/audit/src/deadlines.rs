//! When a family's keys expire, finely enough to find bursts.

use foldhash::HashMap;

const BIN_MS: i64 = 2000;
const PAGE_BINS: usize = 64;
/// Until this many keys fall in one page, a plain list of them is smaller.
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
    pages: HashMap<u32, Box<[u32; PAGE_BINS]>>,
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

fn place(bin: u32) -> (u32, usize) {
    (bin / PAGE_BINS as u32, bin as usize % PAGE_BINS)
}

impl Deadlines {
    #[inline]
    pub fn add(&mut self, expire_at_ms: i64) {
        // Beyond the year 2242 nobody minds a storm.
        if let Ok(bin) = u32::try_from(expire_at_ms / BIN_MS) {
            self.add_to_bin(bin);
        }
    }

    #[inline]
    fn add_to_bin(&mut self, bin: u32) {
        self.pending.push(bin);
        if self.pending.len() == PENDING {
            self.flush();
        }
    }

    /// Pages are mostly out of the cache, and in a loop this tight the processor waits for many at once.
    #[inline(never)]
    fn flush(&mut self) {
        for bin in self.pending.drain(..) {
            let (page, offset) = place(bin);
            match self.pages.get_mut(&page) {
                Some(page) => page[offset] = page[offset].saturating_add(1),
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
                let page = self.pages.entry(page).or_insert_with(|| Box::new([0; PAGE_BINS]));
                same_page.iter().for_each(|&bin| page[place(bin).1] += 1);
            } else {
                self.scattered.extend(same_page);
            }
        }
        self.sweep_at = self.scattered.len() * 3;
    }

    pub fn merge(&mut self, other: Self) {
        for (number, theirs) in other.pages {
            let ours = self.pages.entry(number).or_insert_with(|| Box::new([0; PAGE_BINS]));
            ours.iter_mut().zip(*theirs).for_each(|(ours, theirs)| *ours = ours.saturating_add(theirs));
        }
        other.scattered.into_iter().chain(other.pending).for_each(|bin| self.add_to_bin(bin));
    }

    pub fn bytes(&self) -> usize {
        self.pages.len() * (PAGE_BINS * 4 + 32) + self.scattered.capacity() * 4
    }

    /// Forgets the stretches in which no bin has reached `floor`. A burst loses at most that many keys a bin.
    pub fn forget_quiet(&mut self, floor: u32) {
        self.sweep();
        self.scattered = Vec::new();
        self.pages.retain(|_, page| page.iter().any(|&count| count >= floor));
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
        let paged =
            || self.pages.iter().flat_map(|(&page, counts)| (page * PAGE_BINS as u32..).zip(counts.map(u64::from)));
        let highest = paged().map(|(_, keys)| keys).max().unwrap_or(0);
        if highest + scattered.clone().map(|(_, keys)| keys).max().unwrap_or(0) < level {
            return Vec::new();
        }
        let mut bins: Vec<_> = paged().filter(|&(_, keys)| keys > 0).chain(scattered).collect();
        bins.sort_unstable();
        bins.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|&(_, keys)| keys).sum())).collect()
    }
}
