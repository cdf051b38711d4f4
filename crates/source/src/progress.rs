//! A progress bar on standard error, for a terminal only and once the work has proved long.

use std::io::{self, Read};
use std::sync::Once;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_TIME: Duration = Duration::from_millis(300);

/// A progress bar on standard error. It is cleared when it is dropped.
pub struct Progress {
    bar: ProgressBar,
    is_wanted: bool,
    shown: Once,
}

impl Progress {
    pub(crate) fn of_bytes(is_wanted: bool, total_bytes: Option<u64>) -> Self {
        Self::with(is_wanted, total_bytes, "{wide_bar} {bytes} of {total_bytes}, {eta} left", "{spinner} {bytes} read")
    }

    /// A bar that counts keys, or a spinner if the total is unknown. Unless it `is_wanted`, it is never drawn.
    pub fn of_keys(is_wanted: bool, total: Option<u64>) -> Self {
        Self::with(
            is_wanted,
            total,
            "{wide_bar} {human_pos} of {human_len} keys, {eta} left",
            "{spinner} {human_pos} keys",
        )
    }

    fn with(is_wanted: bool, total: Option<u64>, with_total: &str, without_total: &str) -> Self {
        let total = total.filter(|&total| total > 0);
        let template = if total.is_some() { with_total } else { without_total };
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self {
            bar: bar.with_style(ProgressStyle::with_template(template).expect("the template is valid")),
            is_wanted,
            shown: Once::new(),
        }
    }

    /// Adds to what is done.
    pub fn advance(&self, amount: u64) {
        if self.is_wanted && self.bar.elapsed() > QUIET_TIME {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(amount);
    }

    pub(crate) fn counting(&self, input: impl Read + Send) -> impl Read + Send {
        Counting(input, self)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

struct Counting<'p, R>(R, &'p Progress);

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}
