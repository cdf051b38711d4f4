//! The last pass over a rendered template: keeps the sections that are used, and breaks long lines.
//!
//! A line `§ name` starts a section that is kept only if kept code elsewhere has the word `name`. A bare `§` starts
//! one that is always kept. Control characters mark up the text on its way here; literals and comments escape theirs.

use foldhash::{HashMap, HashSet};

use super::Language;

const LIST: char = '\u{1}';
const SUM: char = '\u{2}';
const NEXT: char = '\u{3}';
const END: char = '\u{4}';
const OPAQUE: char = '\u{5}';
const COMMENT: char = '\u{6}';
const ANY: char = '\u{7}';
const ALL: char = '\u{8}';

const RUSTFMT_STRUCT_WIDTH: usize = 18;
const RUSTFMT_CALL_WIDTH: usize = 60;
const RUSTFMT_SHORT_ITEM: usize = 10;

fn marked(mark: char, items: &[String]) -> String {
    format!("{mark}{}{END}", items.join(&NEXT.to_string()))
}

/// Items with commas between them, to stand between brackets.
pub fn list(items: &[String]) -> String {
    marked(LIST, items)
}

/// Operands with `+` between them.
pub fn sum(items: &[String]) -> String {
    marked(SUM, items)
}

/// Operands with `||` between them.
pub fn any(items: &[String]) -> String {
    marked(ANY, items)
}

/// Operands with Python's `and` between them, to stand between brackets.
pub fn all(items: &[String]) -> String {
    marked(ALL, items)
}

/// Text whose words are not code.
pub fn opaque(text: &str) -> String {
    format!("{OPAQUE}{text}{OPAQUE}")
}

pub fn comment(line: &str) -> String {
    format!("{COMMENT}{line}")
}

pub fn unmarked(text: &str) -> String {
    text.replace([OPAQUE, COMMENT], "")
}

pub fn is_code(line: &str) -> bool {
    !["//", "/*", "* ", "# ", "\"\"\"", "\u{6}"].iter().any(|start| line.trim_start().starts_with(start))
}

pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(OPAQUE).step_by(2).flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'))
}

pub fn section_names(template: &str) -> impl Iterator<Item = &str> {
    template.lines().filter_map(|line| line.strip_prefix("§ "))
}

pub fn finish(rendered: &str, language: Language) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in used_lines(rendered) {
        let broken = if is_code(line) { break_line(line, language) } else { Some(vec![line.into()]) };
        match broken {
            Some(broken) => lines.extend(broken.iter().map(|line| unmarked(line))),
            None => keep_long(&mut lines, unmarked(&flat(line)), language),
        }
    }
    let text = lines.join("\n");
    // With no imports, the blank lines around them meet.
    let text = match language {
        Language::Python => text.replace("\n\n\n# ", "\n\n# "),
        _ => text.replace("\n\n\n", "\n\n"),
    };
    text.trim_end().to_owned() + "\n"
}

fn used_lines(rendered: &str) -> Vec<&str> {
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
        let mentioned = by_name[name].iter().filter(|line| is_code(line)).flat_map(|line| words(line));
        pending.extend(mentioned.filter(|word| by_name.contains_key(word) && used.insert(word)));
    }
    sections.into_iter().filter(|(name, _)| used.contains(name)).flat_map(|(_, lines)| lines).collect()
}

/// A line that holds a list, or operands with one operator between them.
struct Group<'l> {
    head: &'l str,
    /// What stands between two items, less the spaces.
    operator: &'static str,
    items: Vec<&'l str>,
    tail: &'l str,
}

impl<'l> Group<'l> {
    fn of(line: &'l str) -> Option<Self> {
        let (operator, (head, rest)) = [(",", LIST), ("+", SUM), ("||", ANY), ("and", ALL)]
            .into_iter()
            .find_map(|(operator, mark)| Some((operator, line.split_once(mark)?)))?;
        let (items, tail) = rest.split_once(END)?;
        Some(Self { head, operator, items: items.split(NEXT).collect(), tail })
    }

    fn joined(&self) -> String {
        self.items.join(&if self.operator == "," { ", ".into() } else { format!(" {} ", self.operator) })
    }

    fn one_per_line(&self, indent: &str) -> Vec<String> {
        let line = |(index, item)| match (self.operator, index) {
            (",", _) => format!("{indent}{item},"),
            ("and", 0) => format!("{indent}{item}"),
            (_, 0) => format!("{}{item}", self.head),
            (operator, _) => format!("{indent}{operator} {item}"),
        };
        self.items.iter().enumerate().map(line).collect()
    }
}

