//! A fixed set of words, which a table can write as one string.

use std::sync::OnceLock;

use foldhash::HashSet;

/// Words with spaces between them. They are split once, when the first is looked up.
pub struct WordList {
    text: &'static str,
    words: OnceLock<HashSet<&'static str>>,
}

impl WordList {
    pub const fn new(text: &'static str) -> Self {
        Self { text, words: OnceLock::new() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.get_or_init(|| self.text.split_whitespace().collect()).contains(word)
    }
}
