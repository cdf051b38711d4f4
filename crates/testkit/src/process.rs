use std::process::Child;

/// A child process that is killed when this is dropped.
#[derive(Debug)]
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when the process is already gone.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
