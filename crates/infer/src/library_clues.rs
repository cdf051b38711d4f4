//! Tells from names alone whether a keyspace may hold locks, queues or data that the schema lacks.
//!
//! Only an audit recognises those, and it costs several times a scan of names. So a change audits first only where
//! there is a clue.

use aho_corasick::AhoCorasick;
use keyward_schema::preset::PRESETS;
use keyward_schema::{Role, Schema};

use crate::schema_text::ROLE_WORDS;

/// The texts without which inference gives no undeclared family a precious role.
pub struct LibraryClues {
    telltales: AhoCorasick,
    role_words: AhoCorasick,
}

impl LibraryClues {
    /// The libraries that `schema` uses are known already, and so are left out.
    pub fn new(schema: &Schema) -> Self {
        let is_used = |name| schema.families.iter().any(|family| family.preset.as_deref() == Some(name));
        let telltales = PRESETS.iter().filter(|preset| !is_used(preset.name)).flat_map(|preset| &preset.telltales);
        let is_precious = |name| Role::ALL.iter().any(|role| role.name() == name && role.is_precious());
        let words = ROLE_WORDS.iter().filter(|(role, _)| is_precious(*role)).flat_map(|(_, words)| *words);
        Self {
            telltales: AhoCorasick::new(telltales).expect("they are few and short"),
            role_words: AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .build(words)
                .expect("they are few and short"),
        }
    }

    /// Whether this name gives a library away. Its other keys may have any name, so every name must be looked at.
    pub fn shows_library(&self, name: &[u8]) -> bool {
        self.telltales.is_match(name)
    }

    /// Whether this key itself may be a lock or a queue, by a word in its name.
    pub fn suggests_role(&self, name: &[u8]) -> bool {
        self.role_words.is_match(name)
    }
}
