//! Tells what a call of each kind costs, from how a command's time rises and falls with the calls.
//!
//! The watch's beats cut it into short periods. For each period the feed gives the calls of every kind, and the server
//! the time of every command. If the time is high whenever one client calls, that client's calls are the costly ones.

/// The most rows that one [`Periods`] holds.
const MAX_ROWS: usize = 1 << 16;
/// A fit is believed if it beats the guess by this many standard errors, which chance does once in some 160 times.
const SIGNIFICANT: f64 = 2.5;
/// How often a fit is improved. Clients that nearly always call together take hundreds of rounds to tell apart.
const ROUNDS: usize = 1000;
/// The least cost that a fit starts from, in microseconds. It works by multiplying, so it could never leave zero.
const LEAST_COST: f64 = 0.1;

/// Amounts of `T` in each period. When there are too many, every second period is forgotten.
pub struct Periods<T> {
    /// The number of each row's period, what it counts, and the amount. In order of period.
    pub rows: Vec<(u32, T, u64)>,
    current: u32,
    /// Only periods whose number is a multiple of two to this power are kept, so any two lists have the sparser one's.
    halvings: u32,
}

impl<T> Default for Periods<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), current: 0, halvings: 0 }
    }
}

impl<T> Periods<T> {
    /// Ends the current period with these amounts. It always consumes them all.
    pub fn close(&mut self, amounts: impl Iterator<Item = (T, u64)>) {
        self.current += 1;
        let (period, is_kept) = (self.current, self.current.trailing_zeros() >= self.halvings);
        self.rows.extend(amounts.filter(|_| is_kept).map(|(of, amount)| (period, of, amount)));
        while self.rows.len() > MAX_ROWS {
            self.halvings += 1;
            self.rows.retain(|(period, ..)| period.trailing_zeros() >= self.halvings);
        }
    }
}

/// One command in one period.
pub struct Period {
    /// The time that the server measured.
    pub micros: f64,
    /// The index of each kind that was called, and its calls.
    pub calls: Vec<(usize, f64)>,
}

impl Period {
    fn predicted(&self, costs: &[f64]) -> f64 {
        self.calls.iter().map(|&(kind, calls)| costs[kind] * calls).sum()
    }

    /// How far off the prediction is, as the logarithm of a ratio. So a moment in which the server stalled counts little.
    fn error(&self, costs: &[f64]) -> f64 {
        ((self.predicted(costs) + 1.0) / (self.micros + 1.0)).ln().abs()
    }
}

/// The microseconds of one call of each kind, if the periods show that they differ from the `guess`.
///
/// Noise alone would give some kind the blame. So costs are first fitted to half of the periods, and believed only if
/// they predict the other half better than the guess does.
pub fn fitted_costs(periods: &[Period], guess: &[f64]) -> Option<Vec<f64>> {
    if guess.len() < 2 {
        return None;
    }
    // These halves have no rhythm that a client's could match.
    let half = |parity| periods.iter().zip(0_u32..).filter(move |(_, at)| at.count_ones() % 2 == parity).map(|it| it.0);
    let guess = Vec::from_iter(guess.iter().map(|cost| cost.max(LEAST_COST)));
    // The fit must win by how it shares the time out, and not by knowing that half's total.
    let scale = half(0).map(|it| it.micros).sum::<f64>() / half(0).map(|it| it.predicted(&guess)).sum::<f64>();
    let (scaled, fitted) = (Vec::from_iter(guess.iter().map(|cost| cost * scale)), fit(half(0), &guess));
    let gains = Vec::from_iter(half(1).map(|period| period.error(&scaled) - period.error(&fitted)));
    let standard_error = gains.iter().map(|gain| gain * gain).sum::<f64>().sqrt();
    (gains.iter().sum::<f64>() > SIGNIFICANT * standard_error).then(|| fit(periods.iter(), &guess))
}

/// Expectation-maximisation: each round shares out every period's time by the costs so far, and takes each kind's mean.
/// A kind that no period has keeps its guess.
fn fit<'p>(periods: impl Iterator<Item = &'p Period> + Clone, guess: &[f64]) -> Vec<f64> {
    let mut costs = guess.to_vec();
    let mut calls = vec![0.0; costs.len()];
    periods.clone().flat_map(|period| &period.calls).for_each(|&(kind, count)| calls[kind] += count);
    for _ in 0..ROUNDS {
        let mut scaled = vec![0.0; costs.len()];
        for period in periods.clone() {
            let ratio = period.micros / period.predicted(&costs);
            period.calls.iter().for_each(|&(kind, count)| scaled[kind] += count * ratio);
        }
        for kind in (0..costs.len()).filter(|&kind| calls[kind] > 0.0) {
            costs[kind] = (costs[kind] * scaled[kind] / calls[kind]).max(LEAST_COST);
        }
    }
    costs
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Fits 200 periods of two kinds, each given as its calls in a period and its cost. Times vary by a fifth.
    fn fitted(seed: u64, kinds: [(Range<u32>, f64); 2]) -> Option<Vec<f64>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let periods = Vec::from_iter((0..200).map(|_| {
            let calls = Vec::from_iter((0..2).map(|kind| (kind, f64::from(random.u32(kinds[kind].0.clone())))));
            let micros: f64 = calls.iter().map(|&(kind, count)| count * kinds[kind].1).sum();
            Period { micros: micros * (0.8 + 0.4 * random.f64()), calls }
        }));
        let all_calls: f64 = periods.iter().flat_map(|period| &period.calls).map(|calls| calls.1).sum();
        fitted_costs(&periods, &[periods.iter().map(|period| period.micros).sum::<f64>() / all_calls; 2])
    }

    #[test]
    fn a_costly_kind_is_found_and_noise_blames_nobody() {
        for seed in 0..20 {
            for export_calls in [0..2, 1..5] {
                let costs = fitted(seed, [(20..26, 2.0), (export_calls, 900.0)]).unwrap();
                assert!(costs[0] < 10.0 && (800.0..1000.0).contains(&costs[1]), "{costs:?}");
            }
            assert_eq!(fitted(seed, [(24..26, 2.0), (24..26, 2.0)]), None);
        }
    }

    #[test]
    fn stalls_of_the_server_do_not_hide_a_costly_kind() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let periods = Vec::from_iter((0..90).map(|round| {
                let exports = f64::from(round % 3 == 0);
                // A long call is the likelier to be interrupted.
                let stall = if random.f64() < 0.02 + 0.4 * exports { 20_000.0 * random.f64() } else { 0.0 };
                Period { micros: 50.0 + 3000.0 * exports + stall, calls: vec![(0, 10.0), (1, exports)] }
            }));
            let costs = fitted_costs(&periods, &[100.0; 2]).unwrap();
            assert!(costs[1] > 30.0 * costs[0], "{costs:?}");
        }
    }

    #[test]
    fn a_long_watch_keeps_whole_periods_from_all_of_it() {
        let mut periods = Periods::default();
        (0..1000).for_each(|_| periods.close((0..500).map(|kind| (kind, 1))));
        let kept = Vec::from_iter(periods.rows.chunk_by(|a, b| a.0 == b.0).map(|rows| (rows[0].0, rows.len())));
        assert_eq!(kept, Vec::from_iter((1..=125).map(|nth| (nth * 8, 500))));
    }
}
