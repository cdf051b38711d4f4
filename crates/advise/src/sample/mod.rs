//! Draws keys at random, and measures their values.
//!
//! A key's chance is in proportion to its memory, among the keys before it that look alike. So small families are
//! sampled as well as large ones before anything is known of families, and a key that is large for its family is
//! always drawn. Each drawn key stands for one over its chance, which makes every sum unbiased.

mod format;
mod id_ranges;
mod list;
mod lzf;
mod meter;
mod stream;

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::fast::FixedState;
use keyward_core::{Key, ValueType};
use keyward_rdb::{Piece, Sampler};
use keyward_source::Samplers;

pub use format::ValueFormat;
pub use id_ranges::{IDS_PER_RANGE, IdRanges};
pub use meter::{MAX_ELEMENTS, MAX_STRING_BYTES, Measured, Meter, Shape, ZSTD_LEVEL};
pub use stream::{GroupSize, StreamSize};

/// Of n keys that look alike, about this times 1 + ln(n / this) are drawn.
const DRAWS: f64 = 256.0;
/// Large values take long to measure, so fewer are drawn: about this many bytes in place of [`DRAWS`].
const DRAWN_BYTES: f64 = (2 << 20) as f64;
const MIN_DRAWS: f64 = 32.0;
/// Keys are sorted into this many groups by type and by how their names start.
const STRATA: usize = 512;
/// The most memory that the samples of all dumps take together. Past it, about half of them are dropped.
const MAX_SAMPLE_BYTES: usize = 24 << 20;
/// The chance of a key that is too large to be offered first. It outlasts any halving that real dumps cause.
const CERTAIN: f64 = 1e6;

/// One drawn key.
pub struct Sample {
    /// Its name.
    pub name: Box<[u8]>,
    /// All else that an audit knows of it. The name in here is empty.
    pub key: Key<'static>,
    /// When it was seen, in Unix milliseconds.
    pub now_ms: Option<i64>,
    /// `None` if its value was not read.
    pub value: Option<Measured>,
    /// How many keys it stands for.
    pub weight: f64,
    /// Its chance, which may be over 1, and the random number that fell below that.
    chance: f64,
    draw: f64,
}

impl Sample {
    /// What `MEMORY USAGE` says of it.
    pub fn memory(&self) -> u64 {
        self.key.memory.unwrap_or(0)
    }

    /// How its value is laid out, if that is known.
    pub fn shape(&self) -> Option<&Shape> {
        self.value.as_ref()?.shape.as_ref()
    }

    /// Whether it may be a bitmap or a HyperLogLog, which has to stay a string as it is.
    pub fn may_be_edited_in_place(&self) -> bool {
        self.value.as_ref().and_then(|value| value.format).is_some_and(ValueFormat::may_be_edited_in_place)
    }

    fn held_bytes(&self) -> usize {
        let groups = if let Some(Shape::Stream(stream)) = self.shape() { stream.groups.len() } else { 0 };
        size_of::<Self>() + self.name.len() + groups * 2 * size_of::<GroupSize>()
    }
}

/// What the samplers of all dumps or shards found.
#[derive(Default)]
pub struct Drawn {
    /// In no order.
    pub samples: Vec<Sample>,
    /// How densely small strings use their ids.
    pub id_ranges: IdRanges,
}

/// Samplers that add to `drawn` as they are dropped. They pass over all databases but `only_db`, if that is given.
pub fn samplers(drawn: Arc<Mutex<Drawn>>, only_db: Option<u32>) -> Samplers {
    Arc::new(move |peers| Box::new(KeySampler::new(drawn.clone(), only_db, peers)))
}

struct KeySampler {
    drawn: Arc<Mutex<Drawn>>,
    only_db: Option<u32>,
    now_ms: Option<i64>,
    random: fastrand::Rng,
    /// The memory of the keys so far in each stratum.
    seen: Box<[f64; STRATA]>,
    /// Multiplies every chance. It is less than 1 when there are several dumps, and halves when memory runs out.
    rate: f64,
    /// The chance and the draw of the key that was last wanted, until its value has ended.
    chosen: Option<(f64, f64)>,
    meter: Meter,
    own: Drawn,
    held_bytes: usize,
    max_bytes: usize,
}

impl KeySampler {
    fn new(drawn: Arc<Mutex<Drawn>>, only_db: Option<u32>, peers: usize) -> Self {
        Self {
            drawn,
            only_db,
            now_ms: None,
            // The same dump always gives the same advice.
            random: fastrand::Rng::with_seed(1),
            seen: Box::new([0.0; STRATA]),
            rate: (1.0 / peers as f64).max(1.0 / MIN_DRAWS),
            chosen: None,
            meter: Meter::default(),
            own: Drawn::default(),
            held_bytes: 0,
            max_bytes: MAX_SAMPLE_BYTES / peers.max(1),
        }
    }

    fn counts(&self, key: &Key<'_>) -> bool {
        self.only_db.is_none_or(|db| db == key.db) && !key.has_expired(self.now_ms.unwrap_or(i64::MIN))
    }

