//! The person or program that runs a change.

use keyward_core::Level;

/// What a change needs from whoever runs it.
pub trait Operator {
    /// Asks for the name of this protected env. The change goes on only if the answer is that name.
    fn confirm(&self, env: &str) -> anyhow::Result<String>;

    /// Shows a note or a warning.
    fn tell(&self, level: Level, message: &str);

    /// Says that writes have begun or ended. In between, ending the process could leave keys half moved.
    fn set_writing(&self, is_writing: bool);
}