fn flat(line: &str) -> String {
    Group::of(line).map_or(line.into(), |group| format!("{}{}{}", group.head, group.joined(), group.tail))
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// The line as the language's formatter would break it, or `None` if that is not known.
fn break_line(line: &str, language: Language) -> Option<Vec<String>> {
    let fits = |line: &String| language.width_of(line) <= language.line_width();
    let (whole, indent) = (flat(line), indent_of(line));
    if language == Language::Java {
        return Some(break_java(line));
    }
    let Some(group) = Group::of(line).filter(|group| !group.joined().is_empty()) else {
        return fits(&whole).then(|| vec![whole]);
    };
    if language == Language::Rust && !group.head.contains("fn ") {
        // rustfmt has narrower limits for a struct literal, and for the inside of each pair of brackets.
        let (inside, is_struct) = (language.width_of(&group.joined()), group.head.ends_with('{'));
        let around = group
            .head
            .split_once('(')
            .filter(|(_, inner)| inner.ends_with('('))
            .map_or(0, |(_, inner)| inner.len() + 1);
        if is_struct && inside <= RUSTFMT_STRUCT_WIDTH && language.width_of(&whole) + 2 <= language.line_width() {
            return Some(vec![format!("{} {} {}", group.head, group.joined(), group.tail)]);
        }
        if !is_struct && inside + around <= RUSTFMT_CALL_WIDTH && fits(&whole) {
            return Some(vec![whole]);
        }
        // It also packs short items.
        if !is_struct && group.items.iter().all(|item| unmarked(item).len() <= RUSTFMT_SHORT_ITEM) {
            return None;
        }
    } else if language == Language::Rust && !whole.is_ascii() && whole.len() > language.line_width() {
        // In a signature, rustfmt counts now bytes and now columns.
        return None;
    } else if fits(&whole) {
        return Some(vec![whole]);
    }
    let deeper = indent.to_owned() + if language == Language::TypeScript { "  " } else { "    " };
    // A list's trailing comma keeps its items apart. Operands have none, so Ruff puts them on one line if it can.
    let together = Some(format!("{deeper}{}", group.joined())).filter(|line| group.operator == "and" && fits(line));
    let items = together.map_or_else(|| group.one_per_line(&deeper), |line| vec![line]);
    let lines = [vec![group.head.into()], items, vec![format!("{indent}{}", group.tail)]].concat();
    lines.iter().all(fits).then_some(lines)
}

/// google-java-format can't be told to leave a line alone.
fn break_java(line: &str) -> Vec<String> {
    let fits = |line: &str| Language::Java.width_of(line) <= Language::Java.line_width();
    let (whole, deeper) = (flat(line), format!("{}    ", indent_of(line)));
    let Some(group) = Group::of(line).filter(|_| !fits(&whole)) else { return vec![whole] };
    if let Some((target, _)) = group.head.split_once(" = ") {
        let value = format!("{deeper}{}", &line[target.len() + " = ".len()..]);
        return [vec![format!("{target} =")], break_java(&value)].concat();
    }
    if let Some((result, _)) =
        group.head.rsplit_once(' ').filter(|_| group.head.contains("public ") && !fits(group.head))
    {
        return [vec![result.into()], break_java(&format!("{deeper}{}", &line[result.len() + 1..]))].concat();
    }
    let together = format!("{deeper}{}{}", group.joined(), group.tail);
    let mut lines = group.one_per_line(&deeper);
    if let Some(last) = lines.last_mut() {
        *last = format!("{}{}", last.strip_suffix(',').unwrap_or(last), group.tail);
    }
    match group.operator {
        "," if fits(&together) => vec![group.head.into(), together],
        "," => [vec![group.head.into()], lines].concat(),
        _ => lines,
    }
}

/// Adds a line that is too long, with the comment that has the formatter leave it alone.
fn keep_long(lines: &mut Vec<String>, line: String, language: Language) {
    match language {
        Language::Python => lines.push(line + "  # fmt: skip"),
        Language::TypeScript => {
            // ESLint's comment must stay next to its line.
            let at = lines.len() - usize::from(lines.last().is_some_and(|last| last.contains("// eslint-")));
            lines.insert(at, indent_of(&line).to_owned() + "// prettier-ignore");
            lines.push(line);
        }
        Language::Rust => {
            lines.push(line);
            let starts_item = |line: &String| {
                ["fn ", "pub fn ", "pub const fn ", "pub struct ", "pub enum "]
                    .iter()
                    .any(|s| line.trim_start().starts_with(s))
            };
            if let Some(item) = lines.iter().rposition(starts_item)
                && !lines[item - 1].ends_with("#[rustfmt::skip]")
            {
                lines.insert(item, indent_of(&lines[item]).to_owned() + "#[rustfmt::skip]");
            }
        }
        Language::Java | Language::Go => lines.push(line),
    }
}
