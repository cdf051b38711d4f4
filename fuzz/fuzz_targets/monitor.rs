//! Any bytes as MONITOR's feed.
#![no_main]

use keyward_fuzz::{command_table, scope};
use keyward_traffic::{Options, Recording};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Few inputs would get past the start of a line, so each is also tried as the words of commands.
    let lines = bytes.split(|&byte| byte == b'\n').enumerate().map(|(second, line)| {
        let words = line.split(|&byte| byte == b' ').map(|word| format!(" \"{}\"", word.escape_ascii()));
        format!("+{second}.0 [0 host:1]{}\r\n", words.collect::<String>())
    });
    let (well_formed, nothing_else) = (lines.collect::<String>(), Recording::default());
    let (is_suite, options) = (bytes.len().is_multiple_of(2), Options { top: 10, ..Options::default() });
    let replay = |feed| keyward_traffic::replay(scope(), &command_table(), feed, &nothing_else, is_suite, &options);
    let (raw, framed) = (replay(bytes), replay(well_formed.as_bytes()));
    assert!(framed.complete);
    for report in [raw, framed] {
        let by_family: u64 = report.families.iter().map(|family| family.load.counts.total()).sum();
        assert_eq!(by_family, report.totals.load.counts.total());
        keyward_view::text::traffic(&report, Some(80), true);
    }
});
