//! Globs as SCAN MATCH reads them: by byte, with `*` crossing everything.

enum Item {
    Star,
    OneOf(Box<[bool; 256]>),
}

/// A compiled glob.
pub struct Glob(Vec<Item>);

impl Glob {
    /// Any bytes are a valid glob.
    pub fn new(mut text: &[u8]) -> Self {
        let mut items = Vec::new();
        while !text.is_empty() {
            let mut set = Box::new([false; 256]);
            text = match text {
                [b'*', rest @ ..] => {
                    items.push(Item::Star);
                    text = rest;
                    continue;
                }
                [b'?', rest @ ..] => {
                    set.fill(true);
                    rest
                }
                [b'[', rest @ ..] => read_class(rest, &mut set),
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                    set[usize::from(*byte)] = true;
                    rest
                }
                [] => text,
            };
            items.push(Item::OneOf(set));
        }
        Self(items)
    }

    /// Whether it matches the whole name.
    pub fn matches(&self, name: &[u8]) -> bool {
        let (mut item, mut at) = (0, 0);
        // Where to go on from if the last star has to take one more byte.
        let mut retry = None;
        loop {
            match (self.0.get(item), name.get(at), retry) {
                (None, None, _) => return true,
                (Some(Item::Star), ..) if item + 1 == self.0.len() => return true,
                (Some(Item::Star), ..) => (item, retry) = (item + 1, Some((item + 1, at + 1))),
                (Some(Item::OneOf(set)), Some(&byte), _) if set[usize::from(byte)] => (item, at) = (item + 1, at + 1),
                (.., Some((after_star, from))) if from <= name.len() => {
                    (item, at, retry) = (after_star, from, Some((after_star, from + 1)));
                }
                _ => return false,
            }
        }
    }
}

/// Fills `set` from the text after a `[`, and returns what follows the class.
fn read_class<'t>(text: &'t [u8], set: &mut [bool; 256]) -> &'t [u8] {
    let is_negated = text.starts_with(b"^");
    let mut text = &text[usize::from(is_negated)..];
    let rest = loop {
        let (low, high, rest) = match text {
            [b'\\', byte, rest @ ..] => (byte, byte, rest),
            [b']', rest @ ..] | rest @ [] => break rest,
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [byte, rest @ ..] => (byte, byte, rest),
        };
        set[usize::from(*low)..=usize::from(*high)].fill(true);
        text = rest;
    };
    set.iter_mut().for_each(|is_in| *is_in ^= is_negated);
    rest
}
