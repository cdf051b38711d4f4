//! The folders of a keyspace, drawn with lines.

use keyward_audit::Report;
use keyward_core::units;

use super::report::heading;
use super::{BOLD, Column, DIM, PLAIN, Page, Table, memory, percent};
use crate::phrases::share;
use crate::tree::Folder;

/// The folders under `root` as an indented tree, with their totals.
pub fn tree(report: &Report, root: &Folder, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    heading(&mut page, report);
    page.blank();
    let numbers = [
        Column::number("KEYS"),
        Column::number("MEMORY"),
        Column::number("SHARE").optional(1),
        Column::number("NO TTL"),
    ];
    let mut table = Table::new([&[Column::text("")], &numbers[..]].concat());
    root.children.iter().for_each(|child| add(&mut table, report, child, "", ""));
    page.table(&table);
    page.finish()
}

fn add(table: &mut Table, report: &Report, folder: &Folder, branch: &str, indent: &str) {
    let (mut name, folder) = folder.collapsed(report.separator);
    let is_folder = !folder.children.is_empty() || folder.families.is_empty();
    name.extend((is_folder && folder.families.is_empty() || name.is_empty()).then_some(report.separator));
    table.row([
        (format!("{branch}{name}"), if is_folder { BOLD } else { PLAIN }),
        (units::count(folder.keys), PLAIN),
        (memory(folder.memory), PLAIN),
        (share(report, folder.keys, folder.memory), DIM),
        (percent(folder.no_ttl, folder.keys), if folder.no_ttl == 0 { DIM } else { PLAIN }),
    ]);
    for (index, child) in folder.children.iter().enumerate() {
        let (branch, below) =
            if index + 1 == folder.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        add(table, report, child, &format!("{indent}{branch}"), &format!("{indent}{below}"));
    }
}
