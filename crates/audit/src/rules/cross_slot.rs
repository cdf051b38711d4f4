//! The rule `cross-slot`.

use keyward_core::{Level, hash_tag};
use keyward_schema::{Family, Part, Pattern, Schema};

use super::{Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    warns_on_cluster: true,
    ..Rule::new(
        "cross-slot",
        Level::Note,
        "Families listed as `together` have no hash tag in common",
        "On a Cluster, a command, script or transaction whose keys are in different slots fails with CROSSSLOT. Put the \
     id that they share between braces in each pattern, as in `cart:{{{uid}}}`.",
        Test::Schema { check, remedy: "Put the id that they share in a hash tag, as in `cart:{{{uid}}}`" },
    )
};

fn check(schema: &Schema, family: &Family) -> Option<String> {
    let ours = tag(&family.pattern);
    let others = family.together.iter().filter_map(|name| schema.family(name));
    let apart: Vec<_> =
        others.filter(|other| ours.is_none() || ours != tag(&other.pattern)).map(|other| &*other.name).collect();
    let prefixes_tag =
        !schema.envs.is_empty() && schema.envs.iter().all(|env| hash_tag(env.prefix.as_bytes()).is_some());
    (!apart.is_empty() && !prefixes_tag)
        .then(|| format!("used together with {}, but with no common hash tag", apart.join(", ")))
}

/// The pattern's tag, with a kind standing for each parameter: two families may name one id differently.
fn tag(pattern: &Pattern) -> Option<Vec<u8>> {
    let parts = pattern.parts().iter().map(|part| match part {
        Part::Literal(bytes) => bytes.clone(),
        Part::Param(param) => format!("\0{}\0", param.kind.name()).into_bytes(),
    });
    hash_tag(&parts.flatten().collect::<Vec<u8>>()).map(<[u8]>::to_vec)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn needs_the_same_tag_in_both() {
        let other = "keys.b = {pattern = 'b:{{{id:int}}}', together = 'a'}";
        let patterns = ["a:{{{uid:int}}}:x", "a:{id:int}", "a:{{u{id:int}}}"];
        assert_eq!(flagged_patterns(&RULE, other, &patterns), patterns[1..]);
    }
}
