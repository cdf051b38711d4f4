//! What a command asks a server about its keys.

use keyward_client::{Probes, Wanted};

/// What a command needs of a server. A dump gives every key and all that it knows of each, whatever is asked.
pub struct Request {
    pub wanted: Wanted,
    pub probes: Probes,
    pub lengths: Lengths,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lengths {
    NearLimits,
    All,
}

impl Request {
    pub const AUDIT: Self = Self { wanted: Wanted::All, probes: Probes::AUDIT, lengths: Lengths::NearLimits };
}
