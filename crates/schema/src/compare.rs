//! The changes between two schemas that strand stored keys or break their readers.

use std::mem::discriminant;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use keyward_core::Level;

use crate::overlap::first_matches;
use crate::{Diagnostic, Family, Form, Part, Pattern, PatternIndex, Role, Route, Schema, TtlPolicy};

/// Spans point into the files of `new`.
pub fn compare(old: &Schema, new: &Schema) -> Vec<Diagnostic> {
    let mut comparison = Comparison { old: Version::of(old), new: Version::of(new), found: Vec::new() };
    let shapes = |schema: &Schema| schema.routes.iter().map(|route| shape(schema, route)).collect::<Vec<_>>();
    let (old_shapes, new_shapes) = (shapes(old), shapes(new));
    let (was_there, is_there): (HashSet<_>, HashSet<_>) = (old_shapes.iter().collect(), new_shapes.iter().collect());
    let added = new.routes.iter().zip(&new_shapes).filter(|(_, shape)| !was_there.contains(shape));
    let added = PatternIndex::new(added.map(|(route, _)| new.pattern_of(route)), new.naming.separator);
    for (position, route) in old.routes.iter().enumerate() {
        let is_untouched =
            is_there.contains(&old_shapes[position]) && added.overlapping(old.pattern_of(route)).next().is_none();
        match comparison.new.family(&old.families[route.family].name) {
            Some(family) if is_untouched && route.form == Form::Current => {
                comparison.policies(&old.families[route.family], family);
            }
            _ if is_untouched => {}
            _ => comparison.follow(position),
        }
    }
    comparison.envs();
    comparison.found
}

/// Equal for two routes only if they claim the same keys in the same way.
fn shape(schema: &Schema, route: &Route) -> String {
    let pattern = schema.pattern_of(route);
    let kinds: String = pattern.params().map(|param| format!("\n{}", param.kind.hir())).collect();
    format!("{}\n{:?}\n{pattern}{kinds}", schema.families[route.family].name, discriminant(&route.form))
}

/// The pattern's literals, and where its parameters stand.
fn outline(pattern: &Pattern) -> Vec<Option<&[u8]>> {
    pattern.parts().iter().map(|part| if let Part::Literal(bytes) = part { Some(&bytes[..]) } else { None }).collect()
}

/// A schema, indexed for the questions that are asked about each route.
struct Version<'s> {
    schema: &'s Schema,
    routes: PatternIndex<'s>,
    families: HashMap<&'s str, &'s Family>,
}

impl<'s> Version<'s> {
    fn of(schema: &'s Schema) -> Self {
        let families = schema.families.iter().map(|family| (&*family.name, family)).collect();
        Self { schema, routes: schema.route_index(), families }
    }

    fn family(&self, name: &str) -> Option<&'s Family> {
        self.families.get(name).copied()
    }
}

struct Comparison<'s> {
    old: Version<'s>,
    new: Version<'s>,
    found: Vec<Diagnostic>,
}

