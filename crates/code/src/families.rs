//! Which family of the schema a key in the code belongs to.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use foldhash::HashMap;
use keyward_schema::{BuiltIn, Classifier, Form, Part, Pattern, PatternIndex, Route, Schema, Verdict};

use crate::languages;
use crate::template::{HOLE, Template};

/// How many steps lining one key up with one pattern may take, since that backtracks.
const MAX_STEPS: u32 = 10_000;

/// The methods that `keyward generate` writes for one family.
#[derive(Clone, Debug)]
pub struct Builder {
    /// The one that builds a key.
    pub build: String,
    /// The one that gives its TTL.
    pub ttl: String,
    /// The others that give its keys.
    pub aliases: Vec<String>,
}

/// Gives the builder of each family of the schema, in the language of this name.
type Builders<'b> = dyn Fn(&str) -> Vec<Option<Builder>> + Sync + 'b;

/// What the schema says of a key.
#[derive(Clone, Copy)]
pub enum Match {
    /// It has this form of this family.
    Route(Route),
    Unknown,
    /// Its parameters hide too much.
    Unsure,
}

/// A schema, ready to be asked about keys in code.
pub struct Families<'s> {
    pub(crate) schema: &'s Schema,
    make_builders: Box<Builders<'s>>,
    /// Made for a language when the first of its files needs them.
    builders: HashMap<&'static str, OnceLock<InLanguage>>,
    /// The longest literal of each of the user's own patterns.
    literals: AhoCorasick,
}

struct InLanguage {
    by_family: Vec<Option<Builder>>,
    family_of: HashMap<String, usize>,
}

impl<'s> Families<'s> {
    /// `make_builders` gives the builder of each family of the schema, in the language of a name. A project with no
    /// schema has the default one.
    pub fn new(schema: &'s Schema, make_builders: impl Fn(&str) -> Vec<Option<Builder>> + Sync + 's) -> Self {
        let own = schema.routes.iter().filter(|route| schema.families[route.family].preset.is_none());
        let longest = own.filter_map(|route| schema.pattern_of(route).literals().max_by_key(|literal| literal.len()));
        let literals = AhoCorasick::new(longest.filter(|literal| literal.len() > 2));
        Self {
            schema,
            make_builders: Box::new(make_builders),
            builders: languages::ALL.iter().map(|language| (language.name, OnceLock::new())).collect(),
            literals: literals.expect("a schema is far smaller than the automaton's limit"),
        }
    }

    /// Whether a file with this text may spell out a key of the schema.
    pub(crate) fn may_be_in(&self, source: &str) -> bool {
        self.literals.patterns_len() > 0 && self.literals.is_match(source)
    }

    fn in_language(&self, language: &str) -> &InLanguage {
        self.builders[language].get_or_init(|| {
            let by_family = (self.make_builders)(language);
            let builders =
                by_family.iter().enumerate().filter_map(|(family, builder)| Some((family, builder.as_ref()?)));
            let names = builders
                .flat_map(|(family, it)| it.aliases.iter().chain([&it.build]).map(move |name| (name.clone(), family)));
            InLanguage { family_of: names.collect(), by_family }
        })
    }

    pub(crate) fn builder(&self, family: usize, language: &str) -> Option<&Builder> {
        self.in_language(language).by_family.get(family)?.as_ref()
    }

    /// The pattern of the family whose builder has this name.
    pub(crate) fn built_by(&self, method: &str, language: &str) -> Option<&'s Pattern> {
        self.in_language(language).family_of.get(method).map(|&family| &self.schema.families[family].pattern)
    }

    pub(crate) fn matcher(&self) -> Matcher<'s> {
        Matcher::new(self.schema)
    }
}

/// Finds the families of keys, and remembers its answers.
pub struct Matcher<'s> {
    schema: &'s Schema,
    routes: PatternIndex<'s>,
    classifier: Classifier,
    seen: HashMap<String, Match>,
}

impl<'s> Matcher<'s> {
    pub fn new(schema: &'s Schema) -> Self {
        Self {
            schema,
            routes: schema.route_index(),
            classifier: Classifier::new(schema, None),
            seen: HashMap::default(),
        }
    }

    /// The family of a key. A schema may leave out the first `prefix_length` bytes, which the client adds.
    pub fn find(&mut self, key: &Template, prefix_length: usize) -> Match {
        match (self.find_shape(&key.shape), key.shape.get(prefix_length..)) {
            (Match::Unknown, Some(rest)) if prefix_length > 0 => self.find_shape(rest),
            (found, _) => found,
        }
    }

    fn find_shape(&mut self, key: &str) -> Match {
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
        let is_akin = |route: &&Route| {
            // With a fixed start, a key is not of a family whose words could only stand where its values do.
            let mut words = schema
                .pattern_of(route)
                .literals()
                .flat_map(|literal| literal.split(u8::is_ascii_punctuation))
                .filter(|word| !word.is_empty())
                .peekable();
            key.starts_with(HOLE) || words.peek().is_none() || words.any(|word| key.as_bytes().contains_str(word))
        };
        let possible: Vec<_> = near().filter(could_be).filter(is_akin).collect();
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
