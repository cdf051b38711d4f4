//! Writes the inferred families as a schema file.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use keyward_core::{ValueType, units};
use keyward_names::words;
use keyward_schema::{Case, DateSpelling, KindDef, Pattern, Schema, load_text};

use super::families::Family;
use super::presets::Recognised;
use super::spellings::Spellings;
use crate::Observed;
use crate::toml_text::{list, quoted};

/// The words in a name that suggest each role.
pub const ROLE_WORDS: [(&str, &[&str]); 3] = [
    ("lock", &["lock", "mutex"]),
    ("queue", &["queue"]),
    ("counter", &["counter", "limit", "limiter", "ratelimit", "quota", "throttle"]),
];

/// Words in the names of keys that are meant to expire.
const EXPIRING_WORDS: [&str; 7] = ["cache", "captcha", "limit", "ratelimit", "cooldown", "session", "lock"];

/// Why the keys of an undeclared family should all have a TTL, if they should. `missing-ttl` and the inferred schema
/// both go by this, so that adopting the schema keeps the finding.
pub fn reason_to_expect_ttl(pattern: &Pattern, tally: &Observed) -> Option<String> {
    let (keys, expiring) = (tally.keys, tally.expiring);
    if expiring * 5 >= keys * 4 {
        return Some(format!("{}% of the family expires", expiring * 100 / keys.max(1)));
    }
    let words = words::of_pattern(pattern);
    let says = |known: &&str| words.iter().any(|word| word.strip_suffix('s').unwrap_or(word) == *known);
    EXPIRING_WORDS.into_iter().find(says).map(|word| format!("its name says {word}"))
}

pub struct Draft<'a> {
    pub families: &'a [Family],
    pub presets: &'a Recognised,
    pub separator: u8,
    pub declared: Option<&'a Schema>,
}