    /// Leaves the sample as if every chance had been half as large from the start.
    fn halve(&mut self) {
        self.rate /= 2.0;
        self.own.samples.iter_mut().for_each(|sample| sample.chance /= 2.0);
        self.own.samples.retain(|sample| sample.draw < sample.chance);
        self.held_bytes = self.own.samples.iter().map(Sample::held_bytes).sum();
    }
}

impl Sampler for KeySampler {
    fn set_now(&mut self, now_ms: i64) {
        self.now_ms = Some(now_ms);
    }

    fn wants(&mut self, key: &Key<'_>) -> bool {
        let Some(memory) = key.memory.filter(|_| self.counts(key)) else { return false };
        self.own.id_ranges.add(key);
        let (memory, seen) = (memory as i64 as f64, &mut self.seen[stratum(key)]);
        *seen += memory;
        let mut share = (DRAWS * memory).min(DRAWN_BYTES).max(MIN_DRAWS * memory) * self.rate;
        if key.value_type == ValueType::Stream {
            // One stream says little of the next.
            share = DRAWS * memory * self.rate;
        }
        let draw = self.random.f64();
        let is_wanted = draw * *seen < share;
        if is_wanted {
            self.chosen = Some((share / *seen, draw));
        }
        is_wanted
    }

    fn piece(&mut self, piece: Piece<'_>) -> ControlFlow<()> {
        self.meter.add(piece)
    }

    fn end(&mut self, key: &Key<'_>) {
        let (chance, draw) = self.chosen.take().unwrap_or_else(|| (CERTAIN, self.random.f64()));
        let value = self.meter.finish(key);
        if key.memory.is_none() || !self.counts(key) {
            return;
        }
        let (name, key) = (key.name.into(), Key { name: &[], ..*key });
        let sample = Sample { name, key, now_ms: self.now_ms, value, weight: 1.0, chance, draw };
        self.held_bytes += sample.held_bytes();
        self.own.samples.push(sample);
        while self.held_bytes > self.max_bytes {
            self.halve();
        }
    }
}

impl Drop for KeySampler {
    fn drop(&mut self) {
        let mut drawn = self.drawn.lock().unwrap_or_else(PoisonError::into_inner);
        let weighted =
            self.own.samples.drain(..).map(|sample| Sample { weight: 1.0 / sample.chance.min(1.0), ..sample });
        drawn.samples.extend(weighted);
        drawn.id_ranges.merge(std::mem::take(&mut self.own.id_ranges));
    }
}

/// A cheap stand-in for the key's family: its type, and the words of its name before the first that holds a digit.
#[inline]
fn stratum(key: &Key<'_>) -> usize {
    let head = &key.name[..key.name.len().min(48)];
    let head = &head[..head.iter().position(u8::is_ascii_digit).unwrap_or(head.len())];
    let words = &head[..head.iter().rposition(|byte| !byte.is_ascii_alphabetic()).unwrap_or(0)];
    FixedState::default().hash_one((std::mem::discriminant(&key.value_type), words)) as usize % STRATA
}

#[cfg(test)]
mod tests {
    use keyward_core::Encoding;

    use super::*;

    /// Offers keys of these names and sizes, and gives the sample.
    fn drawn(keys: impl Iterator<Item = (String, u64)>, max_bytes: usize) -> Vec<Sample> {
        let drawn = Arc::new(Mutex::default());
        let mut sampler = KeySampler::new(Arc::clone(&drawn), None, 1);
        sampler.max_bytes = max_bytes;
        for (name, memory) in keys {
            let key = Key {
                db: 0,
                name: name.as_bytes(),
                value_type: ValueType::Hash,
                encoding: Encoding::Listpack,
                expire_at_ms: None,
                len: None,
                memory: Some(memory),
                idle_seconds: None,
                frequency: None,
                fields_with_ttl: false,
            };
            if sampler.wants(&key) {
                sampler.end(&key);
            }
            assert!(sampler.held_bytes <= max_bytes);
        }
        drop(sampler);
        std::mem::take(&mut drawn.lock().unwrap().samples)
    }

    #[test]
    fn weighted_sums_come_near_the_truth_however_little_memory_there_is() {
        for (seed, max_bytes) in [(1, MAX_SAMPLE_BYTES), (2, 300_000), (3, 150_000)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let sizes: Vec<u64> = (0..50_000).map(|_| 60 << random.u32(..6)).collect();
            let samples = drawn(sizes.iter().enumerate().map(|(id, &size)| (format!("a:{id}"), size)), max_bytes);
            let estimate: f64 = samples.iter().map(|sample| sample.weight * sample.memory() as f64).sum();
            let ratio = estimate / sizes.iter().sum::<u64>() as f64;
            assert!((0.75..1.25).contains(&ratio) && samples.len() < 3000, "{ratio} from {}", samples.len());
        }
    }

    #[test]
    fn a_rare_family_and_a_giant_key_are_drawn_for_certain() {
        let crowd = (0..50_000).map(|id| (format!("a:{id}"), 100));
        let late = [("rare:1".to_owned(), 100), ("a:0:giant".to_owned(), 1 << 20)];
        let samples = drawn(crowd.chain(late.clone()), MAX_SAMPLE_BYTES);
        for (name, _) in late {
            assert!(samples.iter().any(|sample| *sample.name == *name.as_bytes() && sample.weight == 1.0), "{name}");
        }
    }
}
