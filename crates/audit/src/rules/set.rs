//! Rules by number, so that the ones that a key breaks fit in a word.

/// An index into [`ALL`](super::ALL).
pub type RuleId = usize;

#[derive(Clone, Copy, Default)]
pub(crate) struct RuleSet(u32);

impl RuleSet {
    pub const ALL: Self = Self(u32::MAX);

    #[inline]
    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline(always)]
    pub const fn from_flags<const N: usize>(flags: [bool; N]) -> Self {
        const { assert!(N <= 32) };
        let (mut bits, mut rule) = (0, 0);
        while rule < N {
            bits |= (flags[rule] as u32) << rule;
            rule += 1;
        }
        Self(bits)
    }

    #[inline]
    pub fn contains(self, rule: RuleId) -> bool {
        self.0 >> rule & 1 == 1
    }
}

impl Iterator for RuleSet {
    type Item = RuleId;

    #[inline]
    fn next(&mut self) -> Option<RuleId> {
        let rule = (self.0 != 0).then(|| self.0.trailing_zeros() as RuleId);
        self.0 &= self.0.wrapping_sub(1);
        rule
    }
}

/// What is wrong with one key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Faults {
    pub rules: RuleSet,
    pub has_credential: bool,
}