impl Draft<'_> {
    /// The schema before any key has been counted into it: its patterns, with no types or policies. `None` if it
    /// is past one of a schema's limits.
    pub fn load(&self) -> Option<Schema> {
        let families: Vec<_> = self.families.iter().collect();
        let mut text = self.preamble(&families, |_| true, Some(Case::default()));
        families.iter().for_each(|family| text += &format!("\n{}{}", heading(family), judgements(family, None)));
        let loaded = load_text(Path::new(""), &text, &[]);
        let is_valid = loaded.errors().next().is_none();
        is_valid.then_some(loaded.schema)
    }

    /// `schema` is what [`load`](Self::load) gave, and `tallies` are those of its families.
    pub fn text(&self, schema: &Schema, tallies: &[Observed]) -> String {
        // The schema lists our families first, in our order. One may have lost all its keys to more specific ones.
        let rows = self.families.iter().zip(&schema.families).zip(tallies).filter(|(_, tally)| tally.keys > 0);
        let rows: Vec<_> = rows.collect();
        let mut text = String::from(match self.declared {
            None => {
                "# Inferred by keyward. Time left only shows that a TTL exists: put in the real durations, then owners.\n"
            }
            Some(_) => "# What the schema lacks, inferred by keyward. Edit it, and list this file under `include`.\n",
        });
        let mut by_preset: BTreeMap<&str, u64> = BTreeMap::new();
        for (family, tally) in schema.families.iter().zip(tallies) {
            family.preset.iter().for_each(|preset| *by_preset.entry(preset).or_default() += tally.keys);
        }
        // A preset that got no key here would take some from our families, and lose their findings.
        by_preset.retain(|_, keys| *keys > 0);
        by_preset.iter().for_each(|(preset, &keys)| {
            _ = writeln!(text, "# Preset {preset} claims {}.", units::counted(keys, "key"))
        });
        let families: Vec<_> = rows.iter().map(|((family, _), _)| *family).collect();
        let case = self.declared.is_none().then_some(schema.naming.case);
        text += &self.preamble(&families, |preset| by_preset.contains_key(preset), case);
        let declared = self.declared.iter().flat_map(|schema| &schema.families);
        let spellings = Spellings::new(declared.chain(rows.iter().map(|((_, loaded), _)| *loaded)));
        // Keys that were tallied on the way may go to a narrower family once the schema is adopted.
        let exposed = rows.iter().filter(|((family, _), tally)| !family.counted.is_empty() && tally.has_credential);
        let exposed: Vec<&Pattern> = exposed.map(|((family, _), _)| &family.pattern).collect();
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
            // `sensitive` would silence the finding of a credential. The masker hides such values without it.
            let may_get_credential = || exposed.iter().any(|other| other.common_key(&family.pattern).is_some());
            if !family.sensitive.is_empty() && !tally.has_credential && !may_get_credential() {
                _ = writeln!(text, "sensitive = {}", list(&family.sensitive));
            }
        }
        text
    }

    /// What comes before the families. An addition to a schema has no `[naming]`, and so no `case`.
    fn preamble(&self, families: &[&Family], is_used: impl Fn(&str) -> bool, case: Option<Case>) -> String {
        let mut text = String::from("version = 1\n");
        let uses: Vec<_> =
            self.presets.uses.iter().filter(|(preset, _)| is_used(preset)).map(|(_, item)| &**item).collect();
        if !uses.is_empty() {
            _ = writeln!(text, "use = [\n  {},\n]", uses.join(",\n  "));
        }
        if let Some(case) = case.filter(|&case| case != Case::default() || self.separator != b':') {
            text += "\n[naming]\n";
            if self.separator != b':' {
                _ = writeln!(text, "separator = {}", quoted(&char::from(self.separator).to_string()));
            }
            if case != Case::default() {
                _ = writeln!(text, "case = {}", quoted(case.name()));
            }
        }
        let kinds =
            families.iter().flat_map(|family| family.pattern.params()).filter_map(|param| match param.kind.def() {
                KindDef::BuiltIn(_) => None,
                _ if DateSpelling::of(&param.kind).is_some() => None,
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

fn observed(tally: &Observed) -> String {
    let mut text = units::counted(tally.keys, "key");
    tally.memory.inspect(|&memory| _ = write!(text, ", {}", units::size(memory)));
    if tally.expiring == 0 {
        return text + ", no TTL";
    }
    let [least, most] = tally.time_left_ms.map(units::rough_duration);
    _ = if least == most { write!(text, ", {most} left") } else { write!(text, ", {least} to {most} left") };
    if tally.expiring < tally.keys {
        _ = write!(text, ", {} with no TTL", units::count(tally.keys - tally.expiring));
    }
    text
}

/// Where nearly all keys agree, that is the policy, and the few that don't are left to be found.
fn judgements(family: &Family, tally: Option<&Observed>) -> String {
    let mut text = String::new();
    if let Some(tally) = tally {
        let types = tally.types.iter().copied().filter(|&(_, keys)| keys * 50 > tally.keys);
        let types: Vec<ValueType> = types.map(|(value_type, _)| value_type).collect();
        _ = match &types[..] {
            _ if types.is_empty() || types.contains(&ValueType::Unknown) => Ok(()),
            [only] => writeln!(text, "type = {}", quoted(only.as_str())),
            _ => writeln!(text, "type = {}", list(types.iter().map(ValueType::as_str))),
        };
        let wants_ttl = reason_to_expect_ttl(&family.pattern, tally).is_some();
        _ = writeln!(text, "ttl = {}", quoted(if wants_ttl { "required" } else { "any" }));
    }
    // A wrong `cache` would invite deleting the keys, so that role is never guessed.
    let words = words::of_pattern(&family.pattern);
    if let Some((role, _)) =
        ROLE_WORDS.iter().find(|(_, known)| words.iter().any(|word| known.contains(&word.trim_end_matches('s'))))
    {
        _ = writeln!(text, "role = {}", quoted(role));
    }
    text
}
