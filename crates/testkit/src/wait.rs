use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough that only a real failure reaches it, however loaded the machine is.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds. After two minutes it panics, naming `what` it waited for.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_in_time(condition), "gave up after {PATIENCE:?} of waiting until {what}");
}

pub(crate) fn holds_in_time(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    true
}
