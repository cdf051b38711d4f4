//! `use`: brings in the families of a preset.

use super::family::{FIELDS, MAX_FAMILIES};
use super::node::Value;
use super::{Loader, Node};
use crate::preset::{PRESETS, Preset};
use crate::{Kind, Kinds};

impl Loader {
    pub(super) fn read_uses(&mut self, node: &Node) {
        let choices: Vec<_> = PRESETS.iter().map(|preset| (preset.name, preset)).collect();
        for item in node.items() {
            if self.schema.families.len() > MAX_FAMILIES {
                return;
            }
            let name = if matches!(item.value, Value::Table(_)) { item.get("preset") } else { Some(item) };
            let name = self.or_report(&item.span, name.ok_or(r#"name the preset, as in { preset = "celery" }"#));
            if let Some(preset) = name.and_then(|name| self.choice(name, "preset", &choices)) {
                self.use_preset(preset, item);
            }
        }
    }

    fn use_preset(&mut self, preset: &Preset, options: &Node) {
        if matches!(options.value, Value::Table(_)) {
            let known: Vec<_> =
                ["preset", "prefix", "owner"].into_iter().chain(preset.list.map(|list| list.option)).collect();
            self.fields(options, &format!("preset `{}`", preset.name), &known);
        }
        let prefix = options.get("prefix").and_then(|node| self.exact_text(node)).unwrap_or(preset.default_prefix);
        let owner = options.get("owner").and_then(|node| self.text(node));
        let (path, text) = (format!("preset {}", preset.name), preset.text(prefix));
        if self.schema.files.iter().any(|file| file.path == path && file.text == text) {
            self.error(&options.span, format!("preset `{}` is used twice with the same prefix", preset.name))
                .help("keep one, or give each its own `prefix`");
            return;
        }
        let Some(document) = self.parse(path, &text) else { return };

        let mut kinds = Kinds::new(b':');
        if let Some(list) = preset.list {
            let mut values = self.strings(options.get(list.option));
            values.extend(list.defaults.iter().map(|value| value.to_string()));
            let Some(kind) = self.or_report(&options.span, Kind::values(list.kind, values)) else { return };
            kinds.add(kind);
        }
        let entries = document.get("kinds").map(|node| self.entries(node, "[kinds]")).unwrap_or_default();
        for kind in preset.kinds.get_or_init(|| entries.iter().map(|entry| self.read_kind(entry).into()).collect()) {
            kinds.add(kind.clone());
        }
        let stem = self.unused_stem(preset, prefix);
        let known = [&FIELDS[..], &["needs_type"]].concat();
        for entry in document.get("keys").map(|node| self.entries(node, "[keys]")).unwrap_or_default() {
            let fields = self.fields(&entry.node, "a family", &known);
            let Some(mut family) = self.read_family(entry, &fields, &kinds) else { continue };
            family.name = format!("{stem}.{}", family.name);
            family.owner = owner.map(str::to_owned);
            family.preset = Some(preset.name.into());
            family.needs_type = fields.get("needs_type").is_some_and(|node| self.flag(node));
            family.span = options.span.clone();
            self.schema.families.push(family);
        }
    }

    /// What stands before the names of a preset's families: `bullmq`, and for a further use `bullmq.jobs`.
    fn unused_stem(&self, preset: &Preset, prefix: &str) -> String {
        let word = prefix.replace(char::is_control, "");
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        let is_unused = |stem: &String| {
            let start = format!("{stem}.");
            !self.schema.families.iter().any(|family| family.preset.is_some() && family.name.starts_with(&start))
        };
        let by_prefix = (!word.is_empty()).then(|| format!("{}.{word}", preset.name));
        let by_number = (2..).map(|number| format!("{}.{number}", preset.name));
        let mut stems = [preset.name.into()].into_iter().chain(by_prefix).chain(by_number);
        stems.find(is_unused).expect("the numbers never run out")
    }
}
