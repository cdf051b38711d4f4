//! The values in a project's settings files, by name.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde_json::Value as Json;
use yaml_rust2::{Event, parser::Parser};

use crate::layout;
use crate::sources::Source;

/// A setting that one of these words ends never becomes part of a pattern, which reports and schemas would show.
const SECRET_WORDS: [&str; 7] = ["password", "passwd", "secret", "secretkey", "accesskey", "apikey", "privatekey"];
/// How many placeholders are filled in one value, which ends those that refer to each other.
const MAX_PLACEHOLDERS: usize = 16;

/// A setting's values: several if it is a list.
pub type Values = Vec<String>;

/// All settings files. They are parsed when the first setting is asked for.
pub struct Settings<'s> {
    sources: &'s [Source],
    /// What the schema's `[code.settings]` says, which beats every file.
    given: HashMap<String, Values>,
    files: OnceLock<Vec<(&'s str, BTreeMap<String, Values>)>>,
}

impl<'s> Settings<'s> {
    pub fn new(sources: &'s [Source], given: &BTreeMap<String, String>) -> Self {
        let given = given.iter().map(|(name, value)| (plain(name), vec![value.clone()])).collect();
        Self { sources, given, files: OnceLock::new() }
    }

    /// The setting of this name in the file nearest to the code at `from`.
    pub fn get(&self, from: &str, name: &str) -> Option<Values> {
        let name = plain(name);
        let found = self.given.get(&name).or_else(|| self.nearest(from, |settings| settings.get(&name)))?;
        self.filled(from, &name, found)
    }

    /// The setting whose name ends in these names, where the code doesn't say what stands before them.
    pub fn get_by_ending(&self, from: &str, ending: &str) -> Option<Values> {
        let ending = format!(".{}", plain(ending));
        let found = self.nearest(from, |settings| {
            let mut values = settings.iter().filter(|(name, _)| name.ends_with(&ending)).map(|(_, values)| values);
            values.next().filter(|first| values.all(|other| other == *first))
        });
        self.get(from, &ending[1..]).or_else(|| self.filled(from, &ending, found?))
    }

    /// `text` with each `${name}` or `${name:default}` replaced. `None` if one has no value.
    pub fn fill(&self, from: &str, text: &str) -> Option<String> {
        let mut text = text.to_owned();
        for _ in 0..MAX_PLACEHOLDERS {
            let Some(start) = text.rfind("${") else { return Some(text) };
            let end = start + text[start..].find('}')?;
            let (name, default) = text[start + 2..end]
                .split_once(':')
                .map_or((&text[start + 2..end], None), |(name, rest)| (name, Some(rest)));
            let name = plain(name);
            let found = self.given.get(&name).or_else(|| self.nearest(from, |settings| settings.get(&name)));
            let found = found.filter(|_| !is_secret(&name)).map(|values| values.join(","));
            let value = found.filter(|value| *value != text).or(default.map(String::from))?;
            text.replace_range(start..=end, &value);
        }
        None
    }

    fn filled(&self, from: &str, name: &str, values: &Values) -> Option<Values> {
        values.iter().map(|value| self.fill(from, value).filter(|_| !is_secret(name))).collect()
    }

    fn nearest<'a>(
        &'a self,
        from: &str,
        find: impl Fn(&'a BTreeMap<String, Values>) -> Option<&'a Values>,
    ) -> Option<&'a Values> {
        let files = self.files.get_or_init(|| self.sources.iter().map(|file| (&*file.path, parse(file))).collect());
        let found = files.iter().filter_map(|(path, settings)| Some((layout::distance(from, path), find(settings)?)));
        // The shorter name is the base file, which holds for every profile.
        found.min_by_key(|(distance, _)| *distance).map(|(_, values)| values)
    }
}

/// A name as Spring compares it: `time-to-live`, `timeToLive` and `TIME_TO_LIVE` are one.
fn plain(name: &str) -> String {
    name.trim().chars().filter(|c| !['-', '_'].contains(c)).flat_map(char::to_lowercase).collect()
}

fn is_secret(plain_name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| plain_name.ends_with(word))
}

/// The settings of a file, up to its first mistake. Of several YAML documents, the first to set a name wins.
fn parse(file: &Source) -> BTreeMap<String, Values> {
    let mut settings = BTreeMap::new();
    match file.path.rsplit('.').next().unwrap_or_default() {
        _ if ["go.mod", "package.json", "Cargo.toml", "pyproject.toml"].contains(&layout::file_name(&file.path)) => {}
        "yml" | "yaml" => read_yaml(&file.text, &mut settings),
        "json" => flatten("", &serde_json::from_str(&file.text).unwrap_or_default(), &mut settings),
        "toml" => flatten("", &toml::from_str(&file.text).unwrap_or_default(), &mut settings),
        _ => {
            let mut lines =
                java_properties::PropertiesIter::new_with_encoding(file.text.as_bytes(), encoding_rs::UTF_8);
            _ = lines.read_into(|name, value| {
                settings.insert(plain(&name), vec![value.trim().trim_matches(['"', '\'']).to_owned()]);
            });
        }
    }
    settings
}

fn flatten(name: &str, value: &Json, settings: &mut BTreeMap<String, Values>) {
    match value {
        Json::Object(entries) => {
            entries.iter().for_each(|(key, value)| flatten(&format!("{name}.{}", plain(key)), value, settings));
        }
        Json::Array(items) => items.iter().for_each(|item| flatten(name, item, settings)),
        Json::Null => {}
        _ => {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            settings.entry(name.trim_start_matches('.').to_owned()).or_default().push(text);
        }
    }
}

/// Reads events and not a tree, so that a repeated key is no error and aliases can't multiply.
fn read_yaml(text: &str, settings: &mut BTreeMap<String, Values>) {
    enum Open {
        Map { key: Option<String> },
        List,
    }
    // Maven fills in `@name@` before anything reads the file as YAML, which has no such syntax.
    let text = text.replace(": @", ": _@");
    let (mut parser, mut open, mut document) = (Parser::new_from_str(&text), Vec::new(), BTreeMap::<_, Values>::new());
    while let Some((event, _)) = parser.next_token().ok().filter(|(event, _)| *event != Event::StreamEnd) {
        match (event, open.last_mut()) {
            (Event::Scalar(text, ..), Some(Open::Map { key: key @ None })) => {
                *key = Some(plain(&text));
                continue;
            }
            (Event::MappingStart(..), _) => open.push(Open::Map { key: None }),
            (Event::SequenceStart(..), _) => {
                open.push(Open::List);
                continue;
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => _ = open.pop(),
            (Event::Scalar(value, ..), _) if !value.starts_with("_@") => {
                let keys =
                    open.iter().filter_map(|open| if let Open::Map { key } = open { key.as_deref() } else { None });
                let name = keys.collect::<Vec<_>>().join(".");
                if !settings.contains_key(&name) {
                    document.entry(name).or_default().push(value);
                }
            }
            (Event::DocumentEnd, _) => settings.append(&mut document),
            _ => {}
        }
        if let Some(Open::Map { key }) = open.last_mut() {
            *key = None;
        }
    }
    settings.append(&mut document);
}
