//! Splits one name into fields, with a slot for whatever is plainly an id.

use std::ops::Range;

use keyward_names::{secrets, tokens};
use keyward_schema::Kinds;

use super::shape::{Atom, Field};
use super::spans;
use super::values::{Class, Values};

/// Beyond these, the rest of a name is one slot: a pattern has to stay within the schema's limits.
const MAX_FIELDS: usize = 24;
const MAX_SLOTS: usize = 20;
const MAX_LEXED_BYTES: usize = 400;

pub struct Lexer {
    kinds: Kinds,
}

/// The colon, unless the keys plainly use something else.
pub fn likely_separator(names: Vec<&[u8]>) -> u8 {
    let share = |mark: u8| names.iter().filter(|name| name.contains(&mark)).count() as f64 / names.len() as f64;
    let other = b"|/#.".iter().copied().find(|&mark| share(mark) > 0.8);
    other.filter(|_| share(b':') < 0.02 && names.len() >= 10).unwrap_or(b':')
}

fn slot(class: Class, value: &[u8]) -> Atom {
    Atom::Slot(Box::new(Values::one(class, value)))
}

impl Lexer {
    pub fn new(separator: u8) -> Self {
        Self { kinds: Kinds::new(separator) }
    }

    fn is_mark(&self, byte: u8) -> bool {
        byte == self.kinds.separator() || (byte.is_ascii() && !tokens::is_token_byte(byte) && byte != b' ')
    }

    /// `sensitive` parts become slots, whatever they look like. So do the words that the masker hides.
    pub fn fields(&self, name: &[u8], sensitive: &[Range<usize>]) -> Vec<Field> {
        // What lies further on is in a slot anyway.
        let lexed = &name[..name.len().min(2 * MAX_LEXED_BYTES)];
        let (mut suspects, mut hidden) = (secrets::suspect_words(lexed), Vec::new());
        let mut has_all_suspects = false;
        // A new slot can take the place of many fields, so that more of a long name is read as text.
        loop {
            let fields = self.split(name, sensitive, &hidden);
            // The masker's other suspects are slots already, unless they are glued to something unusual.
            if !has_all_suspects && fields.iter().flat_map(|field| &field.atoms).any(may_hide_id) {
                (suspects, has_all_suspects) = (secrets::suspects(lexed), true);
            }
            let before = hidden.len();
            hidden.extend(suspects.extract_if(.., |span| is_left_as_text(&fields, span)));
            if hidden.len() == before {
                return fields;
            }
        }
    }

    fn split(&self, name: &[u8], sensitive: &[Range<usize>], hidden: &[Range<usize>]) -> Vec<Field> {
        let mut fields = Vec::new();
        let mut field = Field::default();
        let mut spans = spans::find(name, sensitive, hidden, &self.kinds).into_iter().peekable();
        let (mut at, mut slots) = (0, 0);
        while at < name.len() {
            let limit = spans.peek().map_or(name.len(), |(span, _)| span.start);
            let length = name[at..limit].iter().position(|&byte| self.is_mark(byte)).unwrap_or(limit - at);
            let atoms_before = field.atoms.len();
            if fields.len() == MAX_FIELDS || at + length > MAX_LEXED_BYTES {
                field.atoms.push(slot(Class::Rest, &name[at..]));
                break;
            } else if let Some((span, values)) = spans.next_if(|(span, _)| span.start == at) {
                field.atoms.push(Atom::Slot(Box::new(values)));
                at = span.end;
            } else if let Some(tag) = self.short_tag(&name[at..limit]) {
                field.push_text(b"{");
                self.push_run(&mut field, tag);
                field.push_text(b"}");
                at += tag.len() + 2;
            } else if length == 0 {
                fields.push(Field { end: Some(name[at]), ..std::mem::take(&mut field) });
                at += 1;
            } else {
                self.push_run(&mut field, &name[at..at + length]);
                at += length;
            }
            slots += field.atoms.iter().skip(atoms_before).filter(|atom| matches!(atom, Atom::Slot(_))).count();
            if slots > MAX_SLOTS {
                let start: usize = if fields.is_empty() { 0 } else { 1 };
                fields.push(Field { atoms: field.atoms, end: None });
                let mut rest = super::shape::joined(&fields.split_off(start)).expect("it has slots");
                rest.append(&Values::one(Class::Rest, &name[at..]));
                field = Field { atoms: vec![Atom::Slot(Box::new(rest))], end: None };
                break;
            }
        }
        fields.push(field);
        fields
    }

