//! Recognises libraries by the families that give them away.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use keyward_core::{ValueType, at_once};
use keyward_names::secrets;
use keyward_schema::preset::{PRESETS, Preset};
use keyward_schema::{BuiltIn, Classifier, Family, Kind, Part, Pattern, Schema, Verdict, load_text};
use memchr::memmem::Finder;

use super::toml_text::quoted;

/// Past this many prefixes, the "prefix" is really an id in some other application's names.
const MAX_PREFIXES: usize = 8;
/// A pattern with an open prefix is ambiguous, which makes long names slow to take apart.
const MAX_SAMPLE_LENGTH: usize = 500;
/// Stands where the prefix goes, while it is being looked for.
const MARKER: &str = "\u{1}";

type Sample<'n> = (&'n [u8], ValueType);

pub struct Recognised {
    /// The items of `use`, as TOML, each after its preset's name.
    pub uses: Vec<(&'static str, String)>,
    schema: Schema,
}

impl Recognised {
    /// Whether this family of a preset matches every name of the pattern.
    pub fn covers(&self, family: &str, pattern: &Pattern) -> bool {
        self.schema.family(family).is_some_and(|family| family.pattern.contains(pattern))
    }

    /// The pattern of a preset's family that matches all these names, and is narrower than their own `pattern`.
    pub fn narrower(&self, pattern: &Pattern, names: &[&[u8]]) -> Option<Pattern> {
        let mut ours = self.schema.families.iter().map(|family| &family.pattern);
        let fits = |ours: &&Pattern| {
            ours.matches(names[0])
                && !ours.contains(pattern)
                && pattern.contains(ours)
                && names.iter().all(|name| ours.matches(name))
        };
        ours.find(fits).cloned()
    }

