//! Turns the names in a schema into identifiers that are valid, unreserved and distinct.

use std::rc::Rc;

use foldhash::HashSet;
use heck::{ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

/// A way to write the words of a name.
#[derive(Clone, Copy)]
pub(super) enum Case {
    Snake,
    Camel,
    Pascal,
    Shouty,
    /// Pascal, with Go's initialisms and a capital in front of a script that has none.
    Exported,
    /// Snake, after an underscore.
    Private,
}

impl Case {
    /// The identifier for a name, whatever characters that has.
    pub fn apply(self, text: &str) -> String {
        let mut words = String::new();
        text.chars().for_each(|character| push_portable(&mut words, character));
        if !words.trim_start().starts_with(char::is_alphabetic) {
            words.insert_str(0, "n ");
        }
        match self {
            Self::Snake => words.to_snake_case(),
            Self::Private => format!("_{}", words.to_snake_case()),
            Self::Camel => words.to_lower_camel_case(),
            Self::Pascal => words.to_upper_camel_case(),
            Self::Shouty => words.to_shouty_snake_case(),
            Self::Exported => {
                let word = |word: &str| match word {
                    "api" | "http" | "id" | "ip" | "json" | "sms" | "ttl" | "uid" | "url" | "uuid" => {
                        word.to_uppercase()
                    }
                    _ => word.to_upper_camel_case(),
                };
                let name: String = words.to_snake_case().split('_').map(word).collect();
                if name.starts_with(char::is_uppercase) { name } else { format!("X{name}") }
            }
        }
    }
}

/// Keeps the letters that every compiler takes as they are, without normalising them.
fn push_portable(words: &mut String, character: char) {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='þ' | 'А'..='я' => {
            words.push(character)
        }
        'ぁ'..='ゖ' | 'ァ'..='ヺ' | 'ー' | '一'..='龥' | '가'..='힣' => words.push(character),
        _ if character.is_alphanumeric() => *words += &format!(" u{:x} ", u32::from(character)),
        _ => words.push(' '),
    }
}

/// The identifiers that are taken in one scope.
#[derive(Clone)]
pub(super) struct Scope {
    /// The language's own, which copies of a scope share.
    words: Rc<HashSet<&'static str>>,
    reserved: HashSet<String>,
    taken: HashSet<String>,
}

impl Scope {
    /// A scope in which only these words are reserved.
    pub fn new(words: impl IntoIterator<Item = &'static str>) -> Self {
        Self { words: Rc::new(words.into_iter().collect()), reserved: HashSet::default(), taken: HashSet::default() }
    }

    /// The identifiers that `derive` makes from `name`. If one is reserved, `noun` is added to the name; if one is
    /// taken, a number is.
    pub fn claim<const N: usize>(
        &mut self,
        name: &str,
        noun: &str,
        derive: impl Fn(&str) -> [String; N],
    ) -> [String; N] {
        let is_reserved =
            |names: &[String]| names.iter().any(|name| self.words.contains(&**name) || self.reserved.contains(name));
        let stem = if is_reserved(&derive(name)) { format!("{name} {noun}") } else { name.into() };
        let numbered = (2..).map(|number| derive(&format!("{stem} {number}")));
        let is_free = |names: &[String; N]| !is_reserved(names) && !names.iter().any(|name| self.taken.contains(name));
        let names = [derive(&stem)].into_iter().chain(numbered).find(is_free).expect("the numbers never run out");
        self.taken.extend(names.iter().cloned());
        names
    }

    /// [`Self::claim`] for a single identifier.
    pub fn claim_one(&mut self, name: &str, noun: &str, case: Case) -> String {
        let [name] = self.claim(name, noun, |name| [case.apply(name)]);
        name
    }

    /// Keeps later claims from giving this identifier.
    pub fn reserve(&mut self, name: &str) {
        self.reserved.insert(name.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_distinct_identifiers() {
        let mut scope = Scope::new(["class"]);
        let names = ["user-id", "userId", "class", "2fa", "商品", "*/", "ﬁ"];
        let names = names.map(|name| scope.claim_one(name, "key", Case::Snake));
        assert_eq!(names, ["user_id", "user_id_2", "class_key", "n_2fa", "商品", "n", "ufb01"]);
        assert_eq!(["user id", "商品"].map(|name| Case::Exported.apply(name)), ["UserID", "X商品"]);
    }
}
