//! The rule `mixed-case`.

use keyward_core::Level;
use keyward_names::java;
use keyward_schema::{Case, Naming, Pattern};

use super::{Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "mixed-case",
    Level::Warning,
    "A name is not in the house style of letter case",
    "Names are case-sensitive, so `User:1` and `user:1` are two keys, and one of them will be written by mistake. \
     The style is `case` under `[naming]`: `lower_case` unless it is set to `camelCase`, `PascalCase` or \
     `UPPER_CASE`. With no schema, it is the style that most keys follow. Only the literal parts of a pattern are \
     judged.",
    Test::Name { check, remedy: "Write names in one style. If it is another one, set `case` under `[naming]`" },
);

fn check(pattern: &Pattern, naming: &Naming) -> Option<String> {
    (!naming.case.fits(&java::own_part(pattern), naming.separator, &naming.namespaces)).then(|| match naming.case {
        Case::Lower => "the name has capitals".into(),
        case => format!("the name is not in {}, the house style", case.name()),
    })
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

    #[test]
    fn holds_names_to_the_style_that_is_set() {
        let patterns = ["user:{id}", "userInfo:{id}", "user_info:{id}", "USER_INFO:{id}"];
        assert_eq!(flagged_patterns(&RULE, "naming.case = 'camelCase'", &patterns), patterns[2..]);
        assert_eq!(flagged_patterns(&RULE, "naming.case = 'upper-case'", &patterns), patterns[..3]);
    }

    #[test]
    fn with_no_schema_the_style_of_most_keys_is_inferred_and_written_down() {
        for (style, stems) in [
            ("camelCase", ["shop:userInfo", "shop:cartItem:list", "order", "Shop:Banner"]),
            ("UPPER_CASE", ["USER_INFO", "SHOP:CART:ITEM", "ORDER", "shop:banner"]),
        ] {
            let names = stems.iter().flat_map(|stem| (100..120).map(move |id| format!("{stem}:{id}")));
            // Java's header has a `t` in it, which is no part of the name.
            let keys: Vec<_> = names.map(key).chain([key(java_name(&format!("{}:100", stems[0])))]).collect();
            let inferred = audit("", keys.clone()).inferred_text;
            assert!(inferred.contains(&format!("[naming]\ncase = \"{style}\"\n")), "{inferred}");
            for schema in ["", &inferred] {
                let found = findings(&RULE, schema, keys.clone());
                assert!(matches!(&found[..], [only] if only.examples[0].starts_with(stems[3])), "{found:?}");
            }
            // A schema that sets no style means lower case, whatever the keys that it lacks are like.
            assert!(findings(&RULE, "version = 1", keys).len() >= 3);
        }
    }
}
