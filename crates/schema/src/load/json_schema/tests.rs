//! Holds the JSON Schema against the loader, with a validator that is not ours.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{PRESETS, TYPES, json_schema};
use crate::load::node::TABLES_READ;
use crate::load_text;

const EVERYTHING: &str = include_str!("everything.toml");
const RULES: [(&str, &str); 1] = [("long-name", "A name is long")];

/// Parts of the loader's messages about what JSON Schema can't say, mostly how one value relates to another.
const BEYOND_JSON_SCHEMA: [&str; 11] = [
    "is both in the name and given a value",
    "can't read",
    "unknown family",
    "is not a parameter of",
    "no family has a parameter",
    "is not of kind",
    "this old name has no",
    "in an old name",
    "jitter is added to a TTL",
    "unknown time zone",
    "is invalid",
];

fn validator() -> impl Fn(&Value) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:keyward", json_schema(&RULES)).unwrap();
    let index = compiler.compile("urn:keyward", &mut schemas).unwrap_or_else(|error| panic!("{error:#}"));
    move |document| schemas.validate(document, index).map_err(|error| format!("{error:#}"))
}

fn errors(document: &Value) -> Vec<String> {
    let loaded = load_text(Path::new(""), &toml::to_string(document).unwrap(), &RULES.map(|(name, _)| name));
    loaded.errors().map(|error| error.message.clone()).collect()
}

/// Every value within `value`, itself included, after its JSON pointer.
fn descendants(value: &Value, pointer: String) -> Vec<(String, &Value)> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(name, child)| descendants(child, format!("{pointer}/{name}")));
    below.chain([(pointer.clone(), value)]).collect()
}

fn with_every_preset() -> Value {
    let uses = PRESETS.iter().map(|preset| {
        let mut item = json!({ "preset": preset.name, "prefix": preset.name, "owner": "shop" });
        preset.list.iter().for_each(|list| item[&list.option] = json!(["mail"]));
        item
    });
    let mut document: Value = toml::from_str(EVERYTHING).unwrap();
    document["use"] = uses.collect();
    document
}

#[test]
fn both_know_the_same_fields_and_each_is_described() {
    let document = with_every_preset();
    assert_eq!((errors(&document), validator()(&document)), (Vec::new(), Ok(())));
    // The loader's tables, but for an old name, whose fields are parameters. `[rules]` is checked by name instead.
    let read = TABLES_READ.take().into_iter().filter(|(what, _)| what != "an old name").map(|(_, fields)| fields);
    let read: BTreeSet<BTreeSet<String>> = read.chain([RULES.map(|(name, _)| name.into()).into()]).collect();

    let schema = json_schema(&RULES);
    let tables = descendants(&schema, String::new()).into_iter().filter(|(_, it)| it["additionalProperties"] == false);
    let tables: Vec<_> = tables.map(|(_, table)| table["properties"].as_object().unwrap()).collect();
    assert!(tables.iter().flat_map(|fields| fields.values()).all(|field| field["description"].is_string()));
    assert_eq!(tables.iter().map(|fields| fields.keys().cloned().collect()).collect::<BTreeSet<_>>(), read);

    let shown = descendants(&document, String::new()).into_iter().filter_map(|(_, value)| value.as_object());
    let shown: BTreeSet<BTreeSet<String>> = shown.map(|fields| fields.keys().cloned().collect()).collect();
    assert_eq!(read.difference(&shown).next(), None, "everything.toml lacks some of these fields");
}

#[test]
fn both_judge_each_value_alike_in_each_place() {
    let texts = "|x|0|0s|-1|600|1_000|1.5|1M|1 month|1h 30|1H30m|10分钟|10 KiB|1.5MB|None|never|Required|midnight|\
                 midnight UTC|LOCK|warn|True|upper-case|delete|ms|celery|Sorted Set|MBbloom--|/|{|a}|a:{id}|{{{id}}}| a|\
                 client list|@geo|redis://h|redis://u:pw@h|redis://pw@h|1";
    let others = json!([true, false, 0, 1, -1, -5, 2.5, 101, [], [[]], ["x"], [true], {}, { "x": 1 }]);
    let values: Vec<Value> = texts.split('|').map(Value::from).chain(others.as_array().unwrap().clone()).collect();
    let (everything, validate): (Value, _) = (toml::from_str(EVERYTHING).unwrap(), validator());
    let mut disagreements = Vec::new();
    let mut compare = |document: Value, change: String| match (errors(&document), validate(&document)) {
        (errors, Err(_)) if errors.is_empty() => disagreements.push(format!("{change}: only the loader takes it")),
        (errors, Ok(())) => disagreements.extend(
            (errors.iter().filter(|error| !BEYOND_JSON_SCHEMA.iter().any(|part| error.contains(part))))
                .map(|error| format!("{change}: only the loader says {error}")),
        ),
        _ => {}
    };
    for (pointer, old) in descendants(&everything, String::new()) {
        let mut replacements: Vec<Value> = values.iter().filter(|_| !pointer.is_empty()).cloned().collect();
        if let Some(fields) = old.as_object() {
            let without =
                |name| fields.iter().filter(|(other, _)| *other != name).map(|(a, b)| (a.clone(), b.clone())).collect();
            replacements.extend(fields.keys().map(without));
            for name in ["typo", "", "int"] {
                replacements.push(old.clone());
                replacements.last_mut().unwrap()[name] = json!(["x"]);
            }
        }
        for new in replacements {
            let mut document = everything.clone();
            *document.pointer_mut(&pointer).unwrap() = new.clone();
            compare(document, format!("{pointer} = {new}"));
        }
    }
    for (name, _) in TYPES {
        compare(json!({ "keys": { "a": { "pattern": "a", "type": name } } }), name.into());
    }
    for item in [json!({ "prefix": "a" }), json!({ "preset": "rq", "queues": ["a"] }), json!({ "preset": "RQ" })] {
        compare(json!({ "use": item }), item.to_string());
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn the_presets_and_the_examples_are_valid() {
    let validate = validator();
    for preset in PRESETS.iter() {
        // A preset's tables are a schema's, apart from the fields that only presets have.
        let mut document: Value = toml::from_str(&preset.tables("app:")).unwrap();
        for family in document["keys"].as_object_mut().unwrap().values_mut() {
            family.as_object_mut().unwrap().retain(|name, _| crate::load::family::FIELDS.contains(&&**name));
        }
        document["use"] = preset.name.into();
        assert_eq!(validate(&document), Ok(()), "{}", preset.name);
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |glob| {
        glob::glob(root.join(glob).to_str().unwrap()).unwrap().map(|path| fs::read_to_string(path.unwrap()).unwrap())
    };
    let mut examples: Vec<String> = read("examples/*/keyward.toml").chain(read("tests/*/*.toml")).collect();
    for page in read("docs/*.md").chain(read("README.md")) {
        let blocks = page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
        // The page on presets also shows a preset's own file.
        examples.extend(blocks.filter(|block| !block.contains("<prefix>")).map(String::from));
    }
    let mut checked = 0;
    for example in &examples {
        let Ok(mut document) = toml::from_str::<Value>(example) else { continue };
        if document.as_object().unwrap().keys().any(|name| crate::load::SECTIONS.contains(&&**name)) {
            // The rules' names come from the crates above this one.
            document.as_object_mut().unwrap().remove("rules");
            document.get_mut("code").and_then(Value::as_object_mut).map(|code| code.remove("rules"));
            assert_eq!(validate(&document), Ok(()), "{example}");
            checked += 1;
        }
    }
    assert!(checked >= 8, "{checked}");
}
