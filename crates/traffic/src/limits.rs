//! How much of the server's memory a monitor that falls behind may take.
//!
//! What a monitor has not read waits in the server and counts against `maxmemory`, with no limit by default. But a
//! connection that has subscribed to a channel falls under the limit for subscribers, which the server enforces even
//! if this process is frozen or its link is cut.

use keyward_client::{Error, Info, Result, Value};
use keyward_core::units;

/// The default hard limit for subscribers.
const DEFAULT_CAP: u64 = 32 << 20;

pub struct Limits {
    /// Where the server hangs up by itself.
    pub cap: Option<u64>,
    /// `maxmemory` if it is set, and what is left of it.
    memory: Option<(u64, u64)>,
}

impl Limits {
    /// `setting` is the reply to `CONFIG GET client-output-buffer-limit`, which hosted services refuse.
    pub fn new(info: &Info, setting: &Value, may_subscribe: bool) -> Self {
        let words = setting.field("client-output-buffer-limit").and_then(Value::text).unwrap_or_default().split(' ');
        let cap = words.skip_while(|&word| word != "pubsub").nth(1).and_then(|bytes| bytes.parse().ok());
        let max = info.number::<u64>("maxmemory").filter(|&max| max > 0);
        Self {
            cap: Some(cap.unwrap_or(DEFAULT_CAP)).filter(|&cap| cap > 0 && may_subscribe),
            memory: max.zip(info.number("used_memory")).map(|(max, used)| (max, max.saturating_sub(used))),
        }
    }

    /// The backlog at which the watch hangs up.
    pub fn budget(&self) -> u64 {
        self.memory.map_or(DEFAULT_CAP, |(max, free)| (free / 2).max(max / 100).min(DEFAULT_CAP))
    }

    /// Refuses a server on which a frozen watch could push out more than a twentieth of the data.
    pub fn check_headroom(&self) -> Result<()> {
        let cause = match (self.memory, self.cap) {
            (Some((max, free)), Some(cap)) if cap.saturating_sub(free) > max / 20 => {
                let [free, max, cap] = [free, max, cap].map(units::size);
                format!("its memory headroom is too small: {free} free of {max}, and the feed may take {cap}")
            }
            (Some(_), None) => format!("nothing limits the feed's share of maxmemory ({UNCAPPED})"),
            _ => return Ok(()),
        };
        Err(Error::Refused(format!(
            "a watch that stalls makes the server evict keys or refuse writes, and {cause}; \
             give --ignore-headroom to take that risk"
        )))
    }
}

pub const UNCAPPED: &str = "it takes `+subscribe &keyward:watch:*`, and a client-output-buffer-limit for pubsub";
