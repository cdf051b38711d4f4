//! The example program, which audits through the library.

#[path = "../../examples/audit_dump.rs"]
#[expect(dead_code, reason = "the test stands in for its `main`")]
mod example;

use crate::common::{MALL_DUMP, keyward, list};

#[test]
fn the_example_reports_what_the_command_does() {
    let mut text = Vec::new();
    example::summarise(MALL_DUMP.as_ref(), &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    let report = keyward(["audit", MALL_DUMP, "--no-schema", "--format", "json"]).json();

    let mut lines = text.lines();
    assert_eq!(lines.next().unwrap(), format!("{} keys", report["totals"]["keys"]));
    let patterns = list(&report["families"]).map(|family| &family["pattern"]);
    let ends: Vec<_> = patterns.chain(list(&report["findings"]).map(|finding| &finding["message"])).collect();
    assert!(ends.len() > 10 && lines.clone().count() == ends.len(), "{text}");
    lines.zip(ends).for_each(|(line, end)| assert!(line.ends_with(end.as_str().unwrap()), "{line}"));
}

#[test]
fn the_library_names_a_missing_dump() {
    let error = example::summarise("missing.rdb".as_ref(), &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "can't read missing.rdb");
}
