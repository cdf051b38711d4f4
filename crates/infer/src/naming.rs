//! Names for inferred families and their parameters.

use keyward_names::secrets::{self, Exposure};
use keyward_names::{java, words};
use keyward_schema::{BuiltIn, DateSpelling, KindDef, Param, Part, Pattern};

use super::values::{Class, Values};
use super::vocabulary::Vocabulary;

const MAX_WORDS: usize = 5;
const MAX_NAME_CHARS: usize = 48;
const TENANT_WORDS: [&str; 9] = ["tenant", "org", "site", "region", "env", "team", "workspace", "brand", "queue"];

pub fn unique(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    [stem.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).expect("numbers don't run out")
}

pub fn family(pattern: &Pattern) -> String {
    let mut words = words::of_pattern(pattern);
    words.dedup();
    if words.len() > MAX_WORDS {
        words.drain(1..=words.len() - MAX_WORDS);
    }
    let is_stray = |param: &Param| param.kind.is(BuiltIn::Any) || ["other", "binary"].contains(&&*param.name);
    let own = java::own_part(pattern);
    let name: String = match words.is_empty() {
        true if own.params().any(is_stray) => "other".into(),
        true => {
            ["bare"].into_iter().chain(own.params().map(|param| &*param.name).take(2)).collect::<Vec<_>>().join("_")
        }
        false => words.join("_").chars().take(MAX_NAME_CHARS).collect(),
    };
    if java::is_serialised(pattern) { name + "_java" } else { name }
}

/// A name for the kind that lists the words which follow `start`.
pub fn list(start: &Pattern) -> String {
    let is_usable = |word: &String| word.len() <= 20 && word.bytes().all(|byte| byte.is_ascii_lowercase());
    match words::of_pattern(start).pop().filter(is_usable) {
        None => "tenant".into(),
        Some(word) if TENANT_WORDS.contains(&&*word) => word,
        Some(word) => format!("{word}_group"),
    }
}

/// Names the parameters, one for each of `slots`, and says which are sensitive.
pub fn name_params(pattern: Pattern, slots: &[Values]) -> (Pattern, Vec<String>) {
    // In such a name, a random id is what lets its holder in.
    let grants_access = words::of_pattern(&pattern).iter().any(|word| secrets::grants_access(word));
    let ids = slots
        .iter()
        .filter(|values| matches!(values.built_in(), Some(BuiltIn::Int | BuiltIn::Uuid | BuiltIn::Hex)))
        .count();
    let (mut names, mut sensitive) = (Vec::new(), Vec::new());
    let mut parts = pattern.parts().to_vec();
    let mut slots = slots.iter();
    let mut word_before = None;
    for part in &mut parts {
        match part {
            Part::Literal(text) => {
                word_before =
                    words::of_text(text).pop().filter(|word| word.starts_with(char::is_alphabetic) && word.len() <= 20);
            }
            Part::Param(param) => {
                let Some(values) = slots.next() else { continue };
                let is_random = values.classes.has(Class::Token) || values.classes.is_only(&[Class::Uuid, Class::Hex]);
                let is_bearer = is_random && grants_access && values.exposure.is_none();
                let stem = if is_bearer {
                    "token".into()
                } else {
                    stem(param, values, word_before.take().filter(|_| ids > 1), slots.len() == 0)
                };
                param.name = unique(&stem, |name| names.iter().any(|taken| taken == name));
                names.push(param.name.clone());
                // A credential stays undeclared, so that it is still reported.
                let is_token = values.classes.has(Class::Token) && values.min_len >= 16;
                if values.exposure.map_or(is_bearer || is_token, |exposure| exposure == Exposure::Personal) {
                    sensitive.push(param.name.clone());
                }
            }
        }
    }
    (Pattern::from_parts(parts), sensitive)
}

fn stem(param: &Param, values: &Values, entity: Option<String>, is_last: bool) -> String {
    let vocabulary = values
        .few
        .as_ref()
        .and_then(|few| few.iter().map(|word| Vocabulary::of(word)).reduce(|a, b| a.filter(|_| a == b))?);
    let stem = match (param.kind.def(), vocabulary) {
        _ if values.exposure == Some(Exposure::Credential) => "secret",
        _ if values.classes.has(Class::Arguments) => "arguments",
        (_, Some(Vocabulary::Country)) => "tenant",
        (KindDef::Values(_), None) => {
            TENANT_WORDS.into_iter().find(|word| param.kind.name().starts_with(word)).unwrap_or("group")
        }
        _ if values.classes.is_only(&[Class::Time]) => "time",
        (_, Some(vocabulary)) => vocabulary.name(),
        (KindDef::BuiltIn(BuiltIn::Int), _) if values.max_len <= 2 && entity.is_none() && !is_last => "n",
        (KindDef::BuiltIn(BuiltIn::Hex), _) if values.min_len >= 32 => "hash",
        (KindDef::BuiltIn(BuiltIn::Int | BuiltIn::Uuid | BuiltIn::Hex), _) => {
            return entity.map_or("id".into(), |entity| format!("{entity}_id"));
        }
        (KindDef::BuiltIn(kind @ (BuiltIn::Date | BuiltIn::Phone | BuiltIn::Email | BuiltIn::Ip)), _) => kind.name(),
        (def, _) if def == DateSpelling::Dashed.kind().def() => BuiltIn::Date.name(),
        _ if values.holds(b'/') && !values.classes.has(Class::Token) => "path",
        (KindDef::BuiltIn(BuiltIn::Any), _) => "rest",
        _ if values.classes.has(Class::Word)
            && !values.classes.has(Class::Token)
            && !values.classes.has(Class::Uuid) =>
        {
            "name"
        }
        _ => "id",
    };
    stem.into()
}
