//! House styles of letter case, such as camelCase: `case` under `[naming]`.

use bstr::ByteSlice;

use crate::{Part, Pattern};

/// How the fixed text of names is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Case {
    /// No capitals, as in `user_info` or `user-info`.
    #[default]
    Lower,
    /// As in `userInfo`.
    Camel,
    /// As in `UserInfo`.
    Pascal,
    /// No small letters, as in `USER_INFO`.
    Upper,
}

impl Case {
    /// Every style.
    pub const ALL: [Self; 4] = [Self::Lower, Self::Camel, Self::Pascal, Self::Upper];

    /// As a schema writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lower => "lower_case",
            Self::Camel => "camelCase",
            Self::Pascal => "PascalCase",
            Self::Upper => "UPPER_CASE",
        }
    }

    /// Whether the pattern's fixed text is in this style. A first segment that is one of `namespaces` was chosen on
    /// purpose, so it may be in lower case under any style.
    pub fn fits(self, pattern: &Pattern, separator: u8, namespaces: &[String]) -> bool {
        let mut text = outline(pattern);
        if let Some(end) = text.find_byte(separator) {
            let first = &mut text[..end];
            if namespaces.iter().any(|name| name.as_bytes() == first) && !first.iter().any(u8::is_ascii_uppercase) {
                first.fill(b'0');
            }
            // The first segment is often a service's name, which has dashes whatever the style.
            first.iter_mut().filter(|byte| **byte == b'-').for_each(|byte| *byte = b' ');
        }
        let is_joint = |three: &[u8]| {
            b"_-".contains(&three[1])
                && three[1] != separator
                && three[0].is_ascii_alphabetic()
                && three[2].is_ascii_alphabetic()
        };
        let has_joints = text.windows(3).any(is_joint);
        let is_version = |word: &[u8]| matches!(word, [b'v', b'0'..=b'9', ..]);
        let words = || text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let judged = || words().filter(|word| !is_version(word));
        let has_capitals = text.iter().any(u8::is_ascii_uppercase);
        let has_small = judged().flatten().any(u8::is_ascii_lowercase);
        match self {
            Self::Lower => !has_capitals,
            Self::Camel => !has_joints && !words().any(|word| word[0].is_ascii_uppercase()),
            Self::Pascal => {
                !has_joints && !judged().any(|word| word[0].is_ascii_lowercase()) && (has_small || !has_capitals)
            }
            Self::Upper => !has_small,
        }
    }

    /// The style that most of these families follow, given each one's pattern and number of keys.
    ///
    /// A family weighs the square root of its keys, so that neither one huge family nor a few stray keys decide. A
    /// style must also fit more than lower case does, and show in two families, since one may be a mistake.
    pub fn prevailing<'p>(families: impl IntoIterator<Item = (&'p Pattern, u64)>, separator: u8) -> Self {
        let votes: Vec<_> = (families.into_iter())
            .filter(|(pattern, keys)| *keys > 0 && pattern.literals().flatten().any(u8::is_ascii_alphabetic))
            .map(|(pattern, keys)| (Self::ALL.map(|case| case.fits(pattern, separator, &[])), keys.isqrt()))
            .collect();
        let followers = |case: Self| votes.iter().filter(move |(fits, _)| fits[case as usize]);
        let weight = |case: Self| followers(case).map(|(_, weight)| weight).sum::<u64>();
        let total: u64 = votes.iter().map(|(_, weight)| weight).sum();
        let prevails = |&case: &Self| {
            let showing = followers(case).filter(|(fits, _)| !fits[Self::Lower as usize]).count();
            weight(case) * 2 > total && weight(case) > weight(Self::Lower) && showing >= votes.len().min(2)
        };
        Self::ALL.into_iter().find(prevails).unwrap_or_default()
    }
}

/// The fixed text, with a digit for each parameter, since a digit suits every style.
fn outline(pattern: &Pattern) -> Vec<u8> {
    let texts = pattern.parts().iter().map(|part| match part {
        Part::Literal(text) => &text[..],
        Part::Param(_) => b"0",
    });
    bstr::concat(texts)
}

#[cfg(test)]
mod tests {
    use super::Case::*;
    use super::*;
    use crate::Kinds;

    fn pattern(text: &str) -> Pattern {
        Pattern::parse(text, &Kinds::new(b':')).unwrap()
    }

    #[test]
    fn each_name_fits_its_own_styles() {
        let cases: [(&str, &[Case]); 12] = [
            ("user:{userId}", &[Lower, Camel]),
            ("user_info:{id}", &[Lower]),
            ("shop:user-info:{id}", &[Lower]),
            ("order-api:userInfo:v2:{id}", &[Camel]),
            ("userInfo_{id}", &[Camel]),
            ("Shop:UserInfo:v2:{id}:ID", &[Pascal]),
            ("SHOP:USER_INFO:v{n}:{id}", &[Upper]),
            ("USER:{id}", &[Upper]),
            ("User:info:{id}", &[]),
            ("mall:USER_INFO:{id}", &[Upper]),
            ("shop:USER_INFO:{id}", &[]),
            ("用户:{id}", &Case::ALL),
        ];
        for (text, styles) in cases {
            let fitting = Case::ALL.into_iter().filter(|case| case.fits(&pattern(text), b':', &["mall".into()]));
            assert_eq!(Vec::from_iter(fitting), styles, "{text}");
        }
    }

    #[test]
    fn a_style_prevails_when_most_follow_it() {
        let cases: [(&[(&str, u64)], Case); 9] = [
            (&[], Lower),
            (&[("USER:{id}", 5)], Upper),
            (&[("user:{id}", 9), ("cart:{id}", 9), ("userInfo:{id}", 9)], Lower),
            (&[("user:{id}", 9), ("cartItem:{id}", 9), ("userInfo:{id}", 9), ("old_cart:{id}", 9)], Camel),
            (&[("a_b:{id}", 9), ("c_d:{id}", 9), ("cartItem:{id}", 9), ("userInfo:{id}", 9)], Lower),
            (&[("USER:{id}", 900), ("CART:{id}", 900), ("test", 1), ("foo", 1), ("bar", 1)], Upper),
            (&[("SESSION:{id}", 1_000_000), ("user:{id}", 9), ("cart:{id}", 9)], Lower),
            (&[("User:{id}", 9), ("CartItem:{id}", 9), ("{id}", 900)], Pascal),
            (&[("User:{id}", 9), ("Cart:{id}", 9), ("AB:{id}", 9), ("CD:{id}", 9)], Lower),
        ];
        for (families, style) in cases {
            let patterns: Vec<_> = families.iter().map(|&(text, keys)| (pattern(text), keys)).collect();
            let found = Case::prevailing(patterns.iter().map(|(pattern, keys)| (pattern, *keys)), b':');
            assert_eq!(found, style, "{families:?}");
        }
    }
}
