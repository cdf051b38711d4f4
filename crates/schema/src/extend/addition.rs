//! Reads the text of an addition, drops what the schema has, and gives the rest names that are free.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, Value};

use crate::{Schema, load_text};

/// What a schema lacks.
pub struct Addition {
    /// The items of `use`, each after its preset's name.
    pub uses: Vec<(&'static str, Value)>,
    kinds: Vec<(String, Value)>,
    /// In the order of the text.
    pub families: Vec<NewFamily>,
}

/// A `[keys.NAME]` table of an addition.
pub struct NewFamily {
    /// A name that the schema doesn't have.
    pub name: String,
    /// The comments and blank lines above it.
    pub comments: String,
    /// Its fields.
    pub table: Table,
    /// The kinds that its pattern names.
    kinds: Vec<String>,
}

impl Addition {
    /// The part of `text` that `schema` lacks.
    pub fn new(text: &str, schema: &Schema) -> Result<Self, String> {
        let document: DocumentMut = text.parse().map_err(|error| format!("the addition is not TOML: {error}"))?;
        if let Some((name, _)) = document.iter().find(|(name, _)| !["version", "use", "kinds", "keys"].contains(name)) {
            return Err(format!("an addition can't have `{name}`"));
        }
        let entries =
            |section| document.get(section).and_then(Item::as_table_like).into_iter().flat_map(|it| it.iter());
        let mut addition = Self { uses: Vec::new(), kinds: Vec::new(), families: Vec::new() };
        for item in document.get("use").map(bare).transpose()?.iter().flat_map(items) {
            addition.add_use(item, schema)?;
        }

        let mut taken: BTreeSet<String> = schema.kinds.iter().map(|kind| kind.name().to_ascii_lowercase()).collect();
        let mut kind_names = BTreeMap::new();
        for (name, item) in entries("kinds") {
            let definition = bare(item)?;
            let alone = load_alone(&format!("kinds.new = {definition}"))?;
            let kind = alone.kinds.get("new").expect("it has loaded");
            let is_same = |known: &&std::sync::Arc<crate::Kind>| known.def() == kind.def();
            let same = schema.kinds.get(name).filter(is_same).or_else(|| schema.kinds.iter().find(is_same));
            let new_name = same.map_or_else(|| take_name(name, &mut taken), |same| same.name().into());
            addition.kinds.extend(same.is_none().then(|| (new_name.clone(), definition)));
            kind_names.insert(name, new_name);
        }

        // A family that is called `OWNER.NAME` is `NAME` in its file.
        let short_names =
            schema.families.iter().filter_map(|it| it.name.strip_prefix(it.owner.as_ref()?)?.strip_prefix('.'));
        let mut taken =
            schema.families.iter().map(|family| &*family.name).chain(short_names).map(String::from).collect();
        for (name, item) in entries("keys") {
            let mut table = item.clone().into_table().map_err(|_| format!("family `{name}` is not a table"))?;
            let comments = table.decor().prefix().and_then(|text| text.as_str()).unwrap_or("\n").into();
            let old = table.get("pattern").and_then(Item::as_str).ok_or(format!("family `{name}` has no pattern"))?;
            let (pattern, kinds) = with_kinds_renamed(old, &kind_names);
            if pattern != old {
                table["pattern"] = toml_edit::value(pattern);
            }
            addition.families.push(NewFamily { name: take_name(name, &mut taken), comments, table, kinds });
        }
        Ok(addition)
    }

    fn add_use(&mut self, mut item: Value, schema: &Schema) -> Result<(), String> {
        item.decor_mut().clear();
        let new = load_alone(&format!("use = [{item}]"))?.uses.remove(0);
        let is_there = schema.uses.iter().any(|old| {
            (old.preset.name, &old.key_prefix) == (new.preset.name, &new.key_prefix)
                && new.listed.iter().all(|value| old.listed.contains(value))
        });
        self.uses.extend((!is_there).then_some((new.preset.name, item)));
        Ok(())
    }

    /// The new kinds that the families name, with their definitions.
    pub fn used_kinds(&self) -> Vec<(String, Value)> {
        let used: BTreeSet<_> = self.families.iter().flat_map(|family| &family.kinds).collect();
        self.kinds.iter().filter(|(name, _)| used.contains(name)).cloned().collect()
    }
}

/// The item as a value with no space or comment around it.
fn bare(item: &Item) -> Result<Value, String> {
    let mut value = item.clone().into_value().map_err(|_| "the addition has an empty item")?;
    value.decor_mut().clear();
    Ok(value)
}

/// The items of a list; anything else is a list of one.
fn items(value: &Value) -> Vec<Value> {
    value.as_array().map_or_else(|| vec![value.clone()], |list| list.iter().cloned().collect())
}

fn load_alone(text: &str) -> Result<Schema, String> {
    let loaded = load_text(Path::new(""), text, &[]);
    let error = loaded.errors().next().map(|error| format!("the addition has an error: {}", error.message));
    error.map_or(Ok(loaded.schema), Err)
}

/// `name`, or else `name_2` and so on: the first that is not yet in `taken`.
fn take_name(name: &str, taken: &mut BTreeSet<String>) -> String {
    let mut names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
    names.find(|name| taken.insert(name.clone())).expect("the numbers never run out")
}

/// The pattern's text with the kinds in `new_names` renamed, and the names that those have in it.
fn with_kinds_renamed(pattern: &str, new_names: &BTreeMap<&str, String>) -> (String, Vec<String>) {
    let (mut text, mut kinds) = (String::new(), Vec::new());
    for piece in pattern.split_inclusive('}') {
        // Braces are literal in pairs, so it takes an odd number of them to open a parameter.
        let parameter = piece.strip_suffix('}').filter(|piece| piece.matches('{').count() % 2 == 1);
        let parts = parameter.and_then(|piece| piece.rsplit_once(':')).filter(|(_, kind)| !kind.contains('{'));
        match parts.and_then(|(start, kind)| Some((start, new_names.get(kind.trim())?))) {
            Some((start, kind)) => {
                text += &format!("{start}:{kind}}}");
                kinds.push(kind.clone());
            }
            None => text += piece,
        }
    }
    (text, kinds)
}
