//! `[keys.NAME]`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::tz::{self, TimeZone};
use keyward_core::{nearest, units};

use super::node::{Field, Fields, Value, is_spelling_of};
use super::{Loader, Node};
use crate::{Family, Kinds, OldName, Param, Pattern, Role, Span, TtlPolicy};

const MAX_MISTAKES: usize = 1000;
pub const MAX_FAMILIES: usize = 10_000;

pub const FIELDS: [&str; 14] = [
    "pattern",
    "type",
    "ttl",
    "jitter",
    "role",
    "owner",
    "description",
    "was",
    "retired",
    "sensitive",
    "together",
    "max_value",
    "max_elements",
    "max_memory",
];

/// What people write, and what TYPE answers for it.
pub const TYPES: [(&str, &str); 20] = [
    ("string", "string"),
    ("list", "list"),
    ("set", "set"),
    ("zset", "zset"),
    ("hash", "hash"),
    ("stream", "stream"),
    ("array", "array"),
    ("vectorset", "vectorset"),
    ("pathhash", "pathhash"),
    ("sorted set", "zset"),
    ("sorted_set", "zset"),
    ("sortedset", "zset"),
    ("geo", "zset"),
    ("bitmap", "string"),
    ("hyperloglog", "string"),
    ("json", "ReJSON-RL"),
    ("ReJSON-RL", "ReJSON-RL"),
    ("timeseries", "TSDB-TYPE"),
    ("graphdata", "graphdata"),
    ("sortedint", "sortedint"),
];

impl Loader {
    pub(super) fn read_families(&mut self, node: &Node) {
        let kinds = self.schema.kinds.clone();
        let entries = self.entries(node, "[keys]");
        if self.schema.families.len() + entries.len() > MAX_FAMILIES {
            self.error(&entries[0].span, "the schema has more than the limit of 10,000 families");
            self.is_past_a_limit = true;
            return;
        }
        for entry in entries {
            if self.has_too_many_mistakes(&entry.span) {
                return;
            }
            let fields = self.fields(&entry.node, "a family", &FIELDS);
            match self.read_family(entry, &fields, &kinds) {
                Some(family) => self.schema.families.push(family),
                None => self.broken_families.push(entry.name.clone()),
            }
        }
    }

    pub(super) fn read_family(&mut self, entry: &Field, fields: &Fields<'_>, kinds: &Kinds) -> Option<Family> {
        let name = entry.name.clone();
        if name.trim().is_empty() || name.contains(char::is_control) {
            self.error(&entry.span, "a family's name can't be empty or hold control characters");
        }
        let types = self.texts(fields.get("type"));
        let types = match types[..] {
            [(any, _)] if is_spelling_of(any, "any") => Vec::new(),
            _ => types.into_iter().filter_map(|(text, span)| self.read_type(text, span)).collect(),
        };
        let ttl = fields.get("ttl").map_or(Some(TtlPolicy::Any), |node| self.parsed(node, parse_ttl));
        let jitter = fields.get("jitter").and_then(|node| {
            let jitter = self.parsed(node, units::parse_duration)?;
            if !jitter.is_zero() && ttl.as_ref().is_some_and(|ttl| !ttl.wants_ttl()) {
                self.error(&node.span, "jitter is added to a TTL, and this family has none")
                    .help("set `ttl` to a duration");
            }
            Some(jitter)
        });
        let role =
            fields.get("role").and_then(|node| self.choice(node, "role", &Role::ALL.map(|role| (role.name(), role))));
        let mut optional_text = |field| {
            fields.get(field).and_then(|node| self.text(node)).filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let (owner, description) = (optional_text("owner"), optional_text("description"));
        let limits = self.read_limits(fields, self.schema.limits);
        let together = self.texts(fields.get("together"));
        self.together.extend(together.iter().map(|&(name, span)| (name.to_owned(), span.clone())));

        let Some(pattern_node) = fields.get("pattern") else {
            self.error(&entry.span, format!("family `{name}` has no pattern"))
                .help(r#"add one, such as pattern = "shop:cart:{id:int}""#);
            return None;
        };
        let pattern = self.read_pattern(pattern_node, kinds, None)?;
        let mut old_names = |field| -> Vec<OldName> {
            let items = fields.get(field).map(Node::items).unwrap_or_default();
            items.iter().filter_map(|item| self.read_old_name(item, kinds, &pattern, field == "was")).collect()
        };
        let (was, retired) = (old_names("was"), old_names("retired"));
        let patterns = was.iter().chain(&retired).map(|old| &old.pattern).chain([&pattern]);
        let params: Vec<&str> = patterns.flat_map(Pattern::params).map(|param| &*param.name).collect();
        let sensitive = self.texts(fields.get("sensitive"));
        for (param, span) in sensitive.iter().filter(|(param, _)| !params.contains(param)) {
            self.error(span, format!("`{param}` is not a parameter of `{name}`")).help(nearest(param, params.clone()));
        }
        Some(Family {
            name,
            pattern,
            types,
            ttl: ttl.unwrap_or(TtlPolicy::Any),
            jitter: jitter.unwrap_or(Duration::ZERO),
            role,
            owner,
            description,
            sensitive: sensitive.iter().map(|&(param, _)| param.into()).collect(),
            together: together.iter().map(|&(name, _)| name.into()).collect(),
            was,
            retired,
            limits,
            preset: None,
            needs_type: false,
            span: pattern_node.span.clone(),
        })
    }

    fn read_type(&mut self, text: &str, span: &Span) -> Option<String> {
        if let Some((_, name)) = TYPES.iter().find(|(spelling, _)| is_spelling_of(text, spelling)) {
            return Some(name.to_string());
        }
        let help = nearest(text, TYPES[..8].iter().map(|&(name, _)| name));
        // A module's type name is always nine characters of this alphabet.
        if text.len() != 9 || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            self.error(span, format!("unknown type `{text}`")).help(help);
            return None;
        }
        if text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            self.warning(span, format!("`{text}` is taken for a module's type")).help(help);
        }
        Some(text.into())
    }

