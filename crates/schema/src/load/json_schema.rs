//! Describes what the loader reads as a JSON Schema, from which editors complete, explain and check a schema file.
//!
//! It is draft 7, which Taplo and IntelliJ both know, and its regexes mean the same in JavaScript, Java and Rust. The
//! tests beside it fail if it and the loader disagree about a field or a value.

#[cfg(test)]
mod tests;

use keyward_core::Level;
use serde_json::{Map, Value, json};

use super::family::TYPES;
use crate::preset::{PRESETS, Preset};
use crate::{Access, BuiltIn, Case, Role};

const NUMBER: &str = r"([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)";
/// A literal brace, a parameter, or a byte that is neither.
const PATTERN_PIECE: &str = r"(\{\{|\}\}|\{[^{}]+\}|[^{}])";

/// The JSON Schema of `keyward.toml` and of the files that it includes. `rules` has each rule's name and summary.
pub fn json_schema(rules: &[(&str, &str)]) -> Value {
    let version = json!({ "enum": [1, "1", "1.0"] });
    let mut root = table([
        ("version", "The version of the schema's format, which is 1.", version),
        ("use", "Presets: the families of libraries such as Celery.", one_or_more(uses())),
        ("include", "More schema files or globs, relative to this file.", one_or_more(text())),
        ("naming", "The conventions for key names. Only in the root file.", naming()),
        (
            "limits",
            "The sizes above which a key is big, unless its family has its own. Only in the root file.",
            table(limits()),
        ),
        ("kinds", "Sets of values for parameters, by name, as in {tenant:country}.", kinds()),
        ("keys", "The families, by name: keys that share a pattern and a purpose.", named(family(), r"\S")),
        ("rules", "The level of each rule. Only in the root file.", levels(rules)),
        ("envs", "Environments such as staging, by name. Only in the root file.", map(env())),
        ("owners", "More rights for each owner's ACL user. Only in the root file.", named(owner(), r"\S")),
        ("code", "What reading the application's source can't show. Only in the root file.", code(rules)),
    ]);
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "keyward.toml".into();
    described("The schema of a Redis or Valkey keyspace.", root)
}

fn uses() -> Value {
    let with_options = |preset: &Preset| {
        let prefix =
            format!("The prefix that the library is set to use. The default is \"{}\".", preset.default_prefix);
        let fields = [
            ("preset", "The library.", choice([preset.name])),
            ("prefix", &*prefix, text()),
            ("owner", "The team or service that owns its keys.", text()),
        ];
        let names = preset
            .list
            .iter()
            .map(|list| (&*list.option, "The names that your application uses.", one_or_more(text())));
        requiring("preset", table(fields.into_iter().chain(names)))
    };
    any_of([choice(PRESETS.iter().map(|preset| preset.name))].into_iter().chain(PRESETS.iter().map(with_options)))
}

fn naming() -> Value {
    let separator = json!({ "type": "string", "pattern": r"^\s*[!-/:-@\[-`|~]\s*$", "default": ":" });
    table([
        ("separator", "The ASCII punctuation mark between the segments of a name.", separator),
        ("namespaces", "The first segments that names may have. Any will do if this is left out.", one_or_more(text())),
        ("max_length", "The most bytes in a name, or \"none\". The default is 128.", size()),
        (
            "case",
            "The house style of the fixed text in names. The default is lower_case.",
            choice(Case::ALL.map(Case::name)),
        ),
    ])
}

fn limits() -> [Field<'static>; 3] {
    [
        ("max_value", "The longest string, such as \"10KiB\", which is the default, or \"none\".", size()),
        ("max_elements", "The most elements in a collection, or \"none\". The default is 5000.", limit(r"\+?[0-9_]+")),
        ("max_memory", "The most memory for one key, such as \"1MiB\", which is the default, or \"none\".", size()),
    ]
}

fn kinds() -> Value {
    let value = json!({ "type": ["string", "number"], "pattern": r"\S" });
    let regex = json!({ "type": ["string", "number"], "minLength": 1, "maxLength": 1000 });
    let regex = table([("regex", "What a value must match in full, in the syntax of Rust's regex.", regex)]);
    let kind = any_of([json!({ "type": "array", "items": value, "minItems": 1 }), requiring("regex", regex)]);
    let mut kinds = named(described("A list of values, or { regex = \"…\" }.", kind), r"^([\w-]|[^\x00-\x7f])+$");
    kinds["propertyNames"]["not"] = matching(&any_spelling(BuiltIn::ALL.map(BuiltIn::name)));
    kinds
}