impl Comparison<'_> {
    fn report(&mut self, level: Level, rule: &'static str, at: Option<&Family>, message: String, help: String) {
        let span = at.map(|family| family.span.clone());
        self.found.push(Diagnostic { rule: Some(rule), help: Some(help), ..Diagnostic::new(level, span, message) });
    }

    /// Reports what becomes of the keys of `old.routes[position]`.
    fn follow(&mut self, position: usize) {
        let (old, new) = (self.old.schema, self.new.schema);
        let route = &old.routes[position];
        let (before, pattern) = (&old.families[route.family], old.pattern_of(route));
        let (name, after) = (&before.name, self.new.family(&before.name));
        let above = self.old.routes.overlapping(pattern).take_while(|&other| other < position);
        let above: Vec<_> = above.map(|other| self.old.routes.pattern(other)).collect();
        let candidates: Vec<_> = self.new.routes.overlapping(pattern).map(|claimant| &new.routes[claimant]).collect();
        let candidate_patterns: Vec<_> = candidates.iter().map(|claimant| new.pattern_of(claimant)).collect();
        let Some(first_matches) = first_matches(pattern, &above, &candidate_patterns) else {
            let message = format!("the patterns around `{name}` are too intricate to compare");
            return self.report(
                Level::Error,
                "not-compared",
                after,
                message,
                "audit a dump with the new schema".into(),
            );
        };
        for (claimant, key) in first_matches {
            let key = key.escape_bytes().to_string();
            let Some(claimant) = claimant.map(|claimant| candidates[claimant]) else {
                self.stranded(route, &key);
                continue;
            };
            let family = &new.families[claimant.family];
            let is_same_data = family.name == *name || (after.is_none() && self.old.family(&family.name).is_none());
            match (route.form, claimant.form) {
                (Form::Current, Form::Current) if is_same_data => {
                    if family.name != *name {
                        let message = format!("the keys of `{name}` now belong to `{}`", family.name);
                        let help = "generated builders and reports use the new name".into();
                        self.report(Level::Note, "family-renamed", Some(family), message, help);
                    }
                    self.params(before, family);
                    self.policies(before, family);
                }
                (Form::Current, Form::Was(_) | Form::Retired(_)) if is_same_data || after.is_none() => {
                    let is_renamed = matches!(claimant.form, Form::Was(_));
                    let message = format!("keys of `{name}` such as `{key}` now have an old name");
                    // Renaming a cache would revive entries that were invalidated under the new name.
                    let command = if is_renamed && family.role != Some(Role::Cache) { "rename" } else { "purge" };
                    let help = format!("once nothing uses them under that name, run `keyward {command}`");
                    self.report(Level::Note, "keys-moved", Some(family), message, help);
                    if is_renamed {
                        self.policies(before, family);
                    }
                }
                (Form::Was(_), Form::Retired(_)) if is_same_data => {
                    let message = format!(
                        "`{pattern}` of `{name}` went from `was` to `retired`: keys such as `{key}` would be purged, not renamed"
                    );
                    let help = "if their data is still needed, run `keyward rename` with the old schema first".into();
                    self.report(Level::Warning, "old-name-changed", Some(family), message, help);
                }
                (Form::Retired(_), Form::Was(_)) if is_same_data => {
                    let message = format!(
                        "`{pattern}` of `{name}` went from `retired` to `was`: keys such as `{key}` would be renamed, not purged"
                    );
                    let help = "keep it under `retired` unless today's readers understand their data".into();
                    self.report(Level::Warning, "old-name-changed", Some(family), message, help);
                }
                _ if is_same_data => {}
                (form, _) => {
                    let level = if form == Form::Current { Level::Error } else { Level::Warning };
                    let message = format!("`{}` now claims keys of `{name}`, such as `{key}`", family.name);
                    let help = "stored keys would fall under its type, TTL and owner; keep the patterns apart".into();
                    self.report(level, "keys-reassigned", Some(family), message, help);
                }
            }
        }
    }

    fn stranded(&mut self, route: &Route, key: &str) {
        let (before, pattern) = (&self.old.schema.families[route.family], self.old.schema.pattern_of(route));
        let (name, after) = (&before.name, self.new.family(&before.name));
        let lost = format!("stored keys such as `{key}` would match nothing");
        let (level, rule, message, help) = match after {
            _ if route.form != Form::Current => (
                Level::Warning,
                "old-name-dropped",
                format!("`{name}` no longer has the old name `{pattern}`: {lost}"),
                "keep it until an audit finds none of its keys".into(),
            ),
            None => (
                Level::Error,
                "family-removed",
                format!("`{name}` was removed: {lost}"),
                format!("purge its keys first, or list `{pattern}` under `retired` in another family"),
            ),
            Some(after) if outline(&after.pattern) == outline(pattern) => {
                let mut pairs = pattern.params().zip(after.pattern.params());
                let narrowed = pairs.find(|(old, new)| !new.kind.contains(&old.kind));
                (
                    Level::Error,
                    "kind-narrowed",
                    format!("`{name}` takes fewer values for `{}`: {lost}", narrowed.map_or("", |(_, new)| &new.name)),
                    "widen the kind again, or list the old pattern under `retired` with a kind that covers it".into(),
                )
            }
            Some(_) => (
                Level::Error,
                "pattern-changed",
                format!("the pattern of `{name}` changed: {lost}"),
                format!("add `{pattern}` to `was` if the data is the same, or to `retired` if it is not"),
            ),
        };
        self.report(level, rule, after, message, help);
    }

    fn params(&mut self, before: &Family, after: &Family) {
        let moved = before.pattern.params().enumerate().find(|(index, param)| {
            outline(&before.pattern) == outline(&after.pattern)
                && after.pattern.param_index(&param.name).is_some_and(|now| now != *index)
        });
        if let Some((_, param)) = moved {
            let message =
                format!("`{}` moved within the pattern of `{}`: stored keys would be misread", param.name, after.name);
            let help = "give the new order a new literal, such as `v2`, and list the old pattern under `was`".into();
            self.report(Level::Error, "params-reordered", Some(after), message, help);
        }
    }

    fn policies(&mut self, before: &Family, after: &Family) {
        let name = &after.name;
        if !after.types.is_empty()
            && (before.types.is_empty() || !before.types.iter().all(|old| after.allows_type(old)))
        {
            let (level, old) = match before.types[..] {
                [] => (Level::Warning, "any".into()),
                _ => (Level::Error, before.types.join(" or ")),
            };
            let message = format!("the type of `{name}` changed from {old} to {}", after.types.join(" or "));
            let help = "readers get WRONGTYPE on stored keys; use a new pattern, and list the old one under `retired`";
            self.report(level, "type-changed", Some(after), message, help.into());
        }
        let is_never = |family: &Family| family.ttl == TtlPolicy::Never;
        if (is_never(before) && after.ttl.wants_ttl()) || (before.ttl.wants_ttl() && is_never(after)) {
            let message = format!("the TTL of `{name}` changed from {} to {}", before.ttl, after.ttl);
            let help = "stored keys keep what they have until `keyward fix-ttl` changes it".into();
            self.report(Level::Warning, "ttl-changed", Some(after), message, help);
        }
    }

    fn envs(&mut self) {
        for before in &self.old.schema.envs {
            let (name, prefix) = (&before.name, &before.prefix);
            let help = || "move or purge the env's keys first".to_owned();
            let Some(after) = self.new.schema.env(name) else {
                if !prefix.is_empty() && !self.new.schema.envs.iter().any(|env| env.prefix == *prefix) {
                    let message = format!("env `{name}` was removed: keys under `{prefix}` would match nothing");
                    self.report(Level::Warning, "env-changed", None, message, help());
                }
                continue;
            };
            if after.prefix != *prefix {
                let message = format!("the prefix of env `{name}` changed from {prefix:?} to {:?}", after.prefix);
                self.report(Level::Error, "env-changed", None, message, help());
            }
            for (param, values) in &after.only {
                if before.only.get(param).is_none_or(|old| old.iter().any(|value| !values.contains(value))) {
                    let message = format!("env `{name}` allows fewer values of `{param}`");
                    self.report(Level::Warning, "env-changed", None, message, help());
                }
            }
        }
    }
}
