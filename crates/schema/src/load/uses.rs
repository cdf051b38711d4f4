//! `use`: brings in the families of a preset.

use super::family::{FIELDS, MAX_FAMILIES};
use super::node::Value;
use super::{Loader, Node};
use crate::preset::{FinishedJobs, PRESETS, Preset, PresetUse};
use crate::{Kind, Kinds, Part, Pattern};

const MAX_USES: usize = 5000;

/// The fields that only a preset's families have.
const PRESET_FIELDS: [&str; 3] = ["needs_type", "fallback", "finished_jobs"];

impl Loader {
    pub(super) fn read_uses(&mut self, node: &Node) {
        let choices: Vec<_> = PRESETS.iter().map(|preset| (preset.name, preset)).collect();
        for item in node.items() {
            if self.schema.families.len() > MAX_FAMILIES {
                return;
            }
            if self.schema.uses.len() == MAX_USES {
                self.error(&item.span, "the schema has more than the limit of 5,000 uses of presets");
                return;
            }
            let name = if matches!(item.value, Value::Table(_)) { item.get("preset") } else { Some(item) };
            let name = self.or_report(&item.span, name.ok_or(r#"name the preset, as in { preset = "celery" }"#));
            if let Some(preset) = name.and_then(|name| self.choice(name, "preset", &choices)) {
                self.use_preset(preset, item);
            }
        }
    }

    fn use_preset(&mut self, preset: &'static Preset, options: &Node) {
        if matches!(options.value, Value::Table(_)) {
            let list = preset.list.iter().map(|list| &*list.option);
            let known: Vec<_> = ["preset", "prefix", "owner"].into_iter().chain(list).collect();
            self.fields(options, &format!("preset `{}`", preset.name), &known);
        }
        let prefix = options.get("prefix").and_then(|node| self.exact_text(node)).unwrap_or(&preset.default_prefix);
        let listed = preset
            .list
            .iter()
            .flat_map(|list| self.strings(options.get(&list.option)).into_iter().chain(list.defaults.iter().cloned()));
        let mut used = PresetUse {
            listed: listed.collect(),
            preset,
            name: self.unused_name(preset, prefix),
            key_prefix: preset.key_prefix(prefix),
            owner: options.get("owner").and_then(|node| self.text(node)).filter(|o| !o.is_empty()).map(str::to_owned),
            families: Vec::new(),
            finished_jobs: Vec::new(),
        };
        let is_same = |other: &PresetUse| {
            other.preset.name == preset.name
                && (&other.key_prefix, &other.owner, &other.listed) == (&used.key_prefix, &used.owner, &used.listed)
        };
        if self.schema.uses.iter().any(is_same) {
            self.error(&options.span, format!("preset `{}` is used twice with the same prefix", preset.name))
                .help("keep one, or give each its own `prefix` or `owner`");
            return;
        }
        if self.read_preset_families(&mut used, options).is_some() {
            self.schema.uses.push(used);
        }
    }

    /// Adds the preset's families to the schema and to `used`. `None` after a mistake in the options.
    fn read_preset_families(&mut self, used: &mut PresetUse, options: &Node) -> Option<()> {
        let preset = used.preset;
        let document = self.parse(format!("preset {}", preset.name), &preset.tables(&used.key_prefix))?;
        let mut kinds = Kinds::new(b':');
        if let Some(list) = preset.list.as_ref().filter(|_| !used.listed.is_empty()) {
            kinds.add(self.or_report(&options.span, Kind::values(&list.kind, used.listed.clone()))?);
        }
        let entries = document.get("kinds").map(|node| self.entries(node, "[kinds]")).unwrap_or_default();
        for kind in preset.kinds.get_or_init(|| entries.iter().map(|entry| self.read_kind(entry).into()).collect()) {
            kinds.add(kind.clone());
        }

        let known = [&FIELDS[..], &PRESET_FIELDS].concat();
        let entries = self.entries(document.get("keys")?, "[keys]");
        for (place, entry) in entries.iter().enumerate() {
            let fields = self.fields(&entry.node, "a family", &known);
            let mut family = self.read_family(entry, &fields, &kinds)?;
            let earlier = self.schema.uses.iter().filter(|other| other.preset.name == preset.name);
            let mut namesakes = earlier.map(|other| other.families[place]);
            if let Some(shared) = namesakes.find(|&at| is_same(&self.schema.families[at].pattern, &family.pattern)) {
                used.families.push(shared);
                continue;
            }
            family.name = format!("{}.{}", used.name, family.name);
            family.owner = used.owner.clone();
            family.preset = Some(preset.name.into());
            family.needs_type = fields.get("needs_type").is_some_and(|node| self.flag(node));
            family.span = options.span.clone();
            if fields.get("fallback").is_some_and(|node| self.flag(node)) {
                self.fallback_families.insert(family.name.clone());
            }
            used.families.push(self.schema.families.len());
            self.schema.families.push(family);
        }

        for (entry, &family) in entries.iter().zip(&used.families) {
            let Some(node) = entry.node.get("finished_jobs") else { continue };
            let fields = self.fields(node, "`finished_jobs`", &["limited_by", "ids_of"]);
            let choices: Vec<_> = entries.iter().map(|entry| &*entry.name).zip(used.families.clone()).collect();
            let ids_of = fields.get("ids_of").and_then(|node| self.choice(node, "family", &choices));
            let setting = self.or_report(&node.span, fields.get("limited_by").ok_or("`limited_by` is missing"))?;
            used.finished_jobs.push(FinishedJobs { family, ids_of, limited_by: self.text(setting)?.into() });
        }
        Some(())
    }

    /// What stands before the names of a preset's families: `bullmq`, and for a further use `bullmq.jobs`.
    fn unused_name(&self, preset: &Preset, prefix: &str) -> String {
        let word = prefix.replace(char::is_control, "");
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        let by_prefix = (!word.is_empty()).then(|| format!("{}.{word}", preset.name));
        let by_number = (2..).map(|number| format!("{}.{number}", preset.name));
        let mut names = [preset.name.into()].into_iter().chain(by_prefix).chain(by_number);
        names.find(|name| self.schema.uses.iter().all(|used| used.name != *name)).expect("the numbers never run out")
    }
}

/// Whether two patterns have the same literals and the same kinds.
fn is_same(a: &Pattern, b: &Pattern) -> bool {
    a.parts().len() == b.parts().len()
        && a.parts().iter().zip(b.parts()).all(|pair| match pair {
            (Part::Literal(a), Part::Literal(b)) => a == b,
            (Part::Param(a), Part::Param(b)) => a.kind.def() == b.kind.def(),
            _ => false,
        })
}
