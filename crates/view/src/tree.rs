//! The keyspace as folders. It is made from the families' patterns, so ids are already folded into their parameter.

use keyward_audit::Report;
use serde::Serialize;

/// The keys whose patterns start with the same segments.
#[derive(Debug, Default, Serialize)]
pub struct Folder {
    /// One segment of a pattern. Empty for the root, and for an empty segment.
    pub name: String,
    /// How many keys there are.
    pub keys: u64,
    /// Their memory in bytes, if it is known for all of them.
    pub memory: Option<u64>,
    /// How many of them have no TTL.
    pub no_ttl: u64,
    /// The families whose patterns end here.
    pub families: Vec<String>,
    /// The most memory first.
    pub children: Vec<Folder>,
}

impl Folder {
    /// `depth` limits the levels below the root.
    pub fn of(report: &Report, depth: usize) -> Self {
        let families = report.families.iter().filter(|family| family.keys > 0);
        let mut rows: Vec<_> = families.map(|family| (segments(&family.pattern, report.separator), family)).collect();
        rows.sort_by(|(a, _), (b, _)| a.cmp(b));
        Self::from_rows("", &rows, 0, depth)
    }

    /// A folder that holds one other and no keys is no choice to make: this goes down to the first that is.
    pub(crate) fn collapsed(&self, separator: char) -> (String, &Self) {
        let (mut name, mut folder) = (self.name.clone(), self);
        while let ([only], []) = (&folder.children[..], &folder.families[..]) {
            name = format!("{name}{separator}{}", only.name);
            folder = only;
        }
        (name, folder)
    }

    fn from_rows(name: &str, rows: &[(Vec<&str>, &keyward_audit::report::Family)], level: usize, depth: usize) -> Self {
        let (here, below) = rows.split_at(rows.partition_point(|(segments, _)| segments.len() == level));
        let children = below.chunk_by(|(a, _), (b, _)| a[level] == b[level]).filter(|_| level < depth);
        let mut children: Vec<_> =
            children.map(|rows| Self::from_rows(rows[0].0[level], rows, level + 1, depth)).collect();
        children.sort_by_key(|child| std::cmp::Reverse((child.memory, child.keys)));
        Self {
            name: name.into(),
            keys: rows.iter().map(|(_, family)| family.keys).fold(0, u64::saturating_add),
            memory: rows.iter().try_fold(0, |sum: u64, (_, family)| Some(sum.saturating_add(family.memory?))),
            no_ttl: rows.iter().map(|(_, family)| family.no_ttl).fold(0, u64::saturating_add),
            families: here.iter().map(|(_, family)| family.name.clone()).collect(),
            children,
        }
    }
}

/// Splits a pattern at the separators that are not inside a parameter.
fn segments(pattern: &str, separator: char) -> Vec<&str> {
    let mut segments = Vec::new();
    let (mut start, mut in_param) = (0, false);
    let mut characters = pattern.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match character {
            '{' => in_param = characters.next_if(|&(_, next)| next == '{').is_none(),
            '}' => in_param = false,
            _ if character == separator && !in_param => {
                segments.push(&pattern[start..at]);
                start = at + character.len_utf8();
            }
            _ => {}
        }
    }
    segments.push(&pattern[start..]);
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_not_split() {
        assert_eq!(segments(":a:{{{id:int}}}:{{b:c}}", ':'), ["", "a", "{{{id:int}}}", "{{b", "c}}"]);
    }

    #[test]
    fn the_sums_of_a_damaged_report_do_not_wrap_around() {
        let mut report = Report::open(include_bytes!("../../../tests/fixtures/report-format-1.json")).unwrap();
        for family in &mut report.families {
            (family.keys, family.memory, family.no_ttl) = (u64::MAX, Some(u64::MAX), u64::MAX);
        }
        let root = Folder::of(&report, 3);
        assert_eq!((root.keys, root.memory, root.no_ttl), (u64::MAX, Some(u64::MAX), u64::MAX));
    }
}
