//! Keys that `--where` does not select, though they hold its values.
//!
//! `--where uid=4711` reads `uid` from the families' patterns, so it can't select `shop:fr:cart:4711` if the kind of the
//! tenant lacks `fr`. Someone who erases a user has to hear of that key.

use bstr::ByteSlice;
use keyward_schema::Pattern;

/// Whether `value` stands in `name` as a word or number of its own, in any case.
pub fn holds_value(name: &[u8], value: &[u8]) -> bool {
    let (Some(first), Some(last)) = (value.first(), value.last()) else { return false };
    let runs_on = |edge: &u8, neighbour: Option<&u8>| {
        neighbour.is_some_and(|next| {
            (edge.is_ascii_digit() && next.is_ascii_digit())
                || (edge.is_ascii_alphabetic() && next.is_ascii_alphabetic())
        })
    };
    places_of(name, value)
        .any(|start| !runs_on(first, name[..start].last()) && !runs_on(last, name.get(start + value.len())))
}

/// Where `value` starts in `name`, in any case. An empty value is nowhere.
#[inline]
pub fn places_of<'n>(name: &'n [u8], value: &'n [u8]) -> impl Iterator<Item = usize> + 'n {
    let first = value.first().copied().unwrap_or_default();
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), name).filter(move |&start| {
        !value.is_empty() && name[start..].get(..value.len()).is_some_and(|text| text.eq_ignore_ascii_case(value))
    })
}

/// Whether `name` has all the fixed text of `pattern`, whatever stands between and around it.
pub fn resembles(name: &[u8], pattern: &Pattern) -> bool {
    pattern.literals().all(|text| name.contains_str(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_part_of_a_longer_number_or_word() {
        let holds = |name: &str, value: &str| holds_value(name.as_bytes(), value.as_bytes());
        assert!(holds("cart:4711", "4711") && holds("u4711_x", "4711") && holds("shop:DE:1", "de"));
        assert!(!holds("cart:47112", "4711") && !holds("order:1", "de") && !holds("a", ""));
    }
}
