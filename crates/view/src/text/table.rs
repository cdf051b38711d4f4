//! A table that fits a width by dropping its lesser columns and cutting its long ones.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{DIM, safe};

const GAP: usize = 2;
/// Text is cut down to this before any column is dropped.
const COMFORTABLE: usize = 34;
const NARROWEST: usize = 8;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    is_number: bool,
    /// Columns with a higher rank are dropped sooner; 0 is never dropped.
    drop_rank: u8,
}

impl Column {
    pub const fn text(title: &'static str) -> Self {
        Self { title, is_number: false, drop_rank: 0 }
    }

    pub const fn number(title: &'static str) -> Self {
        Self { title, is_number: true, drop_rank: 0 }
    }

    pub const fn optional(self, drop_rank: u8) -> Self {
        Self { drop_rank, ..self }
    }
}

/// A column whose cells are all empty is left out.
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<(String, Style)>>,
}

impl Table {
    pub fn new(columns: impl Into<Vec<Column>>) -> Self {
        Self { columns: columns.into(), rows: Vec::new() }
    }

    /// The cells may hold any text.
    pub fn row(&mut self, cells: impl IntoIterator<Item = (String, Style)>) {
        self.rows.push(cells.into_iter().map(|(text, style)| (safe(&text), style)).collect());
    }

    pub(super) fn render(&self, width: usize) -> String {
        let widths = self.fit(width);
        let titles = self.columns.iter().map(|column| (column.title.to_owned(), DIM)).collect();
        let has_titles = self.columns.iter().any(|column| !column.title.is_empty());
        let mut text = String::new();
        for row in has_titles.then_some(&titles).into_iter().chain(&self.rows) {
            let mut line = String::new();
            for &(column, width) in &widths {
                let (cell, style) = &row[column];
                let cell = cut(cell, width);
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                let cell = if cell.is_empty() { cell } else { format!("{style}{cell}{style:#}") };
                line += &if self.columns[column].is_number { padding + &cell } else { cell + &padding };
                line += &" ".repeat(GAP);
            }
            text = text + line.trim_end() + "\n";
        }
        text
    }

    /// The columns to show, with their widths.
    fn fit(&self, room: usize) -> Vec<(usize, usize)> {
        let natural = (0..self.columns.len()).filter_map(|column| {
            let widest = self.rows.iter().map(|row| row[column].0.width()).max().filter(|&widest| widest > 0)?;
            Some((column, widest.max(self.columns[column].title.len())))
        });
        let mut widths: Vec<(usize, usize)> = natural.collect();
        let capped = |widths: &[(usize, usize)], cap: usize| -> Vec<_> {
            let cap = |column: usize| if self.columns[column].is_number { usize::MAX } else { cap };
            widths.iter().map(|&(column, width)| (column, width.min(cap(column)))).collect()
        };
        let fits = |widths: &[(usize, usize)]| widths.iter().map(|(_, width)| width + GAP).sum::<usize>() <= room + GAP;
        while !fits(&capped(&widths, COMFORTABLE)) {
            let rank = |&at: &usize| self.columns[widths[at].0].drop_rank;
            let Some(least) = (0..widths.len()).filter(|at| rank(at) > 0).max_by_key(rank) else { break };
            widths.remove(least);
        }
        let widest = widths.iter().map(|&(_, width)| width).max().unwrap_or(0);
        (NARROWEST..=widest)
            .rev()
            .map(|cap| capped(&widths, cap))
            .find(|widths| fits(widths))
            .unwrap_or(capped(&widths, NARROWEST))
    }
}

/// Cuts out the middle, since names differ at both ends.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let fitting = |characters: &mut dyn Iterator<Item = char>, room: usize| -> Vec<char> {
        let mut used = 0;
        let fits = |character: &char| {
            used += character.width().unwrap_or(0);
            used <= room
        };
        characters.take_while(fits).collect()
    };
    let head: String = fitting(&mut text.chars(), width / 2).into_iter().collect();
    let tail: String =
        fitting(&mut text.chars().rev(), width.saturating_sub(head.width() + 1)).into_iter().rev().collect();
    format!("{head}…{tail}")
}
