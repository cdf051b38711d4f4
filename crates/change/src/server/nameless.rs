//! Keeps count of the keys that a move may have under neither name, from step 2 until step 3.
//!
//! Waiting for each step's reply would leave the link idle half the time. But a server runs one connection's commands in
//! order. So a step 2 that follows a step 3 on the same connection takes that key's place, and need not wait for the reply.

use std::collections::BTreeMap;

/// So many keys at most are under neither name at once.
pub const MAX_NAMELESS: usize = 250;

/// A shard and a database, whose commands all go by one connection.
pub type Link = (usize, u32);

/// The places for keys under neither name.
pub struct Places {
    /// Those that any link may take. It is negative for a moment if a step 3 fails whose place was passed on.
    free: isize,
    /// Whether a link's commands are known to run in order, which behind a proxy for several shards they are not.
    keeps_order: bool,
    links: BTreeMap<Link, InFlight>,
}

#[derive(Default)]
struct InFlight {
    /// The steps 3 that have no reply yet.
    namings: usize,
    /// How many of those, the last ones, have no step 2 behind them in their place.
    vacancies: usize,
}

impl Places {
    /// All are free.
    pub fn new(keeps_order: bool) -> Self {
        Self { free: MAX_NAMELESS as isize, keeps_order, links: BTreeMap::new() }
    }

    /// Takes a place for a step 2 that is about to be sent on this link, if there is one.
    pub fn take(&mut self, link: Link) -> bool {
        let in_flight = self.links.entry(link).or_default();
        if self.keeps_order && in_flight.vacancies > 0 {
            in_flight.vacancies -= 1;
        } else if self.free > 0 {
            self.free -= 1;
        } else {
            return false;
        }
        true
    }

    /// A key has its old name: step 2 was not made, or has been taken back.
    pub fn release(&mut self) {
        self.free += 1;
    }

    /// A step 3 has been sent on this link.
    pub fn naming_sent(&mut self, link: Link) {
        let in_flight = self.links.entry(link).or_default();
        in_flight.namings += 1;
        in_flight.vacancies += 1;
    }

    /// The oldest step 3 on this link has its reply. A key that is not `named` keeps a place until it is released.
    pub fn naming_answered(&mut self, link: Link, named: bool) {
        let in_flight = self.links.entry(link).or_default();
        in_flight.namings -= 1;
        if in_flight.vacancies > in_flight.namings {
            in_flight.vacancies -= 1;
            self.free += 1;
        }
        self.free -= isize::from(!named);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[derive(Clone, Copy)]
    enum Step {
        Hold,
        Name,
    }

    /// Each link runs its commands in order, and at any speed.
    #[test]
    fn the_limit_holds_however_the_links_interleave_and_is_reached() {
        for seed in 0..20 {
            let (mut random, mut places) = (fastrand::Rng::with_seed(seed), Places::new(true));
            let (mut sent, mut run): ([VecDeque<Step>; 3], [VecDeque<Step>; 3]) = Default::default();
            let (mut nameless, mut most) = (0, 0);
            for _ in 0..2000 {
                let (shard, action) = (random.usize(..3), random.u8(..3));
                for _ in 0..random.usize(..150) {
                    match action {
                        0 => sent[shard].extend(places.take((shard, 0)).then_some(Step::Hold)),
                        1 => {
                            let Some(step) = sent[shard].pop_front() else { break };
                            nameless = if let Step::Hold = step { nameless + 1 } else { nameless - 1 };
                            most = most.max(nameless);
                            run[shard].push_back(step);
                        }
                        _ => match run[shard].pop_front() {
                            Some(Step::Hold) => {
                                let target = random.usize(..3);
                                places.naming_sent((target, 0));
                                sent[target].push_back(Step::Name);
                            }
                            Some(Step::Name) => places.naming_answered((shard, 0), true),
                            None => break,
                        },
                    }
                }
            }
            assert_eq!(most, MAX_NAMELESS);
        }
    }
}
