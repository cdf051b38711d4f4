//! The last pass over a rendered template, which drops the imports and helpers that the file doesn't use.
//!
//! A line `§ name` starts a section that is kept only if kept code elsewhere has the word `name`. A bare `§` starts
//! one that is always kept. Words in literals and comments don't count: control characters mark those on their way
//! here, and a schema's own text has its control characters escaped.

use foldhash::{HashMap, HashSet};

/// Stands on both sides of text whose words are not code.
pub(super) const OPAQUE: &str = "\u{5}";
/// Starts a line of a comment.
pub(super) const COMMENT: &str = "\u{6}";

/// Marks text whose words are not code.
pub(super) fn opaque(text: &str) -> String {
    format!("{OPAQUE}{text}{OPAQUE}")
}

/// The identifiers and keywords in a line. There are none in one that starts as a comment does.
pub(super) fn words<'l>(line: &'l str, comment_starts: &[&str]) -> impl Iterator<Item = &'l str> + use<'l> {
    let is_comment = comment_starts.iter().chain([&COMMENT]).any(|start| line.trim_start().starts_with(start));
    let code = if is_comment { "" } else { line }.split(OPAQUE).step_by(2);
    code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'))
}

/// The names of a template's sections.
pub(super) fn names(template: &str) -> impl Iterator<Item = &str> {
    template.lines().filter_map(|line| line.strip_prefix("§ "))
}

/// The finished file: the sections that are used, with no marks left in them.
pub(super) fn keep_used(rendered: &str, comment_starts: &[&str]) -> String {
    let mut sections = vec![("", Vec::new())];
    for line in rendered.lines() {
        match line.strip_prefix('§') {
            Some(name) => sections.push((name.trim(), Vec::new())),
            None => sections.last_mut().expect("there is a first section").1.push(line),
        }
    }
    let mut by_name: HashMap<&str, Vec<&str>> = HashMap::default();
    sections.iter().for_each(|(name, lines)| by_name.entry(name).or_default().extend(lines));
    let mut used = HashSet::from_iter([""]);
    let mut pending = vec![""];
    while let Some(name) = pending.pop() {
        let mentioned = by_name[name].iter().flat_map(|line| words(line, comment_starts));
        pending.extend(mentioned.filter(|word| by_name.contains_key(word) && used.insert(word)));
    }
    let kept: Vec<_> =
        sections.into_iter().filter(|(name, _)| used.contains(name)).flat_map(|(_, lines)| lines).collect();
    kept.join("\n").trim_end().replace(OPAQUE, "").replace(COMMENT, "") + "\n"
}
