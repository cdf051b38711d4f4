//! The state of an inference: the keys that wait, and the shapes that have a tally.

use foldhash::{HashMap, HashSet};
use keyward_core::{Key, KeyBuffer, ValueType};
use keyward_names::{Masker, java};
use keyward_schema::{Part, Pattern, Schema, Scope, Verdict};

use crate::finder::Counter;
use crate::kinds::KindMaker;
use crate::lex::{self, Lexer};
use crate::prefixes::Prefixes;
use crate::schema_text::Draft;
use crate::shape::{self, Atom, Shape};
use crate::strays::{self, NameClasses};
use crate::{FamilyFinder, ShapeFinder, Tallied, families, merge, presets};

const FIRST_BUFFER_KEYS: usize = 8192;
const MAX_BUFFER_KEYS: usize = 32_768;
/// Long names take long to work shapes out from, so fewer of them wait.
const FIRST_BUFFER_BYTES: usize = 256 << 10;
const MAX_BUFFER_BYTES: usize = 4 << 20;
/// A shape with this many keys is worth a tally. Rarer keys wait, since rare families are real too.
const TALLY_WORTH: u64 = 8;
const MAX_TALLIED_SHAPES: usize = 3000;
/// A shape gets another pattern each time that it grows. Past this many, new names are counted with no shape.
const MAX_COUNTERS: usize = 4 * MAX_TALLIED_SHAPES;
/// Among names with no shape, fewer than this that start with a namespace keep waiting for a family of their own.
const NAMESPACED_CROWD: usize = 400;

/// The families that inference found, with their tallies.
pub struct Inferred<T> {
    /// The families, and the presets that were recognised.
    pub schema: Schema,
    /// One for each family of the schema.
    pub tallies: Vec<T>,
    /// The same as a schema file, with what was observed in its comments.
    pub text: String,
    /// Says which of the families a key was counted in.
    pub finder: FamilyFinder,
}

struct Counted<T> {
    shape: Shape,
    tally: T,
}

/// Finds families among keys that are given one by one, and counts each family's keys in a `T`.
pub struct Inference<'s, T: Tallied> {
    /// So that what the schema calls sensitive doesn't become part of a pattern or a family's name.
    masker: Masker<'s>,
    /// Decided from the first keys, unless the schema gives it.
    separator: Option<u8>,
    prefixes: Prefixes,
    counted: Vec<Counted<T>>,
    /// The patterns that keys are counted by, oldest first. None is ever changed or removed.
    counters: Vec<Counter>,
    finder: ShapeFinder,
    waiting: KeyBuffer,
    /// One for each waiting key.
    details: Vec<T::Detail>,
    /// The keys, or the bytes of names, that may wait before shapes are worked out.
    buffer_keys: usize,
    buffer_bytes: usize,
}

impl<'s, T: Tallied> Inference<'s, T> {
    /// An inference that has seen no key yet.
    pub fn new(scope: Scope<'s>) -> Self {
        let prefixes = Prefixes::of(scope.schema);
        Self {
            separator: scope.is_declared.then_some(scope.schema.naming.separator),
            masker: Masker::new(scope.schema, false),
            finder: ShapeFinder::new(prefixes.clone()),
            prefixes,
            counted: Vec::new(),
            counters: Vec::new(),
            waiting: KeyBuffer::default(),
            details: Vec::new(),
            buffer_keys: FIRST_BUFFER_KEYS,
            buffer_bytes: FIRST_BUFFER_BYTES,
        }
    }

    /// The tallies of all shapes so far.
    pub fn tallies(&mut self) -> impl Iterator<Item = &mut T> {
        self.counted.iter_mut().map(|counted| &mut counted.tally)
    }

    /// Finds the shapes that have a tally, now and later.
    pub fn finder(&self) -> ShapeFinder {
        self.finder.clone()
    }

    /// The tally of a shape, by the number that a [`ShapeFinder`] gives.
    pub fn tally(&mut self, shape: usize) -> &mut T {
        &mut self.counted[shape].tally
    }

    /// Keeps a key that has no shape with a tally.
    pub fn keep(&mut self, key: &Key<'_>, detail: T::Detail) {
        self.waiting.push(key);
        self.details.push(detail);
    }

