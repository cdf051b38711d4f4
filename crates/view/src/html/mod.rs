//! The report as one page that works offline.
//!
//! The page is fixed. Everything from the report reaches it as JSON, and its script only ever uses that as text.

mod data;

use keyward_audit::Report;

const SCRIPT: &str = concat!(
    include_str!("script/elements.js"),
    include_str!("script/expiry.js"),
    include_str!("script/explorer.js"),
    include_str!("script/page.js"),
);

/// The report as one HTML page that works offline.
pub fn page(report: &Report) -> String {
    // With no `<` in it, the data can't end its script element or open a comment.
    let data = data::of(report).to_string().replace('<', r"\u003c").replace('>', r"\u003e");
    let page = include_str!("page.html").replace("/*STYLE*/", include_str!("page.css")).replace("/*SCRIPT*/", SCRIPT);
    page.replace("/*DATA*/", &data)
}
