//! Finds where new entries go in a schema's text, in whichever of TOML's forms its sections are written.
//!
//! `toml_edit` gives the form and the place of each item. Its own printing is not used for the file, since that
//! regroups dotted keys and changes line endings.

use toml_edit::{Document, Item, Key, Table, Value};

use super::addition::NewFamily;
use crate::Case;
use crate::load::is_spelling_of;

/// A file, and the pieces of text that are to be inserted into it.
pub struct Insertions<'t> {
    byte_order_mark: &'t str,
    text: &'t str,
    root: Table,
    /// Each after its offset in `text`, in the order in which those with one offset will stand.
    pieces: Vec<(usize, String)>,
    /// New tables, which must follow all new lines at the same offset or they would take those in.
    tables: Vec<(usize, String)>,
}

impl<'t> Insertions<'t> {
    /// Starts with nothing to insert.
    pub fn new(file: &'t str) -> Result<Self, String> {
        let text = file.trim_start_matches('\u{feff}');
        let root = Document::parse(text).map_err(|error| error.message().to_owned())?.into_table();
        Ok(Self {
            byte_order_mark: &file[..file.len() - text.len()],
            text,
            root,
            pieces: Vec::new(),
            tables: Vec::new(),
        })
    }

    /// Sets `case` under `[naming]`, unless the file does.
    pub fn set_case(&mut self, case: Case) {
        let naming = self.section("naming").1.into_table().unwrap_or_default();
        if !naming.iter().any(|(name, _)| is_spelling_of(name, "case")) {
            self.add_entries("naming", vec![("case".into(), case.name().into())]);
        }
    }

    /// Adds to `[kinds]`.
    pub fn add_kinds(&mut self, kinds: Vec<(String, Value)>) {
        self.add_entries("kinds", kinds);
    }

