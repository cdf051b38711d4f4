//! Works out families for the keys that the schema lacks, in one pass and in bounded memory.
//!
//! Keys wait in a buffer. When it fills, they are [`lex`]ed into shapes, and each shape with enough keys gets a tally
//! and a place in a matcher, so that its later keys are counted at once and not kept. Only merges that are beyond
//! doubt happen on the way. The judgement calls in [`merge`] wait for the end, when all the evidence is there.

mod families;
mod finder;
mod kinds;
mod lex;
mod merge;
mod naming;
mod prefixes;
mod presets;
mod schema_text;
mod shape;
mod spans;
mod spellings;
#[cfg(test)]
mod tests;
mod values;
mod vocabulary;

use foldhash::HashMap;
use keyward_schema::{Classifier, Schema, Verdict};

use crate::judge::Judge;
use crate::tally::Tally;
use crate::{Batch, Key, Masker, Scope, ValueType};
pub use finder::ShapeFinder;
use lex::Lexer;
use prefixes::Prefixes;
pub use schema_text::ROLE_WORDS;
use shape::Shape;

const FIRST_BUFFER_KEYS: usize = 8192;
const MAX_BUFFER_KEYS: usize = 32_768;
const MAX_BUFFER_BYTES: usize = 4 << 20;
/// A shape with this many keys is worth a tally. Rarer keys wait, since rare families are real too.
const TALLY_WORTH: u64 = 8;
const MAX_TALLIED_SHAPES: usize = 3000;

pub struct Inferred {
    pub schema: Schema,
    /// One for each family of the schema.
    pub tallies: Vec<Tally>,
    pub text: String,
}

struct Counted {
    shape: Shape,
    tally: Tally,
}

pub struct Grouper<'s> {
    /// So that what the schema calls sensitive doesn't become part of a pattern or a family's name.
    masker: Masker<'s>,
    /// Decided from the first keys, unless the schema gives it.
    separator: Option<u8>,
    prefixes: Prefixes,
    counted: Vec<Counted>,
    finder: ShapeFinder,
    waiting: Batch,
    /// When each waiting key was seen.
    waiting_since: Vec<i64>,
    buffer_keys: usize,
}

impl<'s> Grouper<'s> {
    pub fn new(scope: Scope<'s>) -> Self {
        let prefixes = Prefixes::of(scope.schema);
        Self {
            separator: scope.is_declared.then_some(scope.schema.naming.separator),
            masker: Masker::new(scope.schema, false),
            finder: ShapeFinder::new(prefixes.clone()),
            prefixes,
            counted: Vec::new(),
            waiting: Batch::default(),
            waiting_since: Vec::new(),
            buffer_keys: FIRST_BUFFER_KEYS,
        }
    }

    pub fn tallies(&mut self) -> impl Iterator<Item = &mut Tally> {
        self.counted.iter_mut().map(|counted| &mut counted.tally)
    }

    /// Finds the shapes that have a tally, now and later.
    pub fn finder(&self) -> ShapeFinder {
        self.finder.clone()
    }

    pub fn tally(&mut self, shape: usize) -> &mut Tally {
        &mut self.counted[shape].tally
    }

    /// Keeps a key that has no shape with a tally.
    pub fn keep(&mut self, key: &Key<'_>, now_ms: i64) {
        self.waiting.push(key);
        self.waiting_since.push(now_ms);
    }

    /// This may change the shapes and their numbers.
    pub fn make_room(&mut self, judge: &Judge<'_>) {
        if self.waiting.len() >= self.buffer_keys || self.waiting.name_bytes() >= MAX_BUFFER_BYTES {
            self.settle(judge);
        }
    }

    fn separator(&mut self) -> u8 {
        *self.separator.get_or_insert_with(|| lex::likely_separator(self.waiting.keys().map(|key| key.name).collect()))
    }

    /// The shapes of the counted keys and of those waiting keys that `wanted` accepts.
    fn shapes(&mut self, wanted: impl Fn(usize) -> bool) -> Vec<Shape> {
        let lexer = Lexer::new(self.separator());
        let counted = self.counted.iter().enumerate().map(|(index, Counted { shape, tally })| Shape {
            keys: tally.keys(),
            expiring: tally.keys() - tally.no_ttl,
            counted: vec![index],
            ..shape.clone()
        });
        let waiting = self.waiting.keys().enumerate().filter(|(index, _)| wanted(*index));
        let waiting = waiting.map(|(index, key)| {
            let name = self.prefixes.strip(key.name);
            Shape::of_key(&key, index, lexer.fields(name, self.masker.near_misses(name)))
        });
        shape::combine_equal(counted.chain(waiting))
    }

