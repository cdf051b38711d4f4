//! Which family a key with holes in it belongs to.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use foldhash::HashMap;
use keyward_schema::{BuiltIn, Classifier, Form, Part, Pattern, PatternIndex, Route, Schema, Verdict};

use super::template::HOLE;
use crate::builders::{Language, Methods, method_names};

/// Of lining one key up with one pattern, which backtracks.
const MAX_STEPS: u32 = 10_000;

#[derive(Clone, Copy)]
pub enum Match {
    Route(Route),
    Unknown,
    /// The holes hide too much.
    Unsure,
}

/// Clone one for each thread.
#[derive(Clone)]
pub struct Names<'s> {
    pub schema: &'s Schema,
    routes: Arc<PatternIndex<'s>>,
    /// Made for a language when the first of its files needs them.
    builders: Arc<HashMap<Language, OnceLock<Builders>>>,
    classifier: Classifier,
    /// The longest literal of each of the user's own patterns.
    literals: AhoCorasick,
    seen: HashMap<String, Match>,
}

struct Builders {
    by_family: Vec<Option<Methods>>,
    family_of: HashMap<String, usize>,
}

impl<'s> Names<'s> {
    pub fn new(schema: &'s Schema) -> Self {
        let own = schema.routes.iter().filter(|route| schema.families[route.family].preset.is_none());
        let longest = own.filter_map(|route| schema.pattern_of(route).literals().max_by_key(|literal| literal.len()));
        let literals = AhoCorasick::new(longest.filter(|literal| literal.len() > 2));
        Self {
            schema,
            routes: Arc::new(schema.route_index()),
            builders: Arc::new(Language::ALL.into_iter().map(|language| (language, OnceLock::new())).collect()),
            classifier: Classifier::new(schema, None),
            literals: literals.expect("a schema is far smaller than the automaton's limit"),
            seen: HashMap::default(),
        }
    }

    pub fn may_be_in(&self, source: &[u8]) -> bool {
        self.literals.is_match(source)
    }

    fn builders(&self, language: Language) -> &Builders {
        self.builders[&language].get_or_init(|| {
            let by_family = method_names(self.schema, language);
            let names =
                (0..).zip(&by_family).filter_map(|(family, methods)| Some((methods.as_ref()?.build.clone(), family)));
            Builders { family_of: names.collect(), by_family }
        })
    }

    pub fn methods(&self, family: usize, language: Language) -> Option<&Methods> {
        self.builders(language).by_family[family].as_ref()
    }

    pub fn built_by(&self, method: &str, language: Language) -> Option<usize> {
        self.builders(language).family_of.get(method).copied()
    }

    pub fn find(&mut self, key: &str) -> Match {
        if !key.contains(HOLE) {
            return match self.classifier.classify(key.as_bytes()) {
                Verdict::Claimed { route, .. } => Match::Route(self.schema.routes[route as usize]),
                _ => Match::Unknown,
            };
        }
        if !self.seen.contains_key(key) {
            self.seen.insert(key.into(), self.search(key));
        }
        self.seen[key]
    }

    fn search(&self, key: &str) -> Match {
        let (schema, separator) = (self.schema, char::from(self.schema.naming.separator));
        // What stands first may be the env's prefix, written out or in a variable.
        let after_hole = key.strip_prefix(HOLE);
        let prefixed =
            schema.envs.iter().filter_map(|env| key.strip_prefix(&env.prefix)).filter(|rest| rest.len() < key.len());
        let readings: Vec<&str> = [key]
            .into_iter()
            .chain(prefixed)
            .chain(after_hole)
            .chain(after_hole.and_then(|rest| rest.strip_prefix(separator)))
            .collect();
        let loose: Vec<_> = readings.iter().map(|reading| self.loose_pattern(reading)).collect();
        let near: BTreeSet<usize> = loose.iter().flat_map(|reading| self.routes.near(reading)).collect();
        let near = || near.iter().map(|&route| &schema.routes[route]);
        for route in near() {
            let pattern = schema.pattern_of(route);
            let has_words = pattern.literals().flatten().any(|byte| !byte.is_ascii_punctuation());
            if has_words && readings.iter().any(|reading| lines_up(pattern.parts(), reading, &mut { MAX_STEPS })) {
                return Match::Route(*route);
            }
        }

        // A hole may also stand for some of a pattern's literals, as a constant from another file does.
        let could_be =
            |route: &&Route| loose.iter().any(|reading| schema.pattern_of(route).common_key(reading).is_some());
        let possible: Vec<_> = near().filter(could_be).collect();
        let words: Vec<_> = key.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let has_all_words = |route: &&&Route| {
            let literals =
                || schema.pattern_of(route).literals().flat_map(|literal| literal.split(u8::is_ascii_punctuation));
            route.form == Form::Current && words.iter().all(|word| literals().any(|own| own.as_bstr() == word))
        };
        match (&possible[..], &possible.iter().filter(has_all_words).collect::<Vec<_>>()[..]) {
            ([], _) => Match::Unknown,
            (_, [only]) if words.len() > 1 => Match::Route(***only),
            _ => Match::Unsure,
        }
    }

    /// A hole at the start may hold anything; any other holds one segment.
    fn loose_pattern(&self, key: &str) -> Pattern {
        let parts = key.split(HOLE).enumerate().flat_map(|(index, text)| {
            let kind = if index == 1 && key.starts_with(HOLE) { BuiltIn::Any } else { BuiltIn::Segment };
            (index > 0).then(|| self.schema.kinds.unnamed(kind)).into_iter().chain([Part::Literal(text.into())])
        });
        Pattern::from_parts(parts)
    }
}

/// Whether the key spells out every literal, and has its holes only inside parameters.
fn lines_up(parts: &[Part], key: &str, budget: &mut u32) -> bool {
    *budget = budget.saturating_sub(1);
    match parts {
        [] => key.is_empty(),
        [Part::Literal(bytes), rest @ ..] => {
            key.as_bytes().starts_with(bytes) && key.get(bytes.len()..).is_some_and(|key| lines_up(rest, key, budget))
        }
        [Part::Param(param), rest @ ..] => key.char_indices().any(|(at, character)| {
            let (value, after) = key.split_at(at + character.len_utf8());
            let fits = || match value.contains(HOLE) {
                true => value.split(HOLE).flat_map(str::bytes).all(|byte| param.kind.automaton().may_hold(byte)),
                false => param.kind.accepts(value.as_bytes()),
            };
            *budget > 0 && lines_up(rest, after, budget) && fits()
        }),
    }
}
