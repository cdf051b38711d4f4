//! The rule `bad-characters`.

use bstr::ByteSlice;
use keyward_core::{Level, units};
use keyward_names::java;
use keyward_schema::{Naming, Pattern};

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "bad-characters",
    Level::Warning,
    "A name has characters outside `a-z 0-9 - _ .`, the separator and braces, or is Java-serialised",
    "Spaces, quotes, glob characters and control bytes need escaping in every shell, SCAN pattern and ACL, and a \
     script that forgets acts on the wrong keys. The literal parts of a pattern are held to the whole list, with \
     capitals left to `mixed-case`. The value of a `segment`, and any part of an undeclared name, may hold anything \
     but spaces, quotes and control bytes; where those are meant, use the kind `any`. Spring's `SimpleKey [a, b]` is \
     let through. A Java-serialised name can't be found by any other client, so the finding also counts the keys \
     that exist under the plain name too.",
    Test::NameOrKey { check, remedy: REMEDY, breaks, describe },
);

const REMEDY: &str = "Keep to a-z, 0-9, `-`, `_`, `.` and the separator";
const SERIALISED: &str = "the name is Java-serialised";

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.in_name.has_bad_byte
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: Option<&'a Hits>) -> Option<Draft<'a>> {
    let tally = &group.tally;
    if java::is_serialised(&group.pattern) || tally.in_both_forms > 0 {
        let bound = if tally.may_miss_both_forms || context.sample().is_some() { "at least " } else { "" };
        let message = match tally.in_both_forms {
            0 => SERIALISED.into(),
            pairs => format!(
                "{SERIALISED}; both this form and the plain name exist for {bound}{}",
                units::counted(pairs, "key")
            ),
        };
        let remedy = "Give the RedisTemplate a StringRedisSerializer for its keys";
        return match java::is_serialised(&group.pattern) {
            true => Some(Draft::of_all(group, message, remedy)),
            false => Some(Draft::new(group, hits?, message, remedy)),
        };
    }
    if let Some(message) = check(&group.pattern, context.naming()) {
        return Some(Draft::of_all(group, message, REMEDY));
    }
    let message = "a space, a quote or a control byte in a parameter";
    let remedy = "Trim, encode or hash the value before it goes into the name";
    Some(Draft::new(group, hits?, message, remedy).then_run(context.list(group, RULE.name)))
}

fn check(pattern: &Pattern, naming: &Naming) -> Option<String> {
    if java::is_serialised(pattern) {
        return Some(SERIALISED.into());
    }
    let pattern = java::own_part(pattern);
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

    #[test]
    fn judges_the_values_of_segments() {
        let names = ["tag:ok", "tag:a b", "tag:it's", "tag:a\n", "note:a b", "page::SimpleKey [a, b]"];
        let schema = "keys.a.pattern = 'tag:{tag}'\nkeys.b.pattern = 'note:{text:any}'\nkeys.c.pattern = 'page::{key}'";
        assert_eq!(flagged(&RULE, schema, names.map(key)), ["tag:a\n", "tag:a b", "tag:it's"]);
        let many = (0..20_000).map(|id| key(format!("tag:{}{}", id, if id % 1000 == 7 { "\"" } else { "x" })));
        for schema in [schema, ""] {
            assert_eq!(findings(&RULE, schema, many.clone()).iter().map(|found| found.count).sum::<u64>(), 20);
        }
    }

    #[test]
    fn counts_the_keys_that_exist_under_both_forms() {
        let plain = |ids: std::ops::Range<u32>| ids.map(|id| key(format!("user:{id}")));
        let serialised = (0..100).map(|id| key(java_name(&format!("user:{id}"))));
        let elsewhere = key("user:50").with(|key| key.db = 1);
        let found = findings(&RULE, "", plain(97..3000).chain(serialised).chain(plain(0..2)).chain([elsewhere]));
        let message = "the name is Java-serialised; both this form and the plain name exist for 5 keys";
        assert_eq!(found.iter().map(|found| (found.count, &*found.message)).collect::<Vec<_>>(), [(100, message)]);
    }
}
