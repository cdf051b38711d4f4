//! Which client broke which rule.

use foldhash::HashMap;
use keyward_core::ValueType;

use crate::clients::Caller;

const MAX_FAULTS: usize = 5000;
pub const EXAMPLES: usize = 3;
/// A name can be masked only whole, so a longer one is no example.
const MAX_EXAMPLE_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fault {
    /// A write to this group, which is no declared family.
    Strays(u32),
    OmitsTtl(u32),
    Runs(&'static str),
    /// A test's write to this group breaks the rule of this name. `written` is known only for `wrong-type`.
    Breaks {
        rule: &'static str,
        group: u32,
        written: ValueType,
        is_mild: bool,
    },
}

#[derive(Default)]
pub struct Evidence {
    pub count: u64,
    pub names: Vec<Box<[u8]>>,
    pub connections: Vec<u32>,
    /// The longest TTL that the writes gave.
    pub ttl_ms: u64,
}

/// By fault and client.
#[derive(Default)]
pub struct Faults(pub HashMap<(Fault, u32), Evidence>);

impl Faults {
    #[inline]
    pub fn add(&mut self, fault: Fault, caller: Caller, count: u64, name: Option<&[u8]>) -> &mut Evidence {
        let has_room = self.0.len() < MAX_FAULTS || self.0.contains_key(&(fault, caller.client));
        let evidence = self.0.entry((fault, if has_room { caller.client } else { 0 })).or_default();
        evidence.count += count;
        if evidence.names.len() < EXAMPLES
            && let Some(name) = name.filter(|name| name.len() <= MAX_EXAMPLE_BYTES)
            && !evidence.names.iter().any(|known| **known == *name)
        {
            evidence.names.push(name.into());
        }
        if evidence.connections.len() < EXAMPLES {
            let new = caller.connection.filter(|connection| !evidence.connections.contains(connection));
            evidence.connections.extend(new);
        }
        evidence
    }
}
