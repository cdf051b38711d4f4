//! Writes the inferred families as a schema file.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use keyward_schema::{KindDef, Schema, load_text, units};

use super::families::Family;
use super::presets::Recognised;
use super::spellings::Spellings;
use crate::tally::Tally;
use crate::{ValueType, words};

/// The words in a name that suggest each role.
pub const ROLE_WORDS: [(&str, &[&str]); 3] = [
    ("lock", &["lock", "mutex"]),
    ("queue", &["queue"]),
    ("counter", &["counter", "limit", "limiter", "ratelimit", "quota", "throttle"]),
];

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", "))
}

pub struct Draft<'a> {
    pub families: &'a [Family],
    pub presets: &'a Recognised,
    pub separator: u8,
    pub declared: Option<&'a Schema>,
}

impl Draft<'_> {
    /// The schema before any key has been counted into it: its patterns, with no types or policies.
    pub fn load(&self) -> Schema {
        let families: Vec<_> = self.families.iter().collect();
        let mut text = self.preamble(&families, true);
        families.iter().for_each(|family| text += &format!("\n{}{}", heading(family), judgements(family, None)));
        let loaded = load_text(Path::new(""), &text, &[]);
        assert!(loaded.errors().next().is_none(), "the inferred schema is invalid: {:?}", loaded.errors().next());
        loaded.schema
    }

    /// `schema` is what [`load`](Self::load) gave, and `tallies` are those of its families.
    pub fn text(&self, schema: &Schema, tallies: &[Tally]) -> String {
        // The schema lists our families first, in our order. One may have lost all its keys to more specific ones.
        let rows = self.families.iter().zip(&schema.families).zip(tallies).filter(|(_, tally)| tally.keys() > 0);
        let rows: Vec<_> = rows.collect();
        let mut text = String::from(match self.declared {
            None => {
                "# Inferred by keyward. Time left only shows that a TTL exists: put in the real durations, then owners.\n"
            }
            Some(_) => "# What the schema lacks, inferred by keyward. Edit it, and list this file under `include`.\n",
        });
        let mut by_preset: BTreeMap<&str, u64> = BTreeMap::new();
        for (family, tally) in schema.families.iter().zip(tallies) {
            family.preset.iter().for_each(|preset| *by_preset.entry(preset).or_default() += tally.keys());
        }
        by_preset.iter().for_each(|(preset, &keys)| {
            _ = writeln!(text, "# Preset {preset} claims {}.", units::counted(keys, "key"))
        });
        text +=
            &self.preamble(&rows.iter().map(|((family, _), _)| *family).collect::<Vec<_>>(), self.declared.is_none());
        let declared = self.declared.iter().flat_map(|schema| &schema.families);
        let spellings = Spellings::new(declared.chain(rows.iter().map(|((_, loaded), _)| *loaded)));
        for ((family, loaded), tally) in rows {
            _ = writeln!(text, "\n# {}", observed(tally));
            let alike = spellings.like(loaded);
            if !alike.is_empty() {
                _ = writeln!(
                    text,
                    "# Another spelling of {}? Then move this pattern to its `was`.",
                    alike.join(" or ")
                );
            }
            text += &(heading(family) + &judgements(family, Some(tally)));
        }
        text
    }

    fn preamble(&self, families: &[&Family], is_root: bool) -> String {
        let mut text = String::from("version = 1\n");
        if !self.presets.uses.is_empty() {
            _ = writeln!(text, "use = [\n  {},\n]", self.presets.uses.join(",\n  "));
        }
        if is_root && self.separator != b':' {
            _ = writeln!(text, "\n[naming]\nseparator = {}", quoted(&char::from(self.separator).to_string()));
        }
        let kinds =
            families.iter().flat_map(|family| family.pattern.params()).filter_map(|param| match param.kind.def() {
                KindDef::BuiltIn(_) => None,
                KindDef::Values(values) => Some((param.kind.name(), list(values))),
                KindDef::Regex(source) => Some((param.kind.name(), format!("{{ regex = {} }}", quoted(source)))),
            });
        for (index, (name, definition)) in kinds.collect::<BTreeMap<_, _>>().into_iter().enumerate() {
            _ = writeln!(text, "{}{name} = {definition}", if index == 0 { "\n[kinds]\n" } else { "" });
        }
        text
    }
}

fn heading(family: &Family) -> String {
    let name = if family.name.is_ascii() { family.name.clone() } else { quoted(&family.name) };
    format!("[keys.{name}]\npattern = {}\n", quoted(&family.pattern.to_string()))
}

fn observed(tally: &Tally) -> String {
    let mut text = units::counted(tally.keys(), "key");
    tally.all.memory().inspect(|&memory| _ = write!(text, ", {}", units::size(memory)));
    if tally.no_ttl == tally.keys() {
        return text + ", no TTL";
    }
    let [least, most] = [tally.time_left.min_ms, tally.time_left.max_ms].map(units::rough_duration);
    _ = if least == most { write!(text, ", {most} left") } else { write!(text, ", {least} to {most} left") };
    if tally.no_ttl > 0 {
        _ = write!(text, ", {} with no TTL", units::count(tally.no_ttl));
    }
    text
}

/// Where nearly all keys agree, that is the policy, and the few that don't are left to be found.
fn judgements(family: &Family, tally: Option<&Tally>) -> String {
    let mut text = String::new();
    if let Some(tally) = tally {
        let types = tally.types_by_count().into_iter().filter(|&(_, keys)| keys * 50 > tally.keys());
        let types: Vec<ValueType> = types.map(|(value_type, _)| value_type).collect();
        _ = match &types[..] {
            _ if types.is_empty() || types.contains(&ValueType::Unknown) => Ok(()),
            [only] => writeln!(text, "type = {}", quoted(only.as_str())),
            _ => writeln!(text, "type = {}", list(types.iter().map(ValueType::as_str))),
        };
        _ = writeln!(text, "ttl = {}", quoted(if tally.no_ttl * 10 <= tally.keys() { "required" } else { "any" }));
    }
    // A wrong `cache` would invite deleting the keys, so that role is never guessed.
    let words = words::of_pattern(&family.pattern);
    if let Some((role, _)) =
        ROLE_WORDS.iter().find(|(_, known)| words.iter().any(|word| known.contains(&word.trim_end_matches('s'))))
    {
        _ = writeln!(text, "role = {}", quoted(role));
    }
    if !family.sensitive.is_empty() {
        _ = writeln!(text, "sensitive = {}", list(&family.sensitive));
    }
    text
}