    /// A hash tag around one word stays in its field, so that `{billing}` can be a value beside `emails`.
    fn short_tag<'n>(&self, text: &'n [u8]) -> Option<&'n [u8]> {
        let inside = text.strip_prefix(b"{")?;
        let length = inside.iter().take(64).position(|&byte| self.is_mark(byte))?;
        (inside[length] == b'}').then(|| &inside[..length])
    }

    /// A run has letters, digits, `-`, `_`, `+` and spaces.
    fn push_run(&self, field: &mut Field, run: &[u8]) {
        let is_joiner = |byte: &u8| b"-_+ ".contains(byte);
        // `a1b2c3d4_2024` is two ids, but `k3J-x9aQz_Lm0PwTt7Yb` is one.
        let is_regular =
            |word: &[u8]| word.iter().all(u8::is_ascii_hexdigit) || word.iter().all(u8::is_ascii_lowercase);
        if run.is_ascii()
            && !run.split(is_joiner).all(is_regular)
            && let Some(start) = tokens::random_part(run)
        {
            field.push_text(&run[..start]);
            return field.atoms.push(slot(Class::Token, &run[start..]));
        }
        for piece in run.split_inclusive(is_joiner) {
            let (word, joiner) = piece.split_at(piece.len() - usize::from(piece.last().is_some_and(is_joiner)));
            self.push_word(field, word);
            field.push_text(joiner);
        }
    }

    fn push_word(&self, field: &mut Field, word: &[u8]) {
        let (letters, digits) =
            word.split_at(word.len() - word.iter().rev().take_while(|byte| byte.is_ascii_digit()).count());
        let has_digit = word.iter().any(u8::is_ascii_digit);
        let is_hex = word.iter().all(u8::is_ascii_hexdigit) && word.len() >= if has_digit { 6 } else { 8 };
        let class = match letters {
            [] if digits.is_empty() => None,
            [] if digits.len() == 8 && spans::is_date(digits, &self.kinds) => Some(Class::PlainDate),
            [] => Some(Class::Int),
            // A version is part of the name: its keys hold another format.
            [b'v' | b'V'] if digits.len() <= 2 => None,
            _ if is_hex => Some(Class::Hex),
            _ if word.len() >= 12 && word.is_ascii() && tokens::looks_random(word) => Some(Class::Token),
            _ if !digits.is_empty() && !letters.iter().any(u8::is_ascii_digit) => {
                field.push_text(letters);
                return self.push_word(field, digits);
            }
            _ if has_digit && word.is_ascii() && word.len() >= 5 && !is_versioned_word(word) => Some(Class::Token),
            _ => None,
        };
        match class {
            Some(class) => field.atoms.push(slot(class, word)),
            None => field.push_text(word),
        }
    }
}

/// Whether it is text with enough digits, or enough letters in a row, to hold a number or a token. Full-width text may.
fn may_hide_id(atom: &Atom) -> bool {
    let Atom::Text(text) = atom else { return false };
    text.iter().filter(|byte| byte.is_ascii_digit()).count() > 2
        || secrets::has_full_width(text)
        || text.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= 16)
}

/// Whether all of this part of a name, or any letter or digit in it, was left as text. `fields` are those of that one name.
fn is_left_as_text(fields: &[Field], part: &Range<usize>) -> bool {
    let (mut at, mut has_slot) = (0, false);
    for field in fields {
        for atom in &field.atoms {
            match atom {
                Atom::Slot(values) => {
                    has_slot |= secrets::overlap(part, &(at..at + values.max_len));
                    at += values.max_len;
                }
                Atom::Text(text) => {
                    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
                    if (at..).zip(text).any(|(at, byte)| part.contains(&at) && is_letter(byte)) {
                        return true;
                    }
                    at += text.len();
                }
            }
        }
        at += usize::from(field.end.is_some());
    }
    !has_slot
}

/// `oauth2client`, `top10users`
fn is_versioned_word(word: &[u8]) -> bool {
    let pieces: Vec<_> = word.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect();
    matches!(pieces[..], [before, number, after] if before.len() >= 3 && number.len() <= 2 && after.len() >= 4)
        && !tokens::looks_random(word)
}
