//! The key catalogue: a Markdown table for each owner.

use std::collections::BTreeMap;

use keyward_core::markdown::{code, prose, table};
use keyward_core::units::ttl_policy;
use keyward_schema::{Family, OldName, Schema, TtlPolicy};

use crate::{GENERATED_MARK, Generated};

/// The catalogue of one owner's families, or of all.
pub fn generate(schema: &Schema, owner: Option<&str>) -> Generated {
    let mut by_owner: BTreeMap<_, Vec<&Family>> = BTreeMap::new();
    for family in schema.families.iter().filter(|family| owner.is_none() || family.owner.as_deref() == owner) {
        by_owner.entry((family.owner.is_none(), &family.owner)).or_default().push(family);
    }
    let mut text = format!("<!-- {GENERATED_MARK} from the schema. DO NOT EDIT. -->\n\n# Redis keys\n");
    for ((_, owner), families) in by_owner {
        let header = ["Family", "Pattern", "Type", "TTL", "Role", "Description", "Old names"];
        text += &section(&owner.as_deref().map_or("No owner".into(), prose), header, families.into_iter().map(row));
    }
    let kinds = schema.kinds.iter().filter_map(|kind| match kind.def() {
        keyward_schema::KindDef::BuiltIn(_) => None,
        keyward_schema::KindDef::Values(values) => Some([prose(kind.name()), codes(values)]),
        keyward_schema::KindDef::Regex(regex) => Some([prose(kind.name()), format!("Matches {}", code(regex))]),
    });
    text += &section("Kinds", ["Kind", "Values"], kinds);
    let envs = schema.envs.iter().map(|env| {
        let only: Vec<_> =
            env.only.iter().map(|(name, values)| format!("{}: {}", prose(name), codes(values))).collect();
        [prose(&env.name), code(&env.prefix), only.join("; ")]
    });
    text += &section("Envs", ["Env", "Prefix", "Only"], envs);
    Generated { text, remarks: Vec::new() }
}

/// Nothing if there are no rows.
fn section<const N: usize>(title: &str, header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut rows = rows.peekable();
    if rows.peek().is_none() { String::new() } else { format!("\n## {title}\n\n{}", table(header, rows)) }
}

fn row(family: &Family) -> [String; 7] {
    let ttl = match family.ttl {
        TtlPolicy::Never => "never expires".into(),
        TtlPolicy::Midnight(_) => format!("until {}", family.ttl),
        _ => family.ttl.to_string(),
    };
    let old = |word: &'static str| move |old: &OldName| format!("{word} {}", code(&old.pattern.to_string()));
    let old_names: Vec<_> =
        family.was.iter().map(old("was")).chain(family.retired.iter().map(old("retired"))).collect();
    [
        prose(&family.name),
        code(&family.pattern.to_string()),
        if family.types.is_empty() { "any".into() } else { prose(&family.types.join(", ")) },
        prose(&ttl_policy(&ttl, family.jitter.as_millis() as u64)),
        family.role.map_or("", |role| role.name()).into(),
        prose(family.description.as_deref().unwrap_or_default()),
        old_names.join(", "),
    ]
}

fn codes(values: &[String]) -> String {
    values.iter().map(|value| code(value)).collect::<Vec<_>>().join(", ")
}
