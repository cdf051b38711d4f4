//! The summary that `--notify` posts. It names families, never keys.

use keyward_audit::Report;
use keyward_core::text::safe;
use serde_json::{Value, json};

use crate::phrases;

const MAX_FINDINGS: usize = 10;
/// Where each line is cut. The second length is for a summary whose opening lines alone are too long for the service.
const MAX_LINE_CHARS: [usize; 2] = [300, 60];

/// A receiver of webhooks. Each wants its own form of message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    /// Any receiver that takes plain JSON.
    Json,
    /// An incoming webhook of Slack.
    Slack,
    /// A DingTalk robot.
    DingTalk,
    /// A Feishu or Lark bot.
    Feishu,
    /// A WeCom group robot.
    WeCom,
}

impl Service {
    /// Known by the paths of their webhooks, which a proxy in front of them keeps.
    pub fn of_url(url: &str) -> Self {
        match url {
            _ if url.contains("hooks.slack.com") || url.contains("/services/T") => Self::Slack,
            _ if url.contains("/robot/send") => Self::DingTalk,
            _ if url.contains("/open-apis/bot/") => Self::Feishu,
            _ if url.contains("/cgi-bin/webhook/send") => Self::WeCom,
            _ => Self::Json,
        }
    }

    /// The body to post, with as many findings as the service has room for.
    pub fn message(self, report: &Report, has_failed: bool) -> Value {
        let mut body = Value::Null;
        for line_chars in MAX_LINE_CHARS {
            for findings in (0..=MAX_FINDINGS).rev() {
                body = self.body(summary(report, has_failed, findings, line_chars), report, has_failed);
                if self.has_room_for(&body) {
                    return body;
                }
            }
        }
        body
    }

    /// Whether the body is within the service's limit, which for WeCom is on the bytes of the text alone.
    fn has_room_for(self, body: &Value) -> bool {
        match self {
            Self::WeCom => body["text"]["content"].as_str().is_some_and(|text| text.len() <= 2048),
            Self::DingTalk | Self::Feishu => body.to_string().len() <= 20_000,
            Self::Slack => body.to_string().len() <= 40_000,
            Self::Json => true,
        }
    }

    /// Wraps the summary's text in the service's own form.
    fn body(self, text: String, report: &Report, has_failed: bool) -> Value {
        // Feishu reads `<at user_id="all">` even in plain text, as WeCom does `<@name>`, and neither has an escape.
        let without_mentions = || text.replace('<', "‹").replace('>', "›");
        match self {
            Self::Slack => {
                json!({ "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false })
            }
            Self::DingTalk => json!({ "msgtype": "text", "text": { "content": text } }),
            Self::WeCom => json!({ "msgtype": "text", "text": { "content": without_mentions() } }),
            Self::Feishu => json!({ "msg_type": "text", "content": { "text": without_mentions() } }),
            Self::Json => {
                let findings =
                    report.findings.iter().filter(|finding| finding.is_news()).take(10 * MAX_FINDINGS).map(|finding| {
                        json!({
                            "rule": finding.rule,
                            "severity": finding.severity,
                            "family": finding.family,
                            "owner": finding.owner,
                            "instance": finding.instance,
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

    /// The reason, if the body of a reply with status 200 says that the message was not delivered.
    ///
    /// The usual fields count for every service, since a relay may hide which one is behind it.
    pub fn refusal(self, reply: &str) -> Option<String> {
        let Ok(reply) = serde_json::from_str::<Value>(reply.trim_start_matches('\u{feff}')) else {
            let is_page = self != Self::Json && reply.trim_start().starts_with('<');
            return is_page.then(|| "the answer is a web page, such as a proxy's, and not the service's".into());
        };
        let reasons = ["errmsg", "msg", "StatusMessage", "error", "description", "message"];
        let reason = reasons.iter().find_map(|&field| reply[field].as_str()).unwrap_or("no reason given");
        let code = |field: &str| reply[field].as_i64().or_else(|| reply[field].as_str()?.parse().ok());
        // Other receivers than Feishu also put 1 or an HTTP status in these fields, to mean success.
        let is_failure = |code: &i64| if self == Self::Feishu { *code != 0 } else { !(0..400).contains(code) };
        let says_success = ["ok", "success"].iter().any(|word| reason.eq_ignore_ascii_case(word));
        let general = ["code", "StatusCode"].into_iter().filter_map(code).find(is_failure).filter(|_| !says_success);
        match code("errcode").filter(|&code| code != 0).or(general) {
            Some(code) => Some(format!("{reason} (code {code})")),
            None => (reply["ok"] == false || reply["success"] == false).then(|| reason.into()),
        }
    }
}

/// The text of a message: at most so many findings, on lines of at most so many characters.
fn summary(report: &Report, has_failed: bool, findings: usize, line_chars: usize) -> String {
    let outcome = if has_failed { "failed" } else { "passed" };
    let mut lines = vec![
        format!("keyward audit {outcome}: {}, {}", phrases::source_name(report), phrases::circumstances(report)),
        format!("{}. {}", phrases::totals(report), phrases::verdict(report)),
    ];
    lines.extend(phrases::caveats(report).into_iter().take(3).map(|(_, label, text)| format!("{label}: {text}")));
    lines.extend(phrases::since_baseline(report));
    lines.extend(
        report.history.iter().map(phrases::since_history).chain(phrases::filling_up(report).into_iter().take(3)),
    );
    let news: Vec<_> = report.findings.iter().filter(|finding| finding.is_news()).collect();
    let shown = news.iter().take(findings);
    lines.extend(
        shown.map(|finding| format!("• {} {}: {}", finding.severity.name(), finding.rule, phrases::headline(finding))),
    );
    lines.extend((news.len() > findings).then(|| format!("and {} more", news.len() - findings)));
    lines.iter().map(|line| safe(line).chars().take(line_chars).collect()).collect::<Vec<String>>().join("\n")
}
