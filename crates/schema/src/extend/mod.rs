//! Adds families to a schema file, with the kinds and presets that come with them.
//!
//! The file's own text is never rewritten. New text is only inserted into it, so its comments, order, quotes and line
//! endings stay as they are.

mod addition;
mod insertions;

use std::collections::BTreeMap;
use std::path::Path;

use bstr::ByteSlice;
use keyward_core::Level;

use crate::load::MAX_BYTES;
use crate::{Case, Diagnostic, Form, Schema, load_text, route_name};
use addition::Addition;
use insertions::Insertions;

/// A schema file with something added.
#[derive(Debug)]
pub struct Extended {
    /// The whole file. It is the old text if nothing was added.
    pub text: String,
    /// The names of the new families.
    pub families: Vec<String>,
    /// The names of the newly used presets.
    pub presets: Vec<&'static str>,
    /// The families that can't stand beside the schema's own, each with the reason.
    pub left_out: BTreeMap<String, String>,
}

/// How the caller checks a schema, so that what is added passes the same check.
#[derive(Clone, Copy)]
pub struct Checks<'a> {
    /// The names that `[rules]` may set.
    pub rule_names: &'a [&'a str],
    /// Applies the rules to a schema that has loaded.
    pub rules: fn(&Schema) -> Vec<Diagnostic>,
    /// Gives the house style of a schema's families, for a file that gets its first ones.
    pub house_style: fn(&Schema) -> Case,
}

/// Adds `addition`, which is a schema with only `use`, `[kinds]` and `[keys]`, to `text`, which is the file at `path`.
///
/// A family is left out if it would be an error, or would take keys from a family or an old name that is there.
pub fn extend(path: &Path, text: &str, addition: &str, checks: Checks<'_>) -> Result<Extended, String> {
    let before = load_text(path, text, checks.rule_names);
    if let Some(error) = before.errors().next() {
        return Err(format!("it has an error: {}", error.message));
    }
    let before = before.schema;
    let mut addition = Addition::new(addition, &before)?;
    let may_set_case = before.families.iter().all(|family| family.preset.is_some());
    let (mut case, mut left_out) = (None, BTreeMap::new());
    loop {
        let mut insertions = Insertions::new(text)?;
        if let Some(case) = case.filter(|&case| case != Case::default() && !addition.families.is_empty()) {
            insertions.set_case(case);
        }
        insertions.add_uses(addition.uses.iter().map(|(_, item)| item))?;
        insertions.add_kinds(addition.used_kinds());
        insertions.add_families(&addition.families);
        let text = insertions.finish();
        let after = load_text(path, &text, checks.rule_names);
        if text.len() + after.schema.files[1..].iter().map(|file| file.text.len()).sum::<usize>() > MAX_BYTES {
            return Err("the schema would be larger than the limit of 8 MiB".into());
        }
        if may_set_case && case.is_none() {
            case = Some((checks.house_style)(&after.schema));
            continue;
        }
        let names: Vec<_> = addition.families.iter().map(|family| family.name.clone()).collect();
        let misfits = misfits(&after.schema, &names, after.errors().chain(&(checks.rules)(&after.schema)));
        if misfits.is_empty() {
            if let Some(error) = after.errors().next() {
                return Err(format!("the result would have an error: {}", error.message));
            }
            let presets = addition.uses.iter().map(|&(preset, _)| preset).collect();
            return Ok(Extended { text, families: names, presets, left_out });
        }
        addition.families.retain(|family| !misfits.contains_key(&family.name));
        left_out.extend(misfits);
    }
}

/// Those of the `new` families that an error points at, or that take keys from the user's own, each with the reason.
fn misfits<'d>(
    schema: &Schema,
    new: &[String],
    diagnostics: impl Iterator<Item = &'d Diagnostic>,
) -> BTreeMap<String, String> {
    let new: BTreeMap<usize, &String> =
        new.iter().filter_map(|name| Some((*schema.family_by_name.get(name)?, name))).collect();
    let mut misfits = BTreeMap::new();
    for error in diagnostics.filter(|diagnostic| diagnostic.level == Level::Error) {
        let mut spans = error.span.iter().chain(error.related.iter().map(|(span, _)| span));
        let blamed = spans.find_map(|span| new.iter().find(|(index, _)| schema.families[**index].span == *span));
        if let Some((_, &name)) = blamed {
            let rule = error.rule.map(|rule| format!(" ({rule})")).unwrap_or_default();
            misfits.entry(name.clone()).or_insert(error.message.clone() + &rule);
        }
    }
    let index = schema.route_index();
    for (rank, route) in schema.routes.iter().enumerate().filter(|(_, route)| route.form == Form::Current) {
        let Some(&name) = new.get(&route.family) else { continue };
        let pattern = schema.pattern_of(route);
        let beaten = index.overlapping(pattern).filter(|&other| other > rank).map(|other| &schema.routes[other]);
        for other in beaten.filter(|other| !new.contains_key(&other.family)) {
            let family = &schema.families[other.family];
            if let Some(key) = pattern.common_key(schema.pattern_of(other)).filter(|_| family.preset.is_none()) {
                let (key, owner) = (key.escape_bytes(), route_name(schema, other));
                let reason = format!("`{pattern}` would take keys such as `{key}` from `{owner}`");
                misfits.entry(name.clone()).or_insert(reason);
            }
        }
    }
    misfits
}