fn family() -> Value {
    let pattern = json!({ "type": ["string", "number"], "pattern": format!("^{PATTERN_PIECE}+$"), "not": { "type": "string", "pattern": r"^\s|\s$" } });
    let mut with_values = requiring("pattern", table([("pattern", "The old name.", pattern.clone())]));
    with_values["additionalProperties"] = described("The value of a parameter that the old name lacks.", text());
    let old_names = one_or_more(any_of([pattern.clone(), with_values]));
    let module_type = matching("[A-Za-z0-9_-]{9}");
    let types = one_or_more(any_of([choice(TYPES.map(|(name, _)| name).into_iter().chain(["any"])), module_type]));
    let ttl = any_of([
        choice(["required", "none", "any"]),
        json!({ "const": -1 }),
        matching(&format!(r"-1|{}|{}\s+\S+", any_spelling(["never"]), any_spelling(["midnight"]))),
        json!({ "allOf": [duration(), { "not": any_of([json!({ "const": 0 }), matching(r"[0.]+[^0-9]*")]) }] }),
    ]);
    let fields = [
        ("pattern", "The keys' names: fixed text with parameters in braces, such as \"shop:cart:{id:int}\".", pattern),
        ("type", "The type as TYPE gives it, or a list of types. Any is allowed if this is left out.", types),
        (
            "ttl",
            "A duration such as \"10m\"; \"midnight Asia/Shanghai\"; \"required\"; \"none\"; or \"any\", the default.",
            ttl,
        ),
        ("jitter", "Up to this much is added to the TTL, at random.", duration()),
        ("role", "What the keys are for, which says whether they may be deleted.", choice(Role::ALL.map(Role::name))),
        ("owner", "The team or service that owns the keys.", text()),
        ("description", "What the keys hold. It is shown in reports and generated code.", text()),
        ("was", "Old names of the same data, to be renamed.", old_names.clone()),
        ("retired", "Names of old formats, to be purged and never renamed.", old_names),
        ("sensitive", "The parameters to mask in reports.", one_or_more(text())),
        (
            "together",
            "Families used with this one in a single command, so that they must share a slot.",
            one_or_more(text()),
        ),
    ];
    requiring("pattern", table(fields.into_iter().chain(limits())))
}

fn levels(rules: &[(&str, &str)]) -> Value {
    let level =
        any_of([choice(Level::ALL.map(Level::name)), matching(&any_spelling(["warn"])), json!({ "const": false })]);
    table(rules.iter().map(|&(name, summary)| (name, summary, level.clone())))
}

fn env() -> Value {
    // A password stands between `://` and `@`, after a colon or with no user's name before it.
    let has_password = json!({ "type": "string", "pattern": r"://([^:@/]+|[^:@/]*:[^@]+)@" });
    let url = json!({ "type": "string", "pattern": r"^\s*[A-Za-z+]+://", "not": has_password });
    let prefix =
        json!({ "type": ["string", "number"], "maxLength": 1000, "not": { "type": "string", "pattern": r"^\s|\s$" } });
    table([
        ("url", "The server's address, such as \"rediss://cache.example.com\". It must not hold a password.", url),
        ("prefix", "Text that comes before every pattern in this env.", prefix),
        (
            "only",
            "The values that a parameter may have in this env, by the parameter's name.",
            map(one_or_more(text())),
        ),
        ("protected", "Whether the env's name must be confirmed before a change.", flag()),
    ])
}

