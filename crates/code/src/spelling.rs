//! Turns the pieces of a key into a template. It decides which constant arguments are fixed text.
//!
//! `config("site_name")` makes one key of the family `config:{name}`. But `get("online")`, through a wrapper that
//! puts `shop:` before every key, is the family `shop:online`. What the other callers pass tells the two apart.

use foldhash::{HashMap, HashSet};
use heck::ToSnakeCase;

use crate::eval::text::{FIELD, Hole, Kind, Origin, Piece, may_name_key};
use crate::template::{HOLE, Parameter, Template};

/// From how many different constants in the middle of its keys a function counts as a general builder of keys.
const GENERAL: usize = 3;
/// The longest key that is taken for one, in bytes.
const MAX_LENGTH: usize = 1024;

/// What all keys of a project show about the arguments that follow each fixed start.
#[derive(Default)]
pub struct Speller {
    /// The starts that some caller continues with a key of its own.
    namespaces: HashSet<String>,
    /// The starts that some key continues with a variable whose name says that it is no key.
    families: HashSet<String>,
    /// The constants that follow a start, in keys that go on after them.
    constants: HashMap<String, HashSet<String>>,
}

impl Speller {
    /// Takes note of what one key passes as arguments.
    pub fn learn(&mut self, key: &[Piece<'_>]) {
        self.learn_after(key, &mut String::new(), false);
    }

    fn learn_after(&mut self, pieces: &[Piece<'_>], start: &mut String, goes_on: bool) {
        for (index, piece) in pieces.iter().enumerate() {
            let goes_on = goes_on || Piece::known_text(&pieces[index + 1..]).starts_with(':');
            match piece {
                Piece::Literal(text, _) => *start += text,
                Piece::Hole(hole) => {
                    let is_value = !hole.name.is_empty() && !may_name_key(hole.name);
                    if is_value && !is_at_start(start) && !self.families.contains(start) {
                        self.families.insert(start.clone());
                    }
                    start.push(HOLE);
                }
                Piece::Argument(FIELD, inner) => self.learn_after(inner, start, goes_on),
                Piece::Argument(_, inner) => {
                    match word(inner) {
                        _ if is_at_start(start) || start.contains(HOLE) => {}
                        Some(word) if goes_on => _ = self.constants.entry(start.clone()).or_default().insert(word),
                        None if matches!(Piece::leaves(inner).first(), Some(Piece::Literal(..))) => {
                            _ = self.namespaces.insert(start.clone())
                        }
                        _ => {}
                    }
                    self.learn_after(inner, start, goes_on);
                }
            }
        }
    }

    /// Whether a pattern is only what a wrapper puts before every key, and then that key.
    pub fn is_bare_namespace(&self, pattern: &Template) -> bool {
        pattern.shape.strip_suffix(HOLE).is_some_and(|start| self.namespaces.contains(start))
    }

    /// The template of a key that a client puts `prefix` before.
    pub fn template(&self, prefix: &[Piece<'_>], key: &[Piece<'_>]) -> Template {
        let mut own = Template::default();
        self.append(key, &mut own);
        if has_empty_prefix(key) && own.shape.starts_with(HOLE) {
            own.shape.remove(0);
            own.parameters.remove(0);
        }
        if own.shape.len() > MAX_LENGTH || !own.has_fixed_text() || prefix.is_empty() {
            return if own.shape.len() > MAX_LENGTH { Template::default() } else { own };
        }
        let mut whole = Template::default();
        Piece::leaves(prefix).into_iter().for_each(|leaf| self.append(std::slice::from_ref(leaf), &mut whole));
        for (text, parameter) in own.parts() {
            whole.shape += text;
            parameter.into_iter().for_each(|parameter| whole.push(parameter.clone()));
        }
        whole
    }

    fn append(&self, pieces: &[Piece<'_>], template: &mut Template) {
        for (index, piece) in pieces.iter().enumerate() {
            let is_segment = || {
                Piece::leaves(&pieces[index + 1..])
                    .first()
                    .is_some_and(|next| matches!(next, Piece::Literal(text, _) if text.starts_with(':')))
            };
            let start = &template.shape;
            let is_fixed = |word: String| {
                let is_general =
                    self.constants.get(start).is_some_and(|all| all.len() >= GENERAL && all.contains(&word));
                is_at_start(start) || self.namespaces.contains(start) || is_general
            };
            match piece {
                Piece::Literal(text, _) => template.shape.extend(text.chars().filter(|&c| c != HOLE)),
                Piece::Hole(hole) => template.push(parameter(hole, start.is_empty())),
                Piece::Argument(name, inner) if !start.is_empty() && *name != "key" && is_only_values(inner) => {
                    let is_wide = Piece::known_text(inner).contains(':');
                    template.push(Parameter { is_wide, ..parameter(&Hole { name, ..Hole::default() }, false) });
                }
                Piece::Argument(name, inner) if is_named_prefix(name, inner) && is_segment() => {
                    self.append(inner, template)
                }
                Piece::Argument(name, inner) if is_one_value(name, inner, self.families.contains(start)) => {
                    let is_wide = Piece::known_text(inner).contains(':');
                    let name =
                        if *name == FIELD { Piece::holes(inner).last().map_or("", |hole| hole.name) } else { name };
                    template.push(Parameter { is_wide, ..parameter(&Hole { name, ..Hole::default() }, false) });
                }
                Piece::Argument(_, inner) if word(inner).is_none_or(is_fixed) => self.append(inner, template),
                Piece::Argument(name, _) => template.push(parameter(&Hole { name, ..Hole::default() }, false)),
            }
        }
    }
}

/// Whether an argument is a named constant that is passed as a prefix.
fn is_named_prefix(parameter: &str, argument: &[Piece<'_>]) -> bool {
    let is_constant = matches!(Piece::leaves(argument)[..], [Piece::Literal(_, Some(_))]);
    is_constant && ["prefix", "namespace"].iter().any(|word| parameter.to_lowercase().contains(word))
}

/// Whether an argument is one value of a parameter, though it is no plain word. `is_in_family` says that other keys
/// have a parameter in its place.
fn is_one_value(parameter: &str, argument: &[Piece<'_>], is_in_family: bool) -> bool {
    let leaves = Piece::leaves(argument);
    if leaves.is_empty() {
        return ["Id", "ID", "_id"].iter().any(|ending| parameter.ends_with(ending));
    }
    // `model` says which value it takes, and `key`, `parts` and `s` don't.
    let names_value = !may_name_key(parameter) && parameter.len() > 3 && !parameter.ends_with('s');
    // `"delayed:" + topic` starts a family of its own.
    let has_segment = matches!(leaves[..], [Piece::Literal(first, _), _, ..] if first.ends_with(':'));
    let has_words = Piece::known_text(argument).contains(char::is_alphabetic);
    is_in_family && names_value && has_words && !has_segment && word(argument).is_none()
}

/// Whether a key is whole without its first part, a variable for a prefix that the project's files give no value.
fn has_empty_prefix(key: &[Piece<'_>]) -> bool {
    let [Piece::Hole(first), Piece::Literal(rest, _), ..] = Piece::leaves(key)[..] else { return false };
    first.origin == Origin::Elsewhere
        && ["keyPrefix", "KeyPrefix", "key_prefix"].iter().any(|ending| first.name.ends_with(ending))
        && rest.starts_with(char::is_alphabetic)
        && rest.contains(':')
}

/// Whether nothing but punctuation has been written so far.
fn is_at_start(shape: &str) -> bool {
    !shape.contains(|c: char| c.is_alphanumeric() || c == HOLE)
}

/// The text of an argument that is one plain value, and not a key or a separator.
fn word(argument: &[Piece<'_>]) -> Option<String> {
    Piece::constant(argument).filter(|text| text.contains(char::is_alphanumeric) && !text.contains(':'))
}

/// Whether an argument is several run-time values and no word, which makes it one value to the function.
fn is_only_values(argument: &[Piece<'_>]) -> bool {
    let (holes, text) = (Piece::holes(argument), Piece::known_text(argument));
    let is_date = holes.iter().all(|hole| matches!(hole.kind, Some(Kind::Date | Kind::Time)));
    !holes.is_empty() && !text.is_empty() && !is_date && !text.contains(char::is_alphanumeric)
}

fn parameter(hole: &Hole<'_>, is_first: bool) -> Parameter {
    let name = hole.name.to_snake_case();
    let name = ["get_", "generate_", "current_", "random_", "new_"]
        .iter()
        .fold(&*name, |name, verb| name.trim_start_matches(verb));
    let is_name = name.starts_with(char::is_alphabetic)
        && name.len() <= 32
        && !["get", "to_string", "reply", "it"].contains(&name);
    let is_wide = hole.kind.is_none() && may_name_key(name) && (is_first || name == "key");
    Parameter { name: if is_name { name } else { "id" }.into(), kind: hole.kind, is_wide }
}
