//! The summary that `--notify` posts. It names families, never keys.

use keyward_audit::Report;
use serde_json::{Value, json};

use crate::phrases;
use crate::text::safe;

const MAX_FINDINGS: usize = 10;
const MAX_LINE_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Json,
    Slack,
    DingTalk,
    Feishu,
}

impl Service {
    /// Known by the paths of their webhooks, which a proxy in front of them keeps.
    pub fn of_url(url: &str) -> Self {
        match url {
            _ if url.contains("hooks.slack.com") || url.contains("/services/T") => Self::Slack,
            _ if url.contains("/robot/send") => Self::DingTalk,
            _ if url.contains("/open-apis/bot/") => Self::Feishu,
            _ => Self::Json,
        }
    }

    pub fn message(self, report: &Report, has_failed: bool) -> Value {
        let text = summary(report, has_failed);
        match self {
            Self::Slack => {
                json!({ "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false })
            }
            Self::DingTalk => json!({ "msgtype": "text", "text": { "content": text } }),
            // Feishu reads `<at user_id="all">` even in plain text, and has no way to escape it.
            Self::Feishu => {
                json!({ "msg_type": "text", "content": { "text": text.replace('<', "‹").replace('>', "›") } })
            }
            Self::Json => {
                let findings =
                    report.findings.iter().filter(|finding| finding.is_news()).take(10 * MAX_FINDINGS).map(|finding| {
                        json!({
                            "rule": finding.rule,
                            "severity": finding.severity,
                            "family": finding.family,
                            "owner": finding.owner,
                            "count": finding.count,
                            "message": finding.message,
                        })
                    });
                json!({
                    "format": 1,
                    "text": text,
                    "failed": has_failed,
                    "complete": report.complete,
                    "totals": report.totals,
                    "findings": findings.collect::<Vec<_>>(),
                })
            }
        }
    }

    /// DingTalk and Feishu refuse a message with status 200, and give the reason in the body.
    pub fn refusal(self, reply: &str) -> Option<String> {
        let (code, reason) = match self {
            Self::DingTalk => ("errcode", "errmsg"),
            Self::Feishu => ("code", "msg"),
            Self::Json | Self::Slack => return None,
        };
        let reply: Value = serde_json::from_str(reply).ok()?;
        let code = reply[code].as_i64().filter(|&code| code != 0)?;
        Some(format!("{} (code {code})", reply[reason].as_str().unwrap_or("no reason given")))
    }
}

fn summary(report: &Report, has_failed: bool) -> String {
    let outcome = if has_failed { "failed" } else { "passed" };
    let mut lines = vec![
        format!("keyward audit {outcome}: {}, {}", phrases::source_name(report), phrases::circumstances(report)),
        format!("{}. {}", phrases::totals(report), phrases::verdict(report)),
    ];
    lines.extend(phrases::caveats(report).into_iter().take(3).map(|(_, label, text)| format!("{label}: {text}")));
    lines.extend(phrases::since_baseline(report));
    let news: Vec<_> = report.findings.iter().filter(|finding| finding.is_news()).collect();
    let shown = news.iter().take(MAX_FINDINGS);
    lines.extend(
        shown.map(|finding| format!("• {} {}: {}", finding.severity.name(), finding.rule, phrases::headline(finding))),
    );
    lines.extend((news.len() > MAX_FINDINGS).then(|| format!("and {} more", news.len() - MAX_FINDINGS)));
    lines.iter().map(|line| safe(line).chars().take(MAX_LINE_CHARS).collect()).collect::<Vec<String>>().join("\n")
}
