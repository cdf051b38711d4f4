//! Shows, before the first change, that a server allows the job, its recovery and its undo.

use keyward_live::{Token, Value};
use keyward_schema::STAGING_PREFIX;

use super::lanes::explain;
use super::{Fleet, staging};
use crate::error::refuse;
use crate::{Job, Place, Result};

/// Each caps the payload of a RESTORE.
const PAYLOAD_SETTINGS: [&str; 2] = ["proto-max-bulk-len", "client-query-buffer-limit"];
/// The default of the first, which is the lower.
const DEFAULT_PAYLOAD: u64 = 512 << 20;
/// The query buffer also holds the name, and the start of the next command.
const PAYLOAD_SLACK: u64 = 128 << 10;

impl Fleet {
    /// Tries each command in a form that changes nothing. `sample` is a key of the plan. Gives the longest payload
    /// that its server accepts.
    pub(crate) fn rehearse(&mut self, job: &Job, sample: &Place, has_moves: bool) -> Result<u64> {
        let absent = &staging::trial_name(sample).name[..];
        let mut trials: Vec<(&str, Vec<&[u8]>)> = match job {
            Job::Purge { .. } => vec![("UNLINK", vec![absent])],
            Job::Rename { .. } => vec![("RENAMENX", vec![absent, absent]), ("EXISTS", vec![absent])],
            Job::FixTtl => vec![("PEXPIREAT", vec![absent, b"never"]), ("PERSIST", vec![absent])],
        };
        let saves = has_moves || (job.can_be_undone() && !matches!(job, Job::Rename { .. }));
        if saves {
            trials.push(("RESTORE", vec![&sample.name, b"0", b"not a payload"]));
            trials.extend([("DUMP", vec![absent]), ("GET", vec![absent])]);
        }
        if has_moves {
            trials.push(("UNLINK", vec![absent]));
        }
        let settings = if saves { &PAYLOAD_SETTINGS[..] } else { &[] };
        trials.iter().try_for_each(|(command, arguments)| self.send(sample, &[command], arguments))?;
        settings.iter().try_for_each(|setting| self.send(sample, &["CONFIG", "GET", setting], &[]))?;
        for (command, _) in trials {
            if let Token::Error(reply) = self.reply(command, &["ERR", "BUSYKEY", "OOM", "NOPERM"])? {
                judge(command, reply, has_moves)?;
            }
        }
        let mut longest = DEFAULT_PAYLOAD;
        for setting in settings {
            longest = longest.min(self.any_reply()?.field(setting).and_then(Value::number).unwrap_or(longest));
        }
        self.take_fault()?;
        Ok(longest.saturating_sub(PAYLOAD_SLACK))
    }
}

/// Most trials are meant to fail. This tells the errors that the real command would meet too.
fn judge(command: &str, reply: &[u8], has_moves: bool) -> Result<()> {
    let text = String::from_utf8_lossy(reply);
    // All but RESTORE name a staging key, which only a move needs the right to.
    let is_about_staging = text.starts_with("NOPERM") && text.contains("permissions to access") && command != "RESTORE";
    if is_about_staging && has_moves {
        refuse(format!("a move needs the key pattern ~{STAGING_PREFIX}* (NOPERM)"))
    } else if !is_about_staging && (text.starts_with("NOPERM") || text.starts_with("ERR unknown")) {
        let consequence = if command == "RESTORE" { ", so the change could not be undone" } else { "" };
        refuse(format!("{}{consequence}", explain(command, reply)))
    } else {
        Ok(())
    }
}
