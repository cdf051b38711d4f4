use bstr::ByteSlice;
use keyward_schema::{Level, Naming, Pattern};

use super::{Rule, Test};

pub const RULE: Rule = Rule::new(
    "bad-characters",
    Level::Warning,
    "A name has characters outside `a-z 0-9 - _ .`, the separator and braces",
    "Spaces, quotes, glob characters and control bytes need escaping in every shell, SCAN pattern and ACL, and a \
     script that forgets acts on the wrong keys. Binary bytes at the start usually mean that a Java client \
     serialised the name. Only the literal parts of a pattern are judged, and capitals are left to `mixed-case`.",
    Test::Name { check, remedy: "Keep to a-z, 0-9, `-`, `_`, `.` and the separator" },
);

fn check(pattern: &Pattern, naming: &Naming) -> Option<String> {
    let is_good = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.{}".contains(&byte) || byte == naming.separator;
    let characters =
        pattern.literals().flat_map(|text| text.char_indices().map(move |(start, end, _)| &text[start..end]));
    let bad = characters.into_iter().find(|character| !is_good(character[0]))?;
    Some(format!("the name has {:?}", bad.as_bstr()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn judges_the_literals() {
        let patterns = ["a:{{B-1_.}}:{任何}", "a:b c", "a:键", "a:*", "{0xaced}a"];
        assert_eq!(flagged_patterns(&RULE, "", &patterns), patterns[1..]);
    }
}
