//! The kind of each parameter: from its type in the code, narrowed by the values in the data.

use keyward_schema::{BuiltIn, Kinds};

use crate::template::{Kind, Parameter};

/// The kinds that data can show, the narrowest first.
const CANDIDATES: [BuiltIn; 7] =
    [BuiltIn::Uuid, BuiltIn::Date, BuiltIn::Phone, BuiltIn::Int, BuiltIn::Email, BuiltIn::Ip, BuiltIn::Hex];
/// How many values it takes to believe that all will be like them.
const MIN_VALUES: u64 = 5;

/// The values that one parameter has in the data.
#[derive(Clone, Default)]
pub struct Seen {
    values: u64,
    /// How many of them each of the candidates accepts.
    accepted: [u64; CANDIDATES.len()],
}

impl Seen {
    pub fn add(&mut self, value: &[u8], kinds: &Kinds) {
        self.values += 1;
        for (kind, accepted) in CANDIDATES.iter().zip(&mut self.accepted) {
            // A kind that has missed many values can't be chosen any more.
            if self.values - *accepted <= 100 + self.values / 25 {
                *accepted += u64::from(kinds.built_in(*kind).accepts(value));
            }
        }
    }

    /// The kind to declare for this parameter.
    pub fn kind(&self, parameter: &Parameter) -> BuiltIn {
        let in_code = match parameter.kind {
            Some(Kind::Int) => Some(BuiltIn::Int),
            Some(Kind::Uuid) => Some(BuiltIn::Uuid),
            Some(Kind::Date) => Some(BuiltIn::Date),
            Some(Kind::Time) | None => None,
        };
        let fits = |(kind, accepted): &(BuiltIn, u64)| match kind {
            // The few keys that disagree with the code are left to be found.
            _ if in_code == Some(*kind) => accepted * 50 >= self.values * 49,
            // Ids look like these by chance.
            BuiltIn::Phone if !parameter.name.contains("phone") => false,
            BuiltIn::Date
                if parameter.kind != Some(Kind::Time)
                    && !["date", "day"].iter().any(|word| parameter.name.contains(word)) =>
            {
                false
            }
            _ => self.values >= MIN_VALUES && *accepted == self.values,
        };
        let found = CANDIDATES.into_iter().zip(self.accepted).find(fits).map(|(kind, _)| kind);
        found.unwrap_or(if parameter.is_wide { BuiltIn::Any } else { BuiltIn::Segment })
    }
}