    /// Gives the name of the preset family that claims a key.
    pub fn claimer(&self) -> impl FnMut(&[u8], ValueType) -> Option<String> {
        let mut classifier = Classifier::new(&self.schema, None);
        move |name, value_type| {
            let Verdict::Claimed { route, .. } = classifier.classify_typed(name, value_type.as_str()) else {
                return None;
            };
            let family = &self.schema.families[self.schema.routes[route as usize].family];
            family.allows_type(value_type.as_str()).then(|| family.name.clone())
        }
    }
}

fn load(uses: &[String]) -> Schema {
    load_text(Path::new(""), &format!("use = [{}]", uses.join(", ")), &[]).schema
}

/// Presets that `declared` already uses are left out.
pub fn recognise(samples: &[Sample<'_>], declared: &Schema) -> Recognised {
    let is_declared =
        |preset: &Preset| declared.families.iter().any(|family| family.preset.as_deref() == Some(preset.name));
    let all_names = bstr::join("\n", samples.iter().map(|(name, _)| name));
    let may_be_there = |preset: &Preset| preset.telltales.iter().any(|text| all_names.contains_str(text));
    let candidates = PRESETS.iter().filter(|preset| !is_declared(preset) && may_be_there(preset));
    // In a small audit, this takes longer than all the keys.
    let uses = at_once(candidates, |preset| {
        Vec::from_iter(uses_of(preset, samples).into_iter().map(|item| (preset.name, item)))
    })
    .concat();
    Recognised { schema: load(&Vec::from_iter(uses.iter().map(|(_, item)| item.clone()))), uses }
}

fn uses_of(preset: &Preset, samples: &[Sample<'_>]) -> Vec<String> {
    let schema = load(&[format!("{{ preset = {}, prefix = {} }}", quoted(preset.name), quoted(MARKER))]);
    let family = |name: &str| schema.family(&format!("{}.{name}", preset.name)).expect("signatures name real families");
    let strong = preset.signatures.iter().map(|signature| (signature, false));
    let mut prefixes = BTreeSet::new();
    for (signature, is_weak) in strong.chain(preset.weak_signatures.iter().map(|signature| (signature, true))) {
        let anchor = family(&signature[0]);
        let is_plausible = |prefix: &String| !is_weak || prefix.ends_with(&preset.default_prefix);
        let mut found: BTreeSet<String> = prefixes_of(anchor, preset, schema.kinds.built_in(BuiltIn::Any), samples)
            .into_iter()
            .filter(is_plausible)
            .collect();
        if found.len() > MAX_PREFIXES {
            found.clear();
        }
        for prefix in found.into_iter().chain([preset.default_prefix.clone()]) {
            if signature.iter().all(|name| matching(family(name), preset, &prefix, samples).next().is_some()) {
                prefixes.insert(prefix);
            }
        }
    }
    let uses = prefixes.into_iter().map(|prefix| {
        let mut options = Vec::new();
        if prefix != preset.default_prefix {
            options.push(format!("prefix = {}", quoted(&prefix)));
        }
        if let Some(list) = &preset.list
            && let Some(source) = &list.learned_from
        {
            // A more specific family may claim the key, as with the bindings of Celery's control commands.
            let (source, mut classifier) = (family(source), Classifier::new(&schema, None));
            let is_of_source = |value: &&[u8]| match classifier.classify(&source.pattern.build(|_| value)) {
                Verdict::Claimed { route, .. } => {
                    schema.families[schema.routes[route as usize].family].name == source.name
                }
                _ => false,
            };
            let values = matching(source, preset, &prefix, samples).filter(is_of_source).filter_map(plain_text);
            let values: BTreeSet<_> =
                values.filter(|value| !list.defaults.contains(value)).map(|value| quoted(&value)).collect();
            if (1..=200).contains(&values.len()) {
                options.push(format!("{} = [{}]", list.option, Vec::from_iter(values).join(", ")));
            }
        }
        match options.is_empty() {
            true => quoted(preset.name),
            false => format!("{{ preset = {}, {} }}", quoted(preset.name), options.join(", ")),
        }
    });
    uses.collect()
}

/// Text that is safe to write into a schema.
fn plain_text(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= 100 && text.trim() == *text)?;
    secrets::suspects(bytes).is_empty().then(|| text.into())
}

/// The family's pattern with `start` in place of the marker and its joiner. `None` if it takes no prefix.
fn with_start(family: &Family, preset: &Preset, start: Vec<Part>) -> Option<Pattern> {
    let marker = [MARKER, &preset.joiner].concat();
    let first = Part::Literal(family.pattern.literal_prefix().strip_prefix(marker.as_bytes())?.to_vec());
    Some(Pattern::from_parts(start.into_iter().chain([first]).chain(family.pattern.parts()[1..].iter().cloned())))
}

/// The parameters of each sample that has the family's type and matches `pattern`.
fn values_in<'n>(pattern: Pattern, family: &Family, samples: &[Sample<'n>]) -> impl Iterator<Item = Vec<&'n [u8]>> {
    let longest = Finder::new(pattern.literals().max_by_key(|text| text.len()).unwrap_or_default()).into_owned();
    let candidates = samples.iter().filter(move |(name, value_type)| {
        name.len() <= MAX_SAMPLE_LENGTH && longest.find(name).is_some() && family.allows_type(value_type.as_str())
    });
    candidates.filter_map(move |(name, _)| pattern.values(name))
}

/// The last parameter of each sample that is of this family under this prefix.
fn matching<'n>(
    family: &Family,
    preset: &Preset,
    prefix: &str,
    samples: &[Sample<'n>],
) -> impl Iterator<Item = &'n [u8]> {
    let start = if prefix.is_empty() { String::new() } else { [prefix, &preset.joiner].concat() };
    let pattern = with_start(family, preset, vec![Part::Literal(start.into())]).unwrap_or(family.pattern.clone());
    values_in(pattern, family, samples).map(|mut values| values.pop().unwrap_or_default())
}

fn prefixes_of(anchor: &Family, preset: &Preset, any: Arc<Kind>, samples: &[Sample<'_>]) -> BTreeSet<String> {
    let start = vec![Part::unnamed(any), Part::Literal(preset.joiner.clone().into())];
    let found = with_start(anchor, preset, start).into_iter().flat_map(|pattern| values_in(pattern, anchor, samples));
    found.map(|values| values[0]).collect::<BTreeSet<_>>().into_iter().filter_map(plain_text).collect()
}