    fn read_pattern(&mut self, node: &Node, kinds: &Kinds, model: Option<&Pattern>) -> Option<Pattern> {
        let text = self.exact_text(node)?;
        let error = match Pattern::parse_like(text, kinds, model) {
            Ok(pattern) => return Some(pattern),
            Err(error) => error,
        };
        // Without escapes in the string, the mistake itself can be pointed at.
        let mut span = node.span.clone();
        if span.range.len() == text.len() + 2 {
            span.range = span.range.start + 1 + error.range.start..span.range.start + 1 + error.range.end;
        }
        self.error(&span, error.message).help = error.help;
        None
    }

    /// `"goods_{id}"`, or `{ pattern = "goods_{id}", tenant = "cn" }` to give a parameter that the name lacks.
    fn read_old_name(&mut self, node: &Node, kinds: &Kinds, current: &Pattern, is_renamed: bool) -> Option<OldName> {
        let mut fixed = BTreeMap::new();
        let mut pattern_node = node;
        if matches!(node.value, Value::Table(_)) {
            let known: Vec<&str> = current.params().map(|param| &*param.name).chain(["pattern"]).collect();
            let fields = self.fields(node, "an old name", &known);
            for param in current.params().filter(|param| param.name != "pattern") {
                let Some(node) = fields.get(&param.name) else { continue };
                let value = self.exact_text(node)?;
                if !param.kind.accepts(value.as_bytes()) {
                    self.error(&node.span, format!("`{value}` is not of kind `{}`", param.kind.name()));
                }
                fixed.insert(param.name.clone(), value.to_owned());
            }
            pattern_node = self.or_report(&node.span, fields.get("pattern").ok_or("an old name needs a `pattern`"))?;
        }
        let pattern = self.read_pattern(pattern_node, kinds, Some(current))?;
        for Param { name, kind } in current.params().filter(|_| is_renamed) {
            match (pattern.param(name), fixed.contains_key(name)) {
                (None, false) => {
                    self.error(&node.span, format!("this old name has no `{name}`, so its keys can't be renamed"))
                        .help(format!(r#"add `{{{name}}}` to it, or give a value: {{ pattern = "…", {name} = "…" }}"#));
                }
                (Some(_), true) => {
                    _ = self.error(&node.span, format!("`{name}` is both in the name and given a value"))
                }
                (Some(old), false) if !kind.contains(&old.kind) => {
                    self.error(&node.span, format!("`{name}` can hold values here that the new pattern refuses"))
                        .help(format!("leave its kind out: it is `{}`, as in `pattern`", kind.name()));
                }
                _ => {}
            }
        }
        Some(OldName { pattern, fixed, span: pattern_node.span.clone() })
    }

    /// Where several owners have a family of one name, each becomes `OWNER.NAME`. In `together`, such a name means the
    /// owner's own family.
    fn qualify_shared_names(&mut self) {
        let mut owners: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for family in self.schema.families.iter().filter(|family| family.preset.is_none()) {
            owners.entry(family.name.clone()).or_default().extend(family.owner.clone());
        }
        let mut qualified = BTreeMap::new();
        for family in self.schema.families.iter_mut().filter(|family| family.preset.is_none()) {
            let Some(owner) = &family.owner else { continue };
            let is_shared = |name: &String| owners.get(name).is_some_and(|all| all.len() > 1 && all.contains(owner));
            for name in family.together.iter_mut().filter(|name| is_shared(name)) {
                *qualified.entry((family.span.file, name.clone())).or_insert(0) += 1;
                *name = format!("{owner}.{name}");
            }
            if is_shared(&family.name) {
                family.name = format!("{owner}.{}", family.name);
            }
        }
        // Those are known to exist, so only the other mentions are left to check.
        self.together.retain(|(name, span)| match qualified.get_mut(&(span.file, name.clone())) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        });
    }

    /// Names must be unique across files, and `together` must use them.
    pub(super) fn check_family_names(&mut self) {
        self.qualify_shared_names();
        for family in std::mem::take(&mut self.schema.families) {
            if let Some(first) = self.schema.family(&family.name).map(|first| first.span.clone()) {
                self.error(&family.span, format!("family `{}` is declared twice", family.name))
                    .related(first, "first declared here")
                    .help("rename one, or give the two different owners");
                continue;
            }
            self.schema.family_by_name.insert(family.name.clone(), self.schema.families.len());
            self.schema.families.push(family);
        }
        for (name, span) in std::mem::take(&mut self.together) {
            if self.schema.family(&name).is_none() && !self.broken_families.contains(&name) {
                if self.has_too_many_mistakes(&span) {
                    return;
                }
                let help = nearest(&name, self.schema.families.iter().map(|family| &*family.name));
                self.error(&span, format!("unknown family `{name}`")).help(help);
            }
        }
    }

    /// Says so at `span`, if there are.
    pub(super) fn has_too_many_mistakes(&mut self, span: &Span) -> bool {
        if self.diagnostics.len() >= MAX_MISTAKES {
            self.error(span, "there are more than the limit of 1,000 mistakes, so the check stops here");
            self.is_past_a_limit = true;
        }
        self.is_past_a_limit
    }
}

fn parse_ttl(text: &str) -> Result<TtlPolicy, String> {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match (&*word.to_lowercase(), rest.trim()) {
        ("any", "") => Ok(TtlPolicy::Any),
        ("required", "") => Ok(TtlPolicy::Required),
        ("none" | "never" | "-1", "") => Ok(TtlPolicy::Never),
        ("midnight", "") => Err(r#"midnight needs a time zone, as in "midnight Asia/Shanghai""#.into()),
        ("midnight", zone) => TimeZone::get(zone).map(TtlPolicy::Midnight).map_err(|_| {
            let zones: Vec<_> = tz::db().available().collect();
            format!("unknown time zone `{zone}`; {}", nearest(zone, zones.iter().map(|zone| zone.as_str())))
        }),
        _ if word.starts_with(char::is_alphabetic) => Err(format!(
            "`{text}` is neither a duration nor a TTL policy; {}",
            nearest(word, ["required", "none", "any", "midnight"])
        )),
        _ => match units::parse_duration(text)? {
            Duration::ZERO => {
                Err(r#"a TTL of 0 deletes the key at once; write "none" for keys that never expire"#.into())
            }
            ttl => Ok(TtlPolicy::Fixed(ttl)),
        },
    }
}
