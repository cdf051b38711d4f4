//! JUnit XML: a test for each finding, and one for each rule that found nothing.

use keyward_audit::report::Finding;
use keyward_audit::{Report, rules};
use keyward_core::text::safe;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::phrases;

/// A test fails exactly when its finding `fails` the run.
pub fn report(report: &Report, fails: impl Fn(&Finding) -> bool) -> String {
    let mut suite = TestSuite::new(safe(&phrases::source_name(report)));
    let mut add = |rule: &str, name: &str, mut status: TestCaseStatus, message: &str, details: Vec<String>| {
        let details: Vec<_> = details.iter().map(|line| safe(line)).collect();
        status.set_message(safe(message)).set_description(details.join("\n"));
        let mut case = TestCase::new(safe(name), status);
        if matches!(case.status, TestCaseStatus::Success { .. }) && !message.is_empty() {
            case.set_system_out([vec![safe(message)], details].concat().join("\n"));
        }
        case.set_classname(format!("keyward.{}", safe(rule)));
        suite.add_test_case(case);
    };
    for source in &report.sources {
        if let Some(cause) = &source.failure {
            add("complete", &source.name, TestCaseStatus::non_success(NonSuccessKind::Error), cause, Vec::new());
        }
    }
    for finding in &report.findings {
        let status = if fails(finding) {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        } else {
            TestCaseStatus::success()
        };
        let trend = phrases::trend(finding).map(|trend| format!(" ({trend})")).unwrap_or_default();
        let message = format!("{}{trend}: {}", finding.severity.name(), phrases::headline(finding));
        let examples = finding.examples.iter().map(|name| format!("e.g. {name}"));
        let details = examples.chain([finding.remedy.clone()]).chain(finding.command.clone()).collect();
        let name = format!("{}: {}", finding.rule, phrases::subject(finding).as_deref().unwrap_or("server"));
        add(&finding.rule, &name, status, &message, details);
    }
    for rule in rules::names().into_iter().filter(|&rule| report.findings.iter().all(|finding| finding.rule != rule)) {
        match report.not_checked.iter().find(|gap| gap.rule == rule) {
            Some(gap) => add(rule, rule, TestCaseStatus::skipped(), &gap.reason, Vec::new()),
            None => add(rule, rule, TestCaseStatus::success(), "", Vec::new()),
        }
    }
    let mut whole = quick_junit::Report::new("keyward");
    whole.add_test_suite(suite);
    whole.to_string().expect("writing to memory can't fail")
}
