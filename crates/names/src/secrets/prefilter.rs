//! Rules out most names quickly, so that few have to be searched.

use std::sync::LazyLock;

use bstr::ByteSlice;
use keyward_core::KeyBuffer;
use keyward_schema::{BuiltIn, DateSpelling, Matcher, Param, Pattern};
use regex_automata::util::syntax;

use super::full_width::{FULL_WIDTH, has_full_width};
use super::{MIN_UNMARKED_PHONE, Search, expressions, mentions_credential, over_bytes, sieve, worst};

/// Compiled once, since each instance of a fleet has prefilters of its own.
static COMPILED: LazyLock<Matcher> = LazyLock::new(Prefilter::compile);

/// Passes every name that [`find`](super::find) finds something in, and few others. It takes many names much faster.
#[derive(Clone, Default)]
pub struct Prefilter(Option<Matcher>);

impl Prefilter {
    /// The indexes of the keys that need a search, each with that search, of those that `is_wanted` by their index and name.
    #[inline]
    pub fn find_all(&mut self, keys: &KeyBuffer, is_wanted: impl Fn(usize, &[u8]) -> bool) -> Vec<(usize, Search)> {
        let is_wanted = |index: usize| is_wanted(index, keys.key(index).name);
        // The sieve reads every name, which pays only if a good share of them is wanted.
        let has_many = (0..keys.len()).step_by(32).filter(|&index| is_wanted(index)).count() * 32 > keys.len() / 5;
        let (unsure, mut found): (Vec<_>, Vec<_>) = match has_many {
            true => (sieve::keys_with_clues(keys).into_iter().filter(|&(index, _)| is_wanted(index)))
                .partition(|&(_, search)| search == Search::All),
            false => (
                (0..keys.len()).filter(|&index| is_wanted(index)).map(|index| (index, Search::All)).collect(),
                Vec::new(),
            ),
        };
        if !unsure.is_empty() {
            let names = unsure.into_iter().map(|(index, _)| (index, keys.name_span(index)));
            self.0.get_or_insert_with(|| COMPILED.clone()).find_all(keys.names(), names, |index, expression| {
                found.push((index, [Search::All, Search::Phones][expression]))
            });
        }
        found
    }

    fn compile() -> Matcher {
        let [others @ .., digits] = expressions();
        let wholes = [
            format!("(?s).*(?:{}|{FULL_WIDTH}).*", others.join("|")),
            format!("(?s).*(?:{digits})(?:[^0-9A-Za-z].*)?"),
        ];
        let parse = |whole: String| syntax::parse_with(&whole, &over_bytes()).expect("the expression is valid");
        Matcher::of_expressions(wholes.map(parse))
    }
}

/// No shorter name of this pattern can expose anything, so those need no search. `None` if no name can.
pub fn shortest_exposing(pattern: &Pattern) -> Option<usize> {
    let is = |param: &Param, kinds: &[BuiltIn]| kinds.iter().any(|&kind| param.kind.is(kind));
    let is_closed = |param: &Param| {
        is(param, &[BuiltIn::Uuid, BuiltIn::Date, BuiltIn::Ip]) || DateSpelling::of(&param.kind).is_some()
    };
    let open = || pattern.params().filter(|param| !is_closed(param));
    let outline = pattern.build(|_| b"0");
    if mentions_credential(&outline)
        || outline.find_byteset(b"+@%").is_some()
        || has_full_width(&outline)
        || worst(&outline).is_some()
    {
        Some(0)
    } else if open().next().is_none() {
        None
    } else if open().all(|param| is(param, &[BuiltIn::Int, BuiltIn::Hex])) {
        Some(outline.len() + MIN_UNMARKED_PHONE - 1)
    } else {
        Some(0)
    }
}
