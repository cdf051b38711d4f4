//! Families whose names look like spellings of one thing: `userProfile:{id}` and `app:users_profile:{id}`.

use foldhash::HashMap;
use keyward_names::{java, words};
use keyward_schema::{Family, Pattern, Role};

/// The words run together, in the singular, once whole and once for each run of leading words left out.
fn spellings(pattern: &Pattern) -> Vec<(String, usize)> {
    let words = words::of_pattern(pattern);
    let singular: Vec<&str> =
        words.iter().map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word)).collect();
    let mut sorted = singular.clone();
    sorted.sort_unstable();
    let all = [singular.concat(), sorted.concat()]
        .into_iter()
        .chain((1..singular.len()).map(|start| singular[start..].concat()));
    all.filter(|spelling| spelling.len() >= 3)
        .map(|spelling| (spelling, java::own_part(pattern).params().count()))
        .collect()
}

pub struct Spellings<'f> {
    families: HashMap<(String, usize), Vec<&'f Family>>,
}

impl<'f> Spellings<'f> {
    pub fn new(families: impl Iterator<Item = &'f Family>) -> Self {
        let mut index: HashMap<_, Vec<_>> = HashMap::default();
        for family in families.filter(|family| family.preset.is_none()) {
            spellings(&family.pattern).into_iter().for_each(|spelling| index.entry(spelling).or_default().push(family));
        }
        Self { families: index }
    }

    /// The names of the other families that the whole of this one's name could be a spelling of.
    pub fn like(&self, family: &Family) -> Vec<&'f str> {
        let whole = spellings(&family.pattern).into_iter().take(2);
        // `lock:order:{id}` is about an order, and is not one.
        let is_like =
            |other: &&&Family| other.role.filter(|&role| role != Role::Cache && role != Role::Data) == family.role;
        let others = whole.filter_map(|spelling| self.families.get(&spelling)).flatten().filter(is_like);
        let mut names: Vec<_> = others.map(|other| &*other.name).filter(|name| *name != family.name).collect();
        names.sort_unstable();
        names.dedup();
        names.truncate(3);
        names
    }
}
