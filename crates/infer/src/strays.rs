//! Patterns for names that have no fixed text in common, such as binary ids.
//!
//! `{rest:any}` would do, but a schema with it calls no key unknown ever again. So every name is of one of three
//! sorts, and such a family admits only the sorts that its keys have.

use std::sync::{Arc, LazyLock};

use keyward_schema::{Kind, Part, Pattern};

/// No name is of two sorts, and only the empty name is of none.
const CLASSES: [&str; 3] = [
    // It has a byte that is not printable ASCII.
    r"[ -~]*[^ -~].*",
    // It is printable, and not as below.
    r"[a-z]{1,2}|[a-z]{0,2}[ -`{-~][ -~]*|[a-z]{3}[a-z_\-]*(?:[ -,./0-9;-^`{-~][ -~]*)?|[a-z]{3}[a-z_\-]*:[ -~]*[ -,/;-?\[-^`|~][ -~]*",
    // It starts with a namespace and has only the usual characters, as the names of real families do.
    r"[a-z]{3}[a-z_\-]*:[A-Za-z0-9_.@{}:\-]*",
];
const BINARY: usize = 0;
const NAMESPACED: usize = 2;

static PATTERNS: LazyLock<[Pattern; 3]> = LazyLock::new(|| {
    let kind = |source| Arc::new(Kind::regex("", source).expect("the expressions are valid"));
    CLASSES.map(|source| Pattern::from_parts([Part::unnamed(kind(source))]))
});

/// A set of the sorts of names.
#[derive(Clone, Copy, Debug, Default)]
pub struct NameClasses([bool; 3]);

impl NameClasses {
    pub fn add_name(&mut self, name: &[u8]) {
        self.0.iter_mut().zip(&*PATTERNS).for_each(|(has, sort)| *has = *has || sort.matches(name));
    }

    /// Adds the sort of every name that the pattern matches.
    pub fn add_pattern(&mut self, pattern: &Pattern) {
        self.0.iter_mut().zip(&*PATTERNS).for_each(|(has, sort)| *has = *has || sort.common_key(pattern).is_some());
    }

    pub fn has_namespaced(self) -> bool {
        self.0[NAMESPACED]
    }

    pub fn is_only_binary(self) -> bool {
        (0..CLASSES.len()).all(|sort| self.0[sort] == (sort == BINARY))
    }

    /// The expression for the names of these sorts. `None` if there are none.
    pub fn regex(self) -> Option<String> {
        let sources: Vec<_> =
            CLASSES.into_iter().zip(self.0).filter_map(|(source, has)| has.then_some(source)).collect();
        (!sources.is_empty()).then(|| sources.join("|"))
    }
}

/// Whether the name looks like that of a real family.
pub fn is_namespaced(name: &[u8]) -> bool {
    PATTERNS[NAMESPACED].matches(name)
}

/// Whether the pattern matches any name that looks like that of a real family.
pub fn may_be_namespaced(pattern: &Pattern) -> bool {
    PATTERNS[NAMESPACED].common_key(pattern).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_of_exactly_one_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut name = [&b""[..], b"a", b"abc", b"abc:", b"abc-d:1"][random.usize(..5)].to_vec();
            name.extend((0..random.usize(1..3)).map(|_| random.u8(0x1e..0x82)));
            assert_eq!(PATTERNS.iter().filter(|sort| sort.matches(&name)).count(), 1, "{}", name.escape_ascii());
        }
    }
}