    /// Counts a key into the tally of its shape, or keeps it if there is none yet.
    pub fn add(&mut self, key: &Key<'_>, detail: T::Detail, count: impl Fn(&mut T, &Key<'_>, T::Detail)) {
        match self.finder.find(key.name, key.value_type) {
            Some(shape) => count(self.tally(shape), key, detail),
            None => self.keep(key, detail),
        }
    }

    /// Gives tallies to the common shapes if too many keys wait, and has `count` add those keys. Call it after each
    /// batch. It may change the shapes and their numbers.
    pub fn make_room(&mut self, count: impl Fn(&mut T, &Key<'_>, T::Detail)) {
        if self.waiting.len() >= self.buffer_keys || self.waiting.name_bytes() >= self.buffer_bytes {
            self.settle(count);
        }
    }

    fn separator(&mut self) -> u8 {
        *self.separator.get_or_insert_with(|| {
            lex::likely_separator(self.waiting.keys().map(|key| &key.name[java::text_start(key.name)..]).collect())
        })
    }

    /// The shapes of the waiting keys and of the tallies whose indexes are wanted.
    fn shapes(&mut self, wants_key: impl Fn(usize) -> bool, wants_tally: impl Fn(usize) -> bool) -> Vec<Shape> {
        let lexer = Lexer::new(self.separator());
        let counted = self.counted.iter().enumerate().filter(|(index, _)| wants_tally(*index));
        let counted = counted.map(|(index, Counted { shape, tally })| {
            let observed = tally.observed();
            Shape { keys: observed.keys, expiring: observed.expiring, counted: vec![index], ..shape.clone() }
        });
        let waiting = self.waiting.keys().enumerate().filter(|(index, _)| wants_key(*index));
        let waiting = waiting.map(|(index, key)| {
            let name = self.prefixes.strip(key.name);
            let text = &name[java::text_start(name)..];
            Shape::of_key(&key, index, lexer.fields(text, &self.masker.near_misses(text)), text.len() < name.len())
        });
        shape::combine_equal(counted.chain(waiting))
    }

    /// Makes room in the buffer by giving tallies to the common shapes.
    #[cold]
    fn settle(&mut self, count: impl Fn(&mut T, &Key<'_>, T::Detail)) {
        let separator = self.separator();
        let mut shapes = merge::beyond_doubt(self.shapes(|_| true, |_| true), separator);
        let (waiting, details) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.details));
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
        if self.counters.len() > MAX_COUNTERS {
            shapes.iter_mut().filter(|shape| !shape.waiting.is_empty()).for_each(Shape::open_whole);
            shapes = shape::combine_equal(shapes);
        }
        shapes.retain(|shape| is_common(shape) || must_count_all);
        self.give_tallies(shapes, &keys, separator);

        // The patterns decide, not the shapes, so that a key counts the same whether it came early or late.
        keys.iter().zip(details).for_each(|(key, detail)| self.add(key, detail, &count));
        self.buffer_keys = (self.waiting.len() * 4).clamp(FIRST_BUFFER_KEYS, MAX_BUFFER_KEYS);
        self.buffer_bytes = (self.waiting.name_bytes() * 4).clamp(FIRST_BUFFER_BYTES, MAX_BUFFER_BYTES);
    }

    /// Makes these the counted shapes, merging their old tallies, and adds a pattern for each that has waiting keys.
    fn give_tallies(&mut self, shapes: Vec<Shape>, waiting: &[Key<'_>], separator: u8) {
        let mut old_tallies: Vec<T> = self.counted.drain(..).map(|counted| counted.tally).collect();
        let mut new_places = vec![0; old_tallies.len()];
        let (mut kinds, mut added) = (KindMaker::new(separator, None), Vec::new());
        let samples: Vec<_> = waiting.iter().map(|key| (self.prefixes.strip(key.name), key.value_type)).collect();
        let presets = presets::recognise(&samples, &Schema::default());
        for (place, mut shape) in shapes.into_iter().enumerate() {
            let mut tally = T::default();
            for index in shape.counted.drain(..) {
                tally.merge(std::mem::take(&mut old_tallies[index]));
                new_places[index] = place;
            }
            let indexes = std::mem::take(&mut shape.waiting);
            let names: Vec<_> = indexes.iter().map(|&index| self.prefixes.strip(waiting[index].name)).collect();
            let pattern = counting_pattern(&mut shape, &names, &mut kinds);
            // A preset can claim a tally only if that counted no name which the preset lacks.
            let pattern = pattern.map(|pattern| presets.narrower(&pattern, &names).unwrap_or(pattern));
            added.extend(pattern.map(|pattern| Counter { pattern, value_type: shape.value_type, tally: place }));
            self.counted.push(Counted { shape, tally });
        }
        self.counters.iter_mut().for_each(|counter| counter.tally = new_places[counter.tally]);
        added.sort_by_key(|counter| !counter.pattern.literals().map(<[u8]>::len).sum::<usize>());
        self.counters.extend(added);
        self.finder.publish(&self.counters, self.counted.len());
    }

    /// Settles the families, and has `count` add the keys that still wait. With `use_presets`, it recognises libraries.
    pub fn finish(
        mut self,
        scope: Scope<'_>,
        count: impl Fn(&mut T, &Key<'_>, T::Detail),
        use_presets: bool,
    ) -> Inferred<T> {
        let separator = self.separator();
        let declared = scope.is_declared.then_some(scope.schema);
        let presets = presets::recognise(&if use_presets { self.samples() } else { Vec::new() }, scope.schema);

        // What a preset claims takes no part in inference.
        let mut claim = presets.claimer();
        let mut claim = |name: &[u8], value_type| claim(self.prefixes.strip(name), value_type);
        let mut key_families: Vec<Option<String>> =
            self.waiting.keys().map(|key| claim(key.name, key.value_type)).collect();
        let mut tally_families: Vec<Option<String>> = Vec::new();
        for Counted { shape, tally } in &self.counted {
            let names = tally.examples().chain([&shape.longest_name[..]]);
            let mut claims: Vec<_> = names.map(|name| claim(name, shape.value_type)).collect();
            claims.dedup();
            tally_families.push(claims.pop().flatten().filter(|_| claims.is_empty()));
        }
        // The keys of a tally are gone, so it is the preset's only if no name that it could have counted is missed.
        let mut patterns: Vec<Vec<Pattern>> = vec![Vec::new(); self.counted.len()];
        for Counter { pattern, tally, .. } in std::mem::take(&mut self.counters) {
            tally_families[tally].take_if(|family| !presets.covers(family, &pattern));
            patterns[tally].push(pattern);
        }

        let shapes = self.shapes(|index| key_families[index].is_none(), |index| tally_families[index].is_none());
        let mut shapes = merge::by_judgement(shapes, separator);
        let mut families = self.families(&shapes, &patterns, separator, declared);
        // A catch-all that took one name with a namespace would have to admit them all, so those are grouped apart.
        let catch_alls = families.iter().filter(|family| matches!(family.pattern.parts(), [Part::Param(_)]));
        let is_namespaced = |index: &usize| strays::is_namespaced(self.prefixes.strip(self.waiting.key(*index).name));
        let apart: HashSet<usize> =
            catch_alls.flat_map(|family| &family.waiting).copied().filter(is_namespaced).collect();
        if (1..NAMESPACED_CROWD).contains(&apart.len()) {
            shapes.iter_mut().for_each(|shape| shape.waiting.retain(|index| !apart.contains(index)));
            shapes.retain(|shape| !(shape.waiting.is_empty() && shape.counted.is_empty()));
            let regrouped = merge::by_judgement(self.shapes(|index| apart.contains(&index), |_| false), separator);
            shapes = shape::combine_equal(shapes.into_iter().chain(regrouped));
            families = self.families(&shapes, &patterns, separator, declared);
        }
        let mut schema = loop {
            if let Some(schema) = (Draft { families: &families, presets: &presets, separator, declared }).load() {
                break schema;
            }
            shapes = merge::coarser(shapes).expect("one catch-all for each type is within a schema's limits");
            families = self.families(&shapes, &patterns, separator, declared);
        };
        schema.envs = scope.schema.envs.clone();
        for family in &families {
            family.waiting.iter().for_each(|&index| key_families[index] = Some(family.name.clone()));
            family.counted.iter().for_each(|&index| tally_families[index] = Some(family.name.clone()));
        }

        let places: HashMap<&str, usize> = schema.families.iter().map(|family| &*family.name).zip(0..).collect();
        let place =
            |family_name: &Option<String>| places[family_name.as_deref().expect("every key has a shape or a preset")];
        let tally_places: Vec<usize> = tally_families.iter().map(place).collect();
        let mut tallies = vec![T::default(); schema.families.len()];
        self.counted.into_iter().zip(&tally_places).for_each(|(counted, &place)| tallies[place].merge(counted.tally));
        // For the keys that are still here, the finished patterns have the last word.
        let mut finder = FamilyFinder::new(self.finder, &tally_places, &schema);
        for ((key, detail), family_name) in self.waiting.keys().zip(self.details).zip(&key_families) {
            let family = match finder.classify(key.name, key.value_type) {
                Verdict::Claimed { route, .. } => schema.routes[route as usize].family,
                _ => place(family_name),
            };
            count(&mut tallies[family], &key, detail);
        }
        let observed: Vec<_> = tallies.iter().map(T::observed).collect();
        if declared.is_none() {
            schema.naming.case = crate::house_style(&schema, observed.iter().map(|tally| tally.keys));
        }
        let text = Draft { families: &families, presets: &presets, separator, declared }.text(&schema, &observed);
        Inferred { text, schema, tallies, finder }
    }

    /// The families of the final shapes. `patterns` has, for each tally, those that it counted keys by.
    fn families(
        &self,
        shapes: &[Shape],
        patterns: &[Vec<Pattern>],
        separator: u8,
        declared: Option<&Schema>,
    ) -> Vec<families::Family> {
        let classes_of = |shape: &Shape| {
            let mut sorts = NameClasses::default();
            shape.waiting.iter().for_each(|&index| sorts.add_name(self.prefixes.strip(self.waiting.key(index).name)));
            shape.counted.iter().flat_map(|&index| &patterns[index]).for_each(|pattern| sorts.add_pattern(pattern));
            sorts
        };
        families::from_shapes(shapes.to_vec(), separator, declared, classes_of)
    }

    /// Names that stand for all the keys.
    fn samples(&self) -> Vec<(&[u8], ValueType)> {
        let counted = (self.counted.iter())
            .flat_map(|counted| counted.tally.examples().map(|name| (name, counted.shape.value_type)));
        let all = counted.chain(self.waiting.keys().map(|key| (key.name, key.value_type)));
        all.map(|(name, value_type)| (self.prefixes.strip(name), value_type)).collect()
    }
}

/// The pattern that counts these waiting names of a shape, and those like them. `None` if there are none.
fn counting_pattern(shape: &mut Shape, names: &[&[u8]], kinds: &mut KindMaker<'_>) -> Option<Pattern> {
    if !kinds.is_stray(shape) {
        let pattern = (!names.is_empty()).then(|| kinds.for_counting(shape))?;
        // Binary ids hold a separator now and then. A pattern such as `{a}:{rest:any}` for them would take real names.
        let is_binary = |atom: &Atom| matches!(atom, Atom::Slot(values) if (0..b' ').any(|byte| values.holds(byte)));
        let has_binary = shape.fields.iter().flat_map(|field| &field.atoms).any(is_binary);
        if !(has_binary && families::is_too_wide(&pattern) && strays::may_be_namespaced(&pattern)) {
            return Some(pattern);
        }
    }
    // The pattern admits names of any bytes and length, so the slot has to as well.
    shape.open_whole();
    let is_crowd = names.iter().filter(|name| strays::is_namespaced(name)).count() >= NAMESPACED_CROWD;
    let mut sorts = NameClasses::default();
    names.iter().filter(|name| is_crowd || !strays::is_namespaced(name)).for_each(|name| sorts.add_name(name));
    kinds.for_strays(sorts)
}
