//! The rule `mixed-case`.

use keyward_core::Level;
use keyward_names::java;
use keyward_schema::{Naming, Pattern};

use super::{Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "mixed-case",
    Level::Warning,
    "A name has capitals",
    "Names are case-sensitive, so `User:1` and `user:1` are two keys, and one of them will be written by mistake. \
     Only the literal parts of a pattern are judged.",
    Test::Name { check, remedy: "Write names in lower case, with `-` or `_` between words" },
);

fn check(pattern: &Pattern, _: &Naming) -> Option<String> {
    java::own_part(pattern).literals().flatten().any(u8::is_ascii_uppercase).then(|| "the name has capitals".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn judges_the_literals() {
        assert_eq!(
            flagged_patterns(&RULE, "", &["user:{userId}", "userInfo:{id}", "a::SimpleKey [{x}]"]),
            ["userInfo:{id}"]
        );
    }
}
