//! The languages that builders are written in. Each is one file here, its template, and one line below.

use super::syntax::Syntax;

macro_rules! languages {
    ($($variant:ident in $module:ident,)*) => {
        $(mod $module;)*

        /// A language that builders can be generated in.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Language {
            $(#[doc = concat!("Builders in ", stringify!($variant), ".")] $variant,)*
        }

        impl Language {
            /// Every language, in the order in which help lists them.
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            /// How the language is written.
            pub(super) fn syntax(self) -> &'static Syntax {
                match self {
                    $(Self::$variant => &$module::SYNTAX,)*
                }
            }
        }
    };
}

languages! {
    Rust in rust,
    Java in java,
    Python in python,
    Go in go,
    TypeScript in typescript,
}

impl Language {
    /// What `keyward generate` calls the language, and then any aliases.
    pub fn names(self) -> &'static [&'static str] {
        self.syntax().names
    }

    /// Whether its files name their package.
    pub fn has_package(self) -> bool {
        self.syntax().package.is_some()
    }
}
