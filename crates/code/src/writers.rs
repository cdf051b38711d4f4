//! Leads from a key or a family in the data back to the lines that write it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use keyward_schema::{Kinds, Pattern, PatternIndex, Schema};
use regex::Regex;

use crate::group::Group;
use crate::template::Template;
use crate::uses::{Analysis, Place};

/// The places that write each key of the code.
pub struct Writers {
    /// Each pattern that is written, with no kinds.
    patterns: Vec<Pattern>,
    places: Vec<Vec<Place>>,
    kinds: Kinds,
}

impl Writers {
    /// The writers of a project, whose keys a report will name as `schema` does.
    pub fn new(analysis: &Analysis, schema: &Schema) -> Self {
        let (mut patterns, mut places) = (Vec::new(), Vec::new());
        for group in Group::by_shape(&analysis.uses).iter().filter(|group| group.writers().next().is_some()) {
            // A schema leaves out an env's prefix, which the code may spell out or leave to its client.
            let whole = group.pattern();
            let of_envs =
                schema.envs.iter().filter(|env| whole.shape.starts_with(&env.prefix)).map(|env| env.prefix.len());
            let starts: BTreeSet<_> = of_envs.chain([0, group.uses[0].prefix_length]).collect();
            for shape in starts.into_iter().filter_map(|start| whole.shape.get(start..)) {
                patterns.push(Template { shape: shape.into(), ..whole.clone() }.loose_pattern(&schema.kinds));
                places.push(group.writers().map(|usage| usage.place.clone()).collect());
            }
        }
        Self { patterns, places, kinds: schema.kinds.clone() }
    }

    /// The places that write a key of this name, as `path:line`.
    pub fn of_key(&self, name: &[u8]) -> Vec<String> {
        self.most_specific((0..self.patterns.len()).filter(|&index| self.patterns[index].matches(name)).collect())
    }

    /// The places that write keys of each of these patterns, as a report has them.
    pub fn of_patterns<'a>(&self, patterns: impl IntoIterator<Item = &'a str>) -> Vec<Vec<String>> {
        let index = PatternIndex::new(&self.patterns, self.kinds.separator());
        let of_one = |text: &str| {
            // The kinds of an inferred pattern are not the schema's.
            static KIND: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(r"(\{\w+):[\w-]+\}").expect("the expression is valid"));
            let parsed = Pattern::parse(text, &self.kinds)
                .or_else(|_| Pattern::parse(&KIND.replace_all(text, "$1}"), &self.kinds));
            let Ok(pattern) = &parsed else { return Vec::new() };
            let overlapping: Vec<_> = index.overlapping(pattern).collect();
            // Code that spells out the same words is meant, and not code that could reach such a key by chance.
            let is_alike = |&other: &usize| fixed_length(&self.patterns[other]) >= fixed_length(pattern);
            let alike: Vec<_> = overlapping.iter().copied().filter(is_alike).collect();
            if alike.is_empty() { self.most_specific(overlapping) } else { self.places_of(&alike) }
        };
        patterns.into_iter().map(of_one).collect()
    }

    fn most_specific(&self, mut candidates: Vec<usize>) -> Vec<String> {
        let longest = candidates.iter().map(|&index| fixed_length(&self.patterns[index])).max();
        candidates.retain(|&index| Some(fixed_length(&self.patterns[index])) == longest);
        self.places_of(&candidates)
    }

    fn places_of(&self, indexes: &[usize]) -> Vec<String> {
        let mut places: Vec<_> = indexes.iter().flat_map(|&index| &self.places[index]).collect();
        places.sort();
        let mut places: Vec<_> = places.into_iter().map(Place::to_string).collect();
        places.dedup();
        places
    }
}

fn fixed_length(pattern: &Pattern) -> usize {
    pattern.literals().map(<[u8]>::len).sum()
}