    /// Makes room in the buffer by giving tallies to the common shapes.
    #[cold]
    fn settle(&mut self, judge: &Judge<'_>) {
        let separator = self.separator();
        let mut shapes = merge::beyond_doubt(self.shapes(|_| true), separator);
        let (waiting, since) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.waiting_since));
        let keys: Vec<Key<'_>> = waiting.keys().collect();
        let is_common = |shape: &Shape| shape.keys >= TALLY_WORTH || !shape.counted.is_empty();
        let is_too_varied = |shapes: &[Shape]| {
            let rare = || shapes.iter().filter(|shape| !is_common(shape)).flat_map(|shape| &shape.waiting);
            shapes.iter().filter(|shape| is_common(shape)).count() > MAX_TALLIED_SHAPES
                || rare().count() > MAX_BUFFER_KEYS / 2
                || rare().map(|&index| keys[index].name.len()).sum::<usize>() > MAX_BUFFER_BYTES / 2
        };
        shapes = merge::by_force(shapes, is_too_varied);
        let must_count_all = is_too_varied(&shapes);

        let mut old_tallies: Vec<Tally> = self.counted.drain(..).map(|counted| counted.tally).collect();
        let mut still_waiting = Vec::new();
        for mut shape in shapes {
            if !is_common(&shape) && !must_count_all {
                still_waiting.extend(shape.waiting);
                continue;
            }
            let mut tally = Tally::default();
            shape.counted.drain(..).for_each(|index| tally.merge(std::mem::take(&mut old_tallies[index])));
            for index in shape.waiting.drain(..) {
                tally.add(&keys[index], since[index], judge.undeclared(&keys[index], since[index], true));
            }
            self.counted.push(Counted { shape, tally });
        }
        still_waiting.sort_unstable();
        still_waiting.into_iter().for_each(|index| self.keep(&keys[index], since[index]));
        self.buffer_keys = (self.waiting.len() * 4).clamp(FIRST_BUFFER_KEYS, MAX_BUFFER_KEYS);
        self.finder.publish(self.counted.iter_mut().map(|counted| &mut counted.shape), separator);
    }

    pub fn finish(mut self, scope: Scope<'_>, judge: &Judge<'_>, use_presets: bool) -> Inferred {
        let separator = self.separator();
        let declared = scope.is_declared.then_some(scope.schema);
        let presets = presets::recognise(&if use_presets { self.samples() } else { Vec::new() }, scope.schema);

        // What a preset claims takes no part in inference.
        let mut claim = presets.claimer();
        let mut claim = |name: &[u8], value_type| claim(self.prefixes.strip(name), value_type);
        let mut homes: Vec<Option<String>> = self.waiting.keys().map(|key| claim(key.name, key.value_type)).collect();
        let mut claimed_tallies = Vec::new();
        for counted in std::mem::take(&mut self.counted) {
            let mut claims: Vec<_> =
                counted.tally.all.examples.names().map(|name| claim(name, counted.shape.value_type)).collect();
            claims.push(claim(&counted.shape.longest_name, counted.shape.value_type));
            claims.dedup();
            match claims.pop().flatten().filter(|_| claims.is_empty()) {
                Some(family) => claimed_tallies.push((family, counted.tally)),
                None => self.counted.push(counted),
            }
        }

        let shapes = merge::by_judgement(self.shapes(|index| homes[index].is_none()), separator);
        let families = families::from_shapes(shapes, separator, declared);
        for family in &families {
            family.waiting.iter().for_each(|&index| homes[index] = Some(family.name.clone()));
            let tallies = family.counted.iter().map(|&index| std::mem::take(&mut self.counted[index].tally));
            claimed_tallies.extend(tallies.map(|tally| (family.name.clone(), tally)));
        }

        let draft = schema_text::Draft { families: &families, presets: &presets, separator, declared };
        let mut schema = draft.load();
        schema.envs = scope.schema.envs.clone();
        let places: HashMap<&str, usize> = schema.families.iter().map(|family| &*family.name).zip(0..).collect();
        let mut tallies = vec![Tally::default(); schema.families.len()];
        claimed_tallies.into_iter().for_each(|(family, tally)| tallies[places[&*family]].merge(tally));
        // The finished patterns have the last word, so that an audit with this schema counts the same.
        let mut classifier = Classifier::new(&schema, None);
        for ((key, now_ms), home) in self.waiting.keys().zip(self.waiting_since).zip(homes) {
            let family = match classifier.classify(key.name) {
                Verdict::Claimed { route, .. } => Some(schema.routes[route as usize].family),
                _ => None,
            };
            let family = family.filter(|&family| schema.families[family].claims_type(key.value_type.as_str()));
            let family = family.unwrap_or_else(|| places[home.as_deref().expect("every key has a shape or a preset")]);
            tallies[family].add(&key, now_ms, judge.undeclared(&key, now_ms, true));
        }
        Inferred { text: draft.text(&schema, &tallies), schema, tallies }
    }

    /// Names that stand for all the keys.
    fn samples(&self) -> Vec<(&[u8], ValueType)> {
        let counted = (self.counted.iter())
            .flat_map(|counted| counted.tally.all.examples.names().map(|name| (name, counted.shape.value_type)));
        let all = counted.chain(self.waiting.keys().map(|key| (key.name, key.value_type)));
        all.map(|(name, value_type)| (self.prefixes.strip(name), value_type)).collect()
    }
}
