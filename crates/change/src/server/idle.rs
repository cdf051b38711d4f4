//! Asks how long keys have lain untouched, for a change that selects by that.

use keyward_live::Token;

use super::Fleet;
use super::batches::no_weight;
use crate::Result;
use crate::task::Tasks;

impl Fleet {
    /// The idle time of each key in seconds, or `None` if the key is gone.
    pub(crate) fn idle_times(&mut self, tasks: &mut Tasks<'_>) -> Result<Vec<Option<u32>>> {
        let mut times = Vec::with_capacity(tasks.len());
        let send = |fleet: &mut Self, batch: &mut Tasks<'_>| fleet.ask_each(batch, &["OBJECT", "IDLETIME"]);
        self.in_batches(tasks, no_weight, send, |fleet, batch| {
            for _ in batch {
                let reply = fleet.reply("OBJECT IDLETIME", &[])?;
                times.push(if let Token::Int(seconds) = reply { seconds.try_into().ok() } else { None });
            }
            Ok(())
        })?;
        Ok(times)
    }
}
