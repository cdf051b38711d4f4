//! Names for the families of a draft, and for their parameters.

use foldhash::{HashMap, HashSet};
use heck::ToSnakeCase;

use crate::group::Group;
use crate::template::{HOLE, Parameter, Template};
use crate::uses::Constant;

/// The words of a constant's name that say it is a key, and not which.
const NOISE: [&str; 9] = ["key", "keys", "prefix", "pre", "redis", "format", "fmt", "template", "pattern"];
/// Short names of parameters, and what they stand for.
const ABBREVIATIONS: [(&str, &str); 4] =
    [("uid", "user_id"), ("userid", "user_id"), ("user_name", "username"), ("mobile", "phone")];
/// How many words of its fixed text name a family that has no constant.
const MAX_WORDS: usize = 4;

/// The words of a key's fixed text, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.replace(HOLE, ":").to_snake_case().split('_').filter(|word| !word.is_empty()).map(String::from).collect()
}

pub fn constant<'a>(group: &Group<'a>) -> Option<&'a Constant> {
    group.writers().chain(group.uses.iter().copied()).find_map(|usage| usage.constant.as_ref())
}

/// A name for each family, none of which is among `taken`.
pub fn family_names(groups: &[Group<'_>], mut taken: HashSet<String>) -> Vec<String> {
    let of_constant = |group: &Group<'_>| {
        let words: Vec<_> =
            words(&constant(group)?.name).into_iter().filter(|word| !NOISE.contains(&&**word)).collect();
        (!words.is_empty()).then(|| words.join("_"))
    };
    let mut counts = HashMap::<_, usize>::default();
    groups.iter().filter_map(of_constant).for_each(|name| *counts.entry(name).or_default() += 1);
    let name = |group: &Group<'_>| {
        let (pattern, prefix_length) = (group.pattern(), group.uses[0].prefix_length);
        let words = words(pattern.shape.get(prefix_length..).unwrap_or(&pattern.shape));
        let of_text = || words[words.len().saturating_sub(MAX_WORDS)..].join("_");
        // A constant that several families share says less than their own text.
        let plain = of_constant(group).filter(|name| counts[name] == 1).unwrap_or_else(of_text);
        let plain = if plain.starts_with(char::is_alphabetic) { plain } else { format!("key_{plain}") };
        let by_parameter = pattern.parameters.last().map(|parameter| format!("{plain}_by_{}", parameter.name));
        let mut names =
            [plain.clone()].into_iter().chain(by_parameter).chain((2..).map(|number| format!("{plain}_{number}")));
        names.find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    groups.iter().map(name).collect()
}

/// The pattern of each family, where one parameter has one name in all of them.
pub fn patterns(groups: &[Group<'_>]) -> Vec<Template> {
    let all = || groups.iter().flat_map(|group| &group.uses).flat_map(|usage| &usage.pattern.parameters);
    let in_use: HashSet<_> = all().map(|parameter| &*parameter.name).collect();
    let spelled_out = |name: &str| {
        let long = ABBREVIATIONS.iter().find(|(short, long)| *short == name && in_use.contains(long));
        long.map_or(name, |(_, long)| long).to_owned()
    };
    let mut counts = HashMap::<String, usize>::default();
    all().for_each(|parameter| *counts.entry(spelled_out(&parameter.name)).or_default() += 1);
    let pattern = |group: &Group<'_>| {
        let mut pattern = Template::default();
        for (index, (text, parameter)) in group.pattern().parts().enumerate() {
            pattern.shape += text;
            let all = || group.uses.iter().filter_map(|usage| usage.pattern.parameters.get(index));
            // Of the names that the uses give it, the one that the whole project uses most.
            let telling =
                all().map(|it| spelled_out(&it.name)).filter(|name| !["id", "key", "value", "name"].contains(&&**name));
            let of_entity = || {
                words(text).into_iter().rev().map(|word| format!("{word}_id")).find(|name| counts.contains_key(name))
            };
            let Some(first) = parameter else { continue };
            let name = telling
                .max_by_key(|name| (counts[name], name.clone()))
                .or_else(|| of_entity().filter(|_| first.name == "id"));
            let kinds: Vec<_> = all().filter_map(|it| it.kind).collect();
            let kind = kinds.first().copied().filter(|first| kinds.iter().all(|kind| kind == first));
            let name = name.unwrap_or_else(|| first.name.clone());
            let is_wide = all().any(|it| it.is_wide)
                || ["url", "uri", "path", "ip"].iter().any(|word| name.split('_').any(|part| part == *word));
            pattern.push(Parameter { name, kind, is_wide: is_wide && kind.is_none() });
        }
        pattern
    };
    groups.iter().map(pattern).collect()
}
