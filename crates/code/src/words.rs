//! Which files mention which words.
//!
//! Parsing is most of the cost, and most files have nothing to do with Redis. This index says which are worth it.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::layout::FileId;

/// The keywords that stand before the name of a new type.
const TYPE_KEYWORDS: [&str; 7] = ["class", "interface", "enum", "record", "struct", "trait", "type"];
/// How far after a type's name its parents are looked for.
const MAX_HEADER_BYTES: usize = 400;

/// The words of all files. It errs on the side of saying that a file has a word.
#[derive(Default)]
pub struct WordIndex<'s> {
    mentions: HashMap<&'s str, Vec<FileId>>,
    types: HashMap<&'s str, Vec<FileId>>,
    parents: HashMap<&'s str, Vec<FileId>>,
}

impl<'s> WordIndex<'s> {
    pub fn new(texts: &[&'s str]) -> Self {
        let mut index = Self::default();
        let of_files: Vec<_> = texts.par_iter().map(|text| words_of_file(text)).collect();
        for (file, lists) in of_files.into_iter().enumerate() {
            for (words, files) in lists.into_iter().zip([&mut index.mentions, &mut index.types, &mut index.parents]) {
                words.into_iter().for_each(|word| files.entry(word).or_default().push(file));
            }
        }
        index
    }

    /// The files that have this word, in order.
    pub fn mentioning(&self, word: &str) -> &[FileId] {
        self.mentions.get(word).map_or(&[], Vec::as_slice)
    }

    pub fn mentions(&self, file: FileId, word: &str) -> bool {
        self.mentioning(word).binary_search(&file).is_ok()
    }

    /// The files that may declare a type of this name.
    pub fn declaring(&self, name: &str) -> &[FileId] {
        self.types.get(name).map_or(&[], Vec::as_slice)
    }

    /// The files that may declare a subtype of a type of this name.
    pub fn extending(&self, name: &str) -> &[FileId] {
        self.parents.get(name).map_or(&[], Vec::as_slice)
    }
}

/// Each run of letters, digits and underscores, with the offset after it.
fn words(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text.as_bytes()[end..].iter().position(is_letter)?;
        end = start + text.as_bytes()[start..].iter().take_while(|byte| is_letter(byte)).count();
        Some((&text[start..end], end))
    })
}

/// All words, the names of types, and the words that follow those names.
fn words_of_file(text: &str) -> [Vec<&str>; 3] {
    let [mut all, mut types, mut parents] = [text.len() / 32, 0, 0]
        .map(|capacity| HashSet::with_capacity_and_hasher(capacity.min(1024), Default::default()));
    let (mut previous, mut header_end) = ("", 0);
    for (word, end) in words(text) {
        all.insert(word);
        if TYPE_KEYWORDS.contains(&previous) || previous == "impl" {
            types.insert(word);
            let header = &text.as_bytes()[end..text.len().min(end + MAX_HEADER_BYTES)];
            header_end = end + memchr::memchr2(b'{', b';', header).unwrap_or(header.len());
        }
        if end <= header_end {
            parents.insert(word);
        }
        previous = word;
    }
    [all, types, parents].map(|words| words.into_iter().collect())
}
