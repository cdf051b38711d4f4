//! What a scan asks about each key.

use keyward_core::Facts;

/// Which keys are asked for their idle time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    /// No key is asked.
    Never,
    /// What `idle-family` needs. A replica is not asked, since it does not see the reads on its primary.
    WithoutTtl,
    /// The idle time or, under LFU, the frequency.
    Always,
}

/// What to ask about each key. What is not asked, or not allowed, is unknown in the [`Key`](keyward_core::Key); but a deadline that is
/// not asked for reads as none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probes {
    /// Ask TYPE.
    pub value_type: bool,
    /// Ask when the key expires.
    pub deadline: bool,
    /// Ask MEMORY USAGE.
    pub memory: bool,
    /// Ask OBJECT ENCODING.
    pub encoding: bool,
    /// Which keys are asked for their idle time.
    pub idle: Idle,
}

impl Probes {
    /// No questions: the names are enough.
    pub const NAMES: Self =
        Self { value_type: false, deadline: false, memory: false, encoding: false, idle: Idle::Never };
    /// What the rules of an audit need.
    pub const AUDIT: Self =
        Self { value_type: true, deadline: true, memory: true, encoding: false, idle: Idle::WithoutTtl };
    /// Every question.
    pub const ALL: Self = Self { encoding: true, idle: Idle::Always, ..Self::AUDIT };

    /// The questions that give these facts. If there are any, the deadline is one: it shows keys that are gone or hidden.
    pub fn for_facts(facts: Facts) -> Self {
        let memory = facts.has(Facts::MEMORY);
        let idle = if facts.has(Facts::IDLE_TIME) { Idle::WithoutTtl } else { Idle::Never };
        Self {
            value_type: memory || facts.has(Facts::TYPE),
            deadline: facts.needs_server(),
            memory,
            encoding: false,
            idle,
        }
    }
}
