//! Asks how long keys have lain untouched, for a change that selects by that.

use keyward_client::Token;

use super::Instance;
use super::batches::no_weight;
use crate::Result;
use crate::task::Tasks;

impl Instance {
    /// The idle time of each key in seconds, or `None` if the key is gone.
    pub(crate) fn idle_times(&mut self, tasks: &mut Tasks<'_>) -> Result<Vec<Option<u32>>> {
        let mut times = Vec::with_capacity(tasks.len());
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| instance.ask_each(batch, &["OBJECT", "IDLETIME"]);
        self.in_batches(tasks, no_weight, send, |instance, batch| {
            for _ in batch {
                let reply = instance.reply("OBJECT IDLETIME", &[])?;
                times.push(if let Token::Int(seconds) = reply { seconds.try_into().ok() } else { None });
            }
            Ok(())
        })?;
        Ok(times)
    }
}
