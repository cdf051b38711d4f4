//! The key catalogue: a Markdown table for each owner.

use std::collections::BTreeMap;

use keyward_schema::{Family, OldName, Schema, TtlPolicy, units};
use keyward_view::text::safe;

use crate::{GENERATED_MARK, Generated};

pub fn generate(schema: &Schema) -> Generated {
    let mut by_owner: BTreeMap<_, Vec<&Family>> = BTreeMap::new();
    for family in &schema.families {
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

/// Nothing if there are no rows. A column that is empty throughout is left out.
fn section<const N: usize>(title: &str, header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.collect();
    let shown: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let line = |row: &[String; N]| {
        format!("| {} |\n", shown.iter().map(|&column| &*row[column]).collect::<Vec<_>>().join(" | "))
    };
    let top = [header.map(String::from), header.map(|_| "---".into())];
    if rows.is_empty() {
        String::new()
    } else {
        format!("\n## {title}\n\n") + &top.iter().chain(&rows).map(line).collect::<String>()
    }
}

fn row(family: &Family) -> [String; 7] {
    let mut ttl = match family.ttl {
        TtlPolicy::Never => "never expires".into(),
        TtlPolicy::Midnight(_) => format!("until {}", family.ttl),
        _ => family.ttl.to_string(),
    };
    if !family.jitter.is_zero() {
        ttl += &format!(" + up to {}", units::exact_duration(family.jitter));
    }
    let old = |word: &'static str| move |old: &OldName| format!("{word} {}", code(&old.pattern.to_string()));
    let old_names: Vec<_> =
        family.was.iter().map(old("was")).chain(family.retired.iter().map(old("retired"))).collect();
    [
        prose(&family.name),
        code(&family.pattern.to_string()),
        if family.types.is_empty() { "any".into() } else { prose(&family.types.join(", ")) },
        prose(&ttl),
        family.role.map_or("", |role| role.name()).into(),
        prose(family.description.as_deref().unwrap_or_default()),
        old_names.join(", "),
    ]
}

/// Text that stays text in a table's cell.
fn prose(text: &str) -> String {
    let characters: Vec<char> = safe(&text.split_whitespace().collect::<Vec<_>>().join(" ")).chars().collect();
    let escaped = characters.iter().enumerate().flat_map(|(at, &character)| {
        let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
        let is_inside_word = character == '_' && at > 0 && is_letter(at - 1) && is_letter(at + 1);
        (r"\`*_[]<>|&#~$".contains(character) && !is_inside_word).then_some('\\').into_iter().chain([character])
    });
    escaped.collect()
}

fn code(text: &str) -> String {
    // Renderers disagree on a backslash before a bar inside a code span.
    if text.is_empty() || text.contains('`') || text.contains(r"\|") {
        return prose(text);
    }
    format!("`{}`", safe(text).replace('|', r"\|"))
}

fn codes(values: &[String]) -> String {
    values.iter().map(|value| code(value)).collect::<Vec<_>>().join(", ")
}