fn owner() -> Value {
    let word = "[A-Za-z][A-Za-z0-9_.-]*";
    let command = matching(&format!(r"\+?(@{word}|{word}([ |]{word})?)"));
    let channel = any_of([matching(r#"[^\s"']+"#), json!({ "type": "number" })]);
    table([
        ("commands", "More commands, such as \"scan\", \"client|list\" or \"@geo\".", one_or_more(command)),
        ("channels", "Globs of the pub/sub channels that it may use.", one_or_more(channel)),
        ("read", "Other owners' families or presets that it may read.", one_or_more(text())),
        ("write", "Other owners' families or presets that it may write.", one_or_more(text())),
        ("old_names", "Whether it may also use its families' old names.", flag()),
    ])
}

fn code(rules: &[(&str, &str)]) -> Value {
    let position =
        any_of([json!({ "type": "integer", "minimum": 1, "maximum": 100 }), matching(r"\+?0*([1-9][0-9]?|100)")]);
    // The loader reads a unit as a duration with a 1 before it.
    let unit = matching(&format!(r"[0-9_.]*|[0-9_.]*\s*{0}\s*({NUMBER}\s*{0}\s*)*", time_unit()));
    let unit = any_of([json!({ "enum": ["ms", "s", "m", "h", "d"] }), unit, json!({ "type": "number", "minimum": 0 })]);
    let call = table([
        ("access", "What the method does with the key.", choice(Access::ALL.map(Access::name))),
        ("key", "The position of the key among the arguments. The first is 1, which is the default.", position.clone()),
        ("type", "The key's type, as TYPE gives it.", text()),
        ("ttl", "The position of the TTL among the arguments.", position),
        ("unit", "The unit of that TTL. The default is seconds.", unit),
    ]);
    table([
        ("prefix", "What the application's clients put before every key, if that is set outside the source.", text()),
        ("exclude", "Globs of the files that are not read.", one_or_more(text())),
        ("settings", "The values of settings and environment variables, by name.", map(text())),
        (
            "calls",
            "Methods that reach Redis in libraries whose source is absent, such as \"Cache.put\".",
            map(requiring("access", call)),
        ),
        ("rules", "The level of each rule in the lint. These beat those under [rules].", levels(rules)),
    ])
}

/// A field's name, its description and the schema of its value.
type Field<'a> = (&'a str, &'a str, Value);

/// A table with these fields and no others.
fn table<'a>(fields: impl IntoIterator<Item = Field<'a>>) -> Value {
    let properties: Map<_, _> =
        fields.into_iter().map(|(name, about, value)| (name.into(), described(about, value))).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// A table whose fields the user names.
fn map(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

/// The same, where the names must match a regex.
fn named(value: Value, name: &str) -> Value {
    json!({ "type": "object", "additionalProperties": value, "propertyNames": { "pattern": name } })
}

fn requiring(field: &str, mut table: Value) -> Value {
    table["required"] = json!([field]);
    table
}

fn described(description: &str, mut value: Value) -> Value {
    value["description"] = description.into();
    value
}

fn any_of(choices: impl IntoIterator<Item = Value>) -> Value {
    json!({ "anyOf": Vec::from_iter(choices) })
}

fn one_or_more(item: Value) -> Value {
    any_of([json!({ "type": "array", "items": item }), item])
}

/// The loader takes a number for its text.
fn text() -> Value {
    json!({ "type": ["string", "number"] })
}

fn flag() -> Value {
    any_of([json!({ "type": "boolean" }), matching(&any_spelling(["true", "false"]))])
}

/// Text that the regex matches in full, but for white space around it.
fn matching(regex: &str) -> Value {
    json!({ "type": "string", "pattern": format!(r"^\s*({regex})\s*$") })
}

/// One of these words. Editors offer the list, and the regex allows the other spellings.
fn choice<'w>(words: impl IntoIterator<Item = &'w str>) -> Value {
    let words = Vec::from_iter(words);
    any_of([json!({ "enum": words }), matching(&any_spelling(words))])
}

/// A regex for these words in any letter case, with `-` and `_` alike. JSON Schema's regexes have no flag for that.
fn any_spelling<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    let class = |c: char| match c {
        '-' | '_' => "[-_]".into(),
        _ if c.is_ascii_alphabetic() => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        _ => c.to_string(),
    };
    Vec::from_iter(words.into_iter().map(|word| word.chars().map(class).collect::<String>())).join("|")
}

/// A regex for a unit of time. A capital `M` is left out, because it could mean months.
fn time_unit() -> String {
    let units = "ms msec millis millisecond milliseconds s sec secs second seconds min mins minute minutes h hr hrs hour \
                 hours d day days w wk week weeks 毫秒 秒 分 分钟 小时 天 周";
    format!("(m|{})", any_spelling(units.split(' ')))
}

fn duration() -> Value {
    any_of([
        json!({ "type": "number", "minimum": 0 }),
        matching(&format!(r"{NUMBER}|({NUMBER}\s*{}\s*)+", time_unit())),
    ])
}

fn size() -> Value {
    let bytes = any_spelling(["b", "byte", "bytes"]);
    limit(&format!(r"[0-9][0-9_]*(\.0*)?\s*({bytes})?|{NUMBER}\s*[kKmMgG]([iI]?[bB])?"))
}

/// A whole number above 0, text that the regex matches, or "none".
fn limit(regex: &str) -> Value {
    let written = json!({ "allOf": [matching(regex), { "not": matching("0") }] });
    any_of([json!({ "type": "integer", "minimum": 1 }), written, choice(["none"])])
}
