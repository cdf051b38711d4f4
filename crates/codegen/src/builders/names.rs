//! Turns the names in a schema into identifiers that are valid, unreserved and distinct.

use std::path::Path;
use std::rc::Rc;

use foldhash::HashSet;
use heck::{ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

use super::{Language, Options};
use crate::Error;

#[derive(Clone, Copy)]
pub enum Case {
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

/// Keeps the letters that all five compilers take as they are, without normalising them.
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
pub struct Scope {
    /// The language's own, which copies of a scope share.
    words: Rc<HashSet<&'static str>>,
    reserved: HashSet<String>,
    taken: HashSet<String>,
}

impl Scope {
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

    pub fn claim_one(&mut self, name: &str, noun: &str, case: Case) -> String {
        let [name] = self.claim(name, noun, |name| [case.apply(name)]);
        name
    }

    pub fn reserve(&mut self, name: &str) {
        self.reserved.insert(name.into());
    }
}

fn is_identifier(language: Language, name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_alphanumeric() || character == '_')
        && !language.keywords().any(|keyword| keyword == name)
}

pub fn class(language: Language, path: Option<&Path>) -> Result<String, Error> {
    let Some(stem) = path.filter(|_| language == Language::Java).and_then(Path::file_stem) else {
        return Ok("Keys".into());
    };
    let stem = stem.to_string_lossy();
    let shadows = stem.starts_with(char::is_uppercase) && language.template_words().any(|word| word == stem);
    if !is_identifier(language, &stem) || shadows {
        return Err(Error(format!("the class is named after the file, and can't be `{stem}`; try Keys.java")));
    }
    Ok(stem.into())
}

/// Empty where the language has none, and for Java's unnamed package.
pub fn package(language: Language, options: &Options<'_>) -> Result<String, Error> {
    let folder = options.path.and_then(|path| Some(std::path::absolute(path).ok()?.parent()?.to_owned()));
    let folders: Vec<_> = folder.iter().flatten().map(|name| name.to_string_lossy()).collect();
    let is_valid = |name: &str| match language {
        Language::Java => name.split('.').all(|part| is_identifier(language, part)),
        _ => is_identifier(language, name),
    };
    Ok(match (language, options.package) {
        (Language::Java | Language::Go, Some(name)) if is_valid(name) => name.into(),
        (Language::Java | Language::Go, Some(name)) => return Err(Error(format!("`{name}` is not a package name"))),
        (Language::Java, None) => {
            let root = folders.windows(3).rposition(|three| three[0] == "src" && three[2] == "java");
            root.map(|root| folders[root + 3..].join(".")).filter(|name| is_valid(name)).unwrap_or_default()
        }
        // Not the folder's name: a checkout may have any, and the same command must give the same file.
        (Language::Go, None) => "keys".into(),
        _ => String::new(),
    })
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

    #[test]
    fn java_takes_its_names_from_the_path() {
        let path = Some(Path::new("src/main/java/com/shop/ShopKeys.java"));
        assert_eq!(class(Language::Java, path).unwrap(), "ShopKeys");
        assert_eq!(package(Language::Java, &Options { path, package: None }).unwrap(), "com.shop");
        for name in ["my-keys.java", "String.java", "class.java"] {
            assert!(class(Language::Java, Some(Path::new(name))).is_err(), "{name}");
        }
    }
}
