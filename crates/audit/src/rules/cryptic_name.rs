//! The rule `cryptic-name`.

use bstr::ByteSlice;
use keyward_core::Level;
use keyward_names::java;
use keyward_schema::{Naming, Pattern};

use super::{Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "cryptic-name",
    Level::Warning,
    "A name has a one-letter word",
    "Whoever meets `hm:u:1` during an incident can't tell what it is or whether it may go. The few bytes saved \
     seldom change even the allocator's size class. Only the literal parts of a pattern are judged, and a version \
     such as `v2` is fine.",
    Test::Name { check, remedy: "Spell the word out" },
);

fn check(pattern: &Pattern, _: &Naming) -> Option<String> {
    // With a digit for each parameter, a letter glued to one reads like `v2`.
    let name = java::own_part(pattern).build(|_| b"0");
    let mut words = name.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let letter = words.find(|word| matches!(word, [letter] if letter.is_ascii_alphabetic()))?;
    Some(format!("the name has the one-letter word `{}`", letter.as_bstr()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn versions_are_not_cryptic() {
        let patterns = ["shop:v2:v{n:int}:1", "hm:u:{id}", "shop:p_{id}"];
        assert_eq!(flagged_patterns(&RULE, "", &patterns), patterns[1..]);
    }
}
