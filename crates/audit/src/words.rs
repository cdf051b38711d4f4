//! The words in a name, however they are joined.

use bstr::ByteSlice;
use keyward_schema::Pattern;

/// `userCache:HTML_v2` gives `user`, `cache`, `html` and `v2`.
pub fn of_text(text: &[u8]) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for character in text.chars() {
        if !character.is_alphanumeric() || (character.is_uppercase() && previous.is_lowercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphanumeric()) {
            word.extend(character.to_lowercase());
        }
        previous = character;
    }
    words.retain(|word| !word.is_empty());
    words
}

pub fn of_pattern(pattern: &Pattern) -> Vec<String> {
    pattern.literals().flat_map(of_text).collect()
}
