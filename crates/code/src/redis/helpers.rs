//! Helper classes such as `RedisUtils` that come from a library, so that only the names of their methods say what
//! those do.

use heck::ToSnakeCase;

use super::clients::of_name;
use super::commands::{Command, Effect, Keys, Time};
use crate::word_list::WordList;

/// The last words of the names of such classes.
const ENDINGS: [&str; 8] = ["util", "utils", "service", "helper", "cache", "operator", "repository", "tool"];
/// A method with one of these words takes no key, or many.
static NOT_ONE_KEY: WordList = WordList::new("keys pattern prefix like template client connection topic info instance");

/// Whether a class or variable of this name is a helper around a Redis client.
pub fn is_helper(name: &str) -> bool {
    let has_ending = || ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
    name.contains("edis") && has_ending() && of_name(name).is_some()
}

/// What a helper's method does to its first argument, by a name such as `setCacheList`, `hasKey` or `sGet`.
pub fn guess(method: &str) -> Option<Command> {
    let words = method.to_snake_case();
    let words: Vec<_> = words.split('_').collect();
    let at = usize::from(words[0].len() == 1 || ["hash", "list", "zset"].contains(&words[0]));
    let verb = *words.get(at).filter(|_| !words.iter().any(|word| NOT_ONE_KEY.has(word)))?;
    let others = words.iter().enumerate().filter(|(index, _)| *index != at);
    let value_type = others.into_iter().find_map(|(_, word)| match *word {
        "h" | "hash" | "map" => Some("hash"),
        "z" | "zset" | "sorted" => Some("zset"),
        "l" | "list" => Some("list"),
        "s" | "set" => Some("set"),
        _ => None,
    });
    let (effect, value_type, time) = match (verb, value_type) {
        ("set" | "put" | "save", None) => (Effect::Set, "string", Time::From(2, 1.0)),
        ("increment" | "decrement" | "incr" | "decr", _) | ("set" | "put" | "save" | "add" | "push", Some(_)) => {
            (Effect::Create, value_type.unwrap_or("string"), Time::None)
        }
        ("get", _) if words.contains(&"expire") => (Effect::Read, "", Time::None),
        ("get", _) => (Effect::Read, value_type.unwrap_or("string"), Time::None),
        ("has" | "exists" | "contains", _) => (Effect::Read, value_type.unwrap_or_default(), Time::None),
        // Such a method most often takes a prefix.
        ("del" | "delete" | "remove", None) if words.contains(&"all") => return None,
        ("del" | "delete" | "remove", None) => (Effect::Delete, "", Time::None),
        ("del" | "delete" | "remove" | "pop", Some(value_type)) => (Effect::Change, value_type, Time::None),
        _ => return None,
    };
    let sets_ttl = effect == Effect::Set && words.contains(&"expire") && words.len() == 2;
    Some(match sets_ttl {
        true => Command { effect: Effect::Expire, value_type: "", keys: Keys::First, time: Time::From(1, 1.0) },
        false => Command { effect, value_type, keys: Keys::First, time },
    })
}
