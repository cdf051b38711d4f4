//! What a command asks a server about its keys.

use keyward_client::{Probes, Wanted};

/// What a command needs of a server. A dump gives every key and all that it knows of each, whatever is asked.
pub struct Request {
    /// Which keys to read.
    pub wanted: Wanted,
    /// What to ask about each.
    pub probes: Probes,
    /// Which keys are asked for their length.
    pub lengths: Lengths,
}

/// Which keys a scan asks for their length, since that costs a command for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Lengths {
    /// Those with enough memory to be over a limit of `big-key`.
    NearLimits,
    /// Every key.
    All,
}

impl Request {
    /// Every key, with what the rules need.
    pub const AUDIT: Self = Self { wanted: Wanted::All, probes: Probes::AUDIT, lengths: Lengths::NearLimits };
}