    /// Adds to `use`, which becomes a list if it is a single item.
    pub fn add_uses<'v>(&mut self, items: impl Iterator<Item = &'v Value>) -> Result<(), String> {
        let items: Vec<_> = items.collect();
        let joined =
            |before: &str, after: &str| items.iter().map(|item| format!("{before}{item}{after}")).collect::<String>();
        let (name, section) = self.section("use");
        let span = section.span().unwrap_or_default();
        match &section {
            _ if items.is_empty() => {}
            Item::None => self.pieces.push((self.after_root_values(), format!("use = [\n{}]\n", joined("  ", ",\n")))),
            Item::Value(Value::Array(list)) => match list.iter().last().and_then(Value::span) {
                None => self.pieces.push((span.start + 1, joined(", ", "")[2..].into())),
                Some(last) if self.next_line(last.end) >= span.end => self.pieces.push((last.end, joined(", ", ""))),
                Some(last) => {
                    let line = &self.text[self.line_start(last.start)..];
                    let indent = &line[..line.len() - line.trim_start().len()];
                    self.pieces.extend((!list.trailing_comma()).then(|| (last.end, ",".into())));
                    // The old last comma may stand on a later line than its item.
                    let closing_line = self.line_start(span.end - 1);
                    let before_bracket = self.text[closing_line..span.end - 1].trim();
                    self.pieces.push(match before_bracket {
                        "" => (closing_line, joined(indent, ",\n")),
                        _ => (span.end - 1, joined(" ", ",")),
                    });
                }
            },
            Item::Value(_) => self.pieces.extend([(span.start, "[".into()), (span.end, joined(", ", "") + "]")]),
            Item::Table(table) if table.is_dotted() => {
                return Err("write `use` as a list, so that more can be added".into());
            }
            Item::Table(_) | Item::ArrayOfTables(_) => {
                let last = match &section {
                    Item::ArrayOfTables(tables) => tables.iter().last().and_then(end_of_values),
                    _ => {
                        let header_end = span.start + self.text[span.start..].find(']').unwrap_or_default();
                        self.pieces.extend([(span.start + 1, "[".into()), (header_end, "]".into())]);
                        section.as_table().and_then(end_of_values)
                    }
                };
                for item in items {
                    let fields = match item {
                        Value::InlineTable(fields) => fields.clone().into_table().to_string(),
                        preset => format!("preset = {preset}\n"),
                    };
                    self.tables.push((self.next_line(last.unwrap_or(span.end)), format!("\n[[{name}]]\n{fields}")));
                }
            }
        }
        Ok(())
    }

    /// Adds the families, with their comments, at the end of the file.
    pub fn add_families(&mut self, families: &[NewFamily]) {
        let (keys, section) = self.section("keys");
        if section.is_inline_table() {
            let inline = |family: &NewFamily| (family.name.clone(), family.table.clone().into_inline_table().into());
            return self.add_entries("keys", families.iter().map(inline).collect());
        }
        for NewFamily { name, comments, table, .. } in families {
            self.tables.push((self.text.len(), format!("{comments}[{keys}.{}]\n{table}", Key::new(name))));
        }
    }

    /// The file with everything inserted, in its own line endings.
    pub fn finish(mut self) -> String {
        let newline =
            if self.text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r')) { "\r\n" } else { "\n" };
        self.pieces.append(&mut self.tables);
        self.pieces.sort_by_key(|&(offset, _)| offset);
        let (mut file, mut copied) = (self.byte_order_mark.to_owned(), 0);
        for (offset, piece) in &self.pieces {
            file += &self.text[copied..*offset];
            copied = *offset;
            let is_at_open_end = copied == self.text.len() && copied > 0 && !file.ends_with('\n');
            if is_at_open_end && piece.ends_with('\n') {
                file += newline;
            }
            file += &piece.replace('\n', newline);
        }
        file + &self.text[copied..]
    }

    /// Adds `name = value` entries to a section, after its last one. A section that is not there is made.
    fn add_entries(&mut self, section: &str, entries: Vec<(String, Value)>) {
        let written = |before: &str, after: &str| {
            entries
                .iter()
                .map(|(name, value)| format!("{before}{} = {value}{after}", Key::new(name)))
                .collect::<String>()
        };
        let (name, section) = self.section(section);
        let span = section.span().unwrap_or_default();
        match &section {
            _ if entries.is_empty() => {}
            Item::Value(Value::InlineTable(table)) => {
                self.pieces.push(
                    match table.get_values().iter().filter_map(|(_, value)| value.span()).map(|it| it.end).max() {
                        Some(end) => (end, written(", ", "")),
                        None => (span.start + 1, written(", ", "")[1..].to_owned() + " "),
                    },
                );
            }
            Item::Table(table) if table.is_dotted() || !table.is_implicit() => {
                let before = if table.is_dotted() { format!("{name}.") } else { String::new() };
                self.pieces.push((self.next_line(end_of_values(table).unwrap_or(span.end)), written(&before, "\n")));
            }
            _ => self.tables.push((self.after_root_values(), format!("\n[{name}]\n{}", written("", "\n")))),
        }
    }

    /// The section's name as the file spells it, and its content.
    fn section(&self, name: &str) -> (Key, Item) {
        let found = self.root.iter().find(|(written, _)| is_spelling_of(written, name));
        found.map_or((Key::new(name), Item::None), |(written, item)| (Key::new(written), item.clone()))
    }

    /// Where a line can go that belongs to no table. With no such line yet, that is after the file's opening comments:
    /// those that a blank line follows, and directives such as `#:schema`.
    fn after_root_values(&self) -> usize {
        end_of_values(&self.root).map(|end| self.next_line(end)).unwrap_or_else(|| {
            let is_comment = |line: &&str| line.trim_start().starts_with('#');
            let comments: Vec<_> = self.text.split_inclusive('\n').take_while(is_comment).collect();
            let end = comments.iter().map(|line| line.len()).sum();
            match self.text[end..].lines().next().is_none_or(|next| next.trim().is_empty()) {
                true => end,
                false => comments.iter().take_while(|line| line.starts_with("#:")).map(|line| line.len()).sum(),
            }
        })
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    fn next_line(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |length| offset + length + 1)
    }
}

/// Where the last of the table's own `name = value` lines ends.
fn end_of_values(table: &Table) -> Option<usize> {
    table.get_values().iter().filter_map(|(_, value)| value.span()).map(|span| span.end).max()
}
