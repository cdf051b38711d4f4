//! What must be known of a key, besides its name, to hold it against a rule.

use std::ops::BitOr;

/// A key that nobody has touched for this many days counts as idle.
pub const IDLE_DAYS: u32 = 30;
/// [`IDLE_DAYS`] in seconds, as OBJECT IDLETIME counts.
pub const IDLE_SECONDS: u32 = IDLE_DAYS * 86_400;

/// A set of facts about a key. On a server each costs a command for each key, so only those needed are asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts(u8);

impl Facts {
    /// The name and the database are enough.
    pub const NONE: Self = Self(0);
    /// What TYPE answers.
    pub const TYPE: Self = Self(1);
    /// When the key expires.
    pub const DEADLINE: Self = Self(1 << 1);
    /// What MEMORY USAGE answers.
    pub const MEMORY: Self = Self(1 << 2);
    /// The bytes of a string, or the elements of another type.
    pub const LENGTH: Self = Self(1 << 3);
    /// How long nobody has touched the key.
    pub const IDLE_TIME: Self = Self(1 << 4);
    /// What a search of the name's text finds, such as a secret. It costs no command, but more than all the rest of judging.
    pub const NAME_SEARCH: Self = Self(1 << 5);
    /// That every key was read, since a sample shows only the largest of the rule's findings. It costs no command.
    pub const EVERY_KEY: Self = Self(1 << 6);

    /// Both sets together, for use in constants.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether every fact of `other` is in this set.
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether any of them has to be asked of the server.
    pub const fn needs_server(self) -> bool {
        self.0 & !Self::NAME_SEARCH.and(Self::EVERY_KEY).0 != 0
    }
}

impl BitOr for Facts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}
