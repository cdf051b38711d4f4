//! Ctrl-C. It asks the work to stop and report what it has. Work that is stuck, or a second Ctrl-C, ends the process.
//! SIGTERM, or Ctrl-Break on Windows, is taken the same way.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use keyward_core::{Interrupt, Level};

use crate::{Status, tell};

/// Work that takes longer to stop is waiting on a pipe.
const GRACE: Duration = Duration::from_secs(3);

static FLAG: LazyLock<Interrupt> = LazyLock::new(Interrupt::default);
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static IS_WRITING: AtomicBool = AtomicBool::new(false);

/// While this is set, only a second signal ends the process: a server that stalls must not leave keys half moved.
pub fn set_writing(is_writing: bool) {
    IS_WRITING.store(is_writing, Ordering::Relaxed);
}

pub fn flag() -> &'static Interrupt {
    &FLAG
}

pub fn listen() -> std::io::Result<()> {
    let mut wait_for_signal = catch_signals()?;
    thread::spawn(move || {
        wait_for_signal();
        flag().raise();
        thread::spawn(|| {
            thread::sleep(GRACE);
            if IS_WRITING.load(Ordering::Relaxed) {
                tell(Level::Note, "waiting for the server to finish this batch; a second signal quits at once");
                while IS_WRITING.load(Ordering::Relaxed) {
                    thread::sleep(GRACE);
                }
                thread::sleep(GRACE);
            }
            give_up();
        });
        wait_for_signal();
        give_up();
    });
    Ok(())
}

/// Installs the handlers, and returns a function that blocks until the next signal.
#[cfg(unix)]
fn catch_signals() -> std::io::Result<impl FnMut() + Send> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    Ok(move || _ = signals.forever().next())
}

/// Installs the handlers, and returns a function that blocks until the next signal.
#[cfg(windows)]
fn catch_signals() -> std::io::Result<impl FnMut() + Send> {
    let (sender, signals) = std::sync::mpsc::channel();
    ctrlc::set_handler(move || _ = sender.send(())).map_err(std::io::Error::other)?;
    Ok(move || _ = signals.recv())
}

/// Has Ctrl-Z stop the work instead of suspending the process. Windows has no such key.
pub fn stop_on_suspend() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        let mut suspensions = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTSTP])?;
        thread::spawn(move || suspensions.forever().for_each(|_| flag().raise()));
    }
    Ok(())
}

/// For a temporary file, whose destructor won't run if the process is ended here.
pub fn remove_on_exit(path: &Path) {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner).push(path.into());
}

fn give_up() {
    let drafts = DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
    drafts.iter().for_each(|path| drop(std::fs::remove_file(path)));
    tell(Level::Error, "interrupted");
    std::process::exit(Status::Incomplete as i32);
}
