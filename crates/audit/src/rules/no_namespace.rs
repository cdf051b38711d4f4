//! The rule `no-namespace`.

use bstr::ByteSlice;
use keyward_core::Level;
use keyward_names::java;
use keyward_schema::{BuiltIn, KindDef, Naming, Part, Pattern};

use super::{Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "no-namespace",
    Level::Warning,
    "A name has no first segment, or one outside `namespaces`",
    "The first segment says which system wrote a key. Without it, two applications can pick the same name, and no \
     ACL or SCAN pattern can tell their keys apart.",
    Test::Name { check, remedy: "Start the name with the system that owns it" },
);

fn check(pattern: &Pattern, naming: &Naming) -> Option<String> {
    let pattern = java::own_part(pattern);
    let first_segment = |name: &[u8]| name.find_byte(naming.separator).map(|end| name[..end].to_vec());
    let firsts = match (first_segment(pattern.literal_prefix()), pattern.parts()) {
        (Some(first), _) if !first.is_empty() => vec![first],
        // Its keys could be anything, so nothing is known against them.
        (None, [.., Part::Param(last)]) if last.kind.is(BuiltIn::Any) => return None,
        (None, parts) if pattern.literals().any(|text| text.contains(&naming.separator)) => match parts {
            [Part::Param(param), Part::Literal(next), ..] if next[0] == naming.separator => match param.kind.def() {
                KindDef::Values(values) => values.iter().map(|value| value.as_bytes().to_vec()).collect(),
                _ => return None,
            },
            _ => return None,
        },
        _ => return Some("the name has no namespace".into()),
    };
    let is_listed = |first: &[u8]| {
        let first = first.trim_with(|c| c == '{' || c == '}');
        naming.namespaces.is_empty() || naming.namespaces.iter().any(|namespace| namespace.as_bytes() == first)
    };
    let stranger = firsts.iter().find(|first| !is_listed(first))?;
    Some(format!("`{}` is not one of the namespaces", keyward_core::name_text(stranger)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn needs_a_listed_first_segment() {
        let patterns = ["mall:{id}", "{tenant}:cart", "goods_{id}", ":1:{id}", "badkey", "shop:{id}"];
        assert_eq!(flagged_patterns(&RULE, "", &patterns), patterns[2..5]);
        assert_eq!(flagged_patterns(&RULE, "naming.namespaces = ['mall']", &patterns), patterns[2..]);
    }
}
