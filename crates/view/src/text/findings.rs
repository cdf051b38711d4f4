//! The findings of a report, rule by rule.

use keyward_audit::Report;
use keyward_audit::report::Finding;
use keyward_core::{Level, units};

use super::{BOLD, DIM, Page, safe, style_of, styled};
use crate::phrases;

const SHOWN_PER_RULE: usize = 3;

pub(super) fn write(page: &mut Page, report: &Report, show_all: bool) {
    page.blank();
    let mut is_cut = false;
    for same_rule in
        report.findings.chunk_by(|a, b| (&a.rule, a.severity, a.is_news()) == (&b.rule, b.severity, b.is_news()))
    {
        let first = &same_rule[0];
        let label =
            format!("{} {}", styled(style_of(first.severity), first.severity.name()), styled(BOLD, &first.rule));
        // What needs no action on keys gets one line, so that what does stays on the screen.
        let is_minor = first.severity == Level::Note || (first.severity == Level::Warning && first.command.is_none());
        if !show_all && (is_minor || !first.is_news()) {
            let names: Vec<_> = same_rule.iter().take(SHOWN_PER_RULE).filter_map(phrases::subject).collect();
            let summary = match same_rule.len() - names.len() {
                _ if same_rule.len() == 1 || names.is_empty() => headline(first),
                0 => safe(&names.join(", ")),
                more => format!("{} and {more} more", safe(&names.join(", "))),
            };
            let known = if first.is_news() || same_rule.len() == 1 { "" } else { " [known]" };
            page.line(0, &format!("{label}  {summary}{known}"));
            is_cut = true;
            continue;
        }
        let (shown, rest) =
            same_rule.split_at(if show_all { same_rule.len() } else { SHOWN_PER_RULE.min(same_rule.len()) });
        page.line(0, &format!("{label}  {}", styled(DIM, &first.remedy)));
        for (index, finding) in shown.iter().enumerate() {
            let examples =
                &finding.examples[..if show_all { finding.examples.len() } else { finding.examples.len().min(1) }];
            let examples = if examples.is_empty() {
                String::new()
            } else {
                styled(DIM, &format!("  e.g. {}", examples.join(", ")))
            };
            page.line(2, &(headline(finding) + &examples));
            let writers = phrases::writers_of(report, finding, if show_all { usize::MAX } else { SHOWN_PER_RULE });
            writers.iter().for_each(|writers| page.line(4, &safe(writers)));
            if finding.remedy != first.remedy {
                page.line(4, &styled(DIM, &finding.remedy));
            }
            let next_has_the_same = shown.get(index + 1).is_some_and(|next| next.command == finding.command);
            finding.command.iter().filter(|_| !next_has_the_same).for_each(|command| page.command(2, command));
        }
        if !rest.is_empty() {
            let noun = if first.instance.is_some() { "more finding" } else { "more family" };
            let keys = units::counted(rest.iter().map(|finding| finding.count).fold(0, u64::saturating_add), "key");
            page.line(2, &styled(DIM, &format!("and {keys} in {}", units::counted(rest.len() as u64, noun))));
            is_cut = true;
        }
    }
    phrases::not_checked(report).for_each(|gap| page.line(0, &styled(DIM, &gap)));
    if !report.findings.is_empty() || !report.not_checked.is_empty() {
        page.blank();
    }
    let hint = if is_cut { "  --all shows everything; `keyward explain --rule RULE` says why." } else { "" };
    page.line(0, &(styled(BOLD, &phrases::verdict(report)) + &styled(DIM, hint)));
    if report.schema.is_none() && report.totals.keys > 0 {
        page.line(
            0,
            &styled(DIM, "These families were inferred. `keyward infer SOURCE > keyward.toml` starts a schema."),
        );
    }
}

fn headline(finding: &Finding) -> String {
    let trend = phrases::trend(finding).map(|trend| format!(" [{trend}]")).unwrap_or_default();
    finding.family.as_deref().map(|family| styled(BOLD, family)).unwrap_or_default()
        + &safe(&phrases::after_family(finding))
        + &trend
}
