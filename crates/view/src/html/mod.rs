//! The report as one page that works offline.
//!
//! The page is fixed. Everything from the report reaches it as JSON, and its script only ever uses that as text.

mod data;
mod families;
mod panels;
mod timeline;

use keyward_advise::AdviceReport;
use keyward_audit::Report;
use serde::Serialize;

const SCRIPT: &str = concat!(
    include_str!("script/format.js"),
    include_str!("script/state.js"),
    include_str!("script/elements.js"),
    include_str!("script/table.js"),
    include_str!("script/search.js"),
    include_str!("script/findings.js"),
    include_str!("script/tables.js"),
    include_str!("script/fleet.js"),
    include_str!("script/memory.js"),
    include_str!("script/expiry.js"),
    include_str!("script/treemap.js"),
    include_str!("script/explorer.js"),
    include_str!("script/live.js"),
    include_str!("script/page.js"),
);

/// How the audits of `keyward serve` are faring. A served page asks for it again and again.
#[derive(Serialize)]
pub struct Status {
    /// When the audit that is published ended.
    pub audited_ms: Option<i64>,
    /// The server's clock, so that the page's age does not depend on the browser's.
    pub now_ms: i64,
    /// The pause between audits.
    pub interval_ms: u64,
    /// Whether an audit is under way.
    pub running: bool,
    /// Why the last audit failed, for some instances or all.
    pub failure: Option<String>,
}

/// The page as a file, with the advice for the same keys if there is any.
pub fn page(report: &Report, advice: Option<&AdviceReport>) -> String {
    fill(&page_data(report, advice), "null", "'none'")
}

/// What the page draws, as JSON.
pub fn page_data(report: &Report, advice: Option<&AdviceReport>) -> String {
    script_safe(&data::of(report, advice))
}

/// The page for [`page_data`]. It keeps itself fresh from `status.json` and `page.json` beside it.
pub fn served_page(data: &str, status: &Status) -> String {
    fill(data, &script_safe(status), "'self'")
}

/// With no `<` in it, JSON can't end its script element or open a comment.
fn script_safe(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is valid JSON").replace('<', r"\u003c").replace('>', r"\u003e")
}

fn fill(data: &str, status: &str, may_connect_to: &str) -> String {
    let page = include_str!("page.html").replace("/*CONNECT*/", may_connect_to);
    let page = page.replace("/*STYLE*/", include_str!("page.css")).replace("/*SCRIPT*/", SCRIPT);
    page.replace("/*DATA*/", &format!(r#"{{"status":{status},"data":{data}}}"#))
}
