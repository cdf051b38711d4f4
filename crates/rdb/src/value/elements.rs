//! Collections stored element by element.
//!
//! A loading server packs the small ones again, so for those the packed size is worked out as well.

use std::io::Read;

use super::{Value, Values};
use crate::ValueType;
use crate::error::Result;
use crate::memory::Repacked;
use crate::string::{self, Measured};

// A dump does not record its writer's limits. These are the defaults.
const MAX_PACKED_FIELDS: u64 = 512;
const MAX_PACKED_MEMBERS: u64 = 128;
const MAX_INTSET_MEMBERS: u64 = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldTtls {
    None,
    BeforeField,
    AfterValue,
}

#[derive(Clone, Copy)]
pub(super) enum Scores {
    Text,
    Binary,
}

impl<R: Read> Values<'_, R> {
    /// Skips a string, adds it to `repacked` if that is still possible, and returns its length.
    #[inline(always)]
    fn element(&mut self, repacked: &mut Repacked) -> Result<u64> {
        if !repacked.fits() {
            return string::skip(self.input);
        }
        let element = string::measure(self.input)?;
        repacked.add(element);
        Ok(element.len)
    }

    pub(super) fn list(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        let mut bytes = 0;
        for _ in 0..len {
            bytes += self.model.packed_entry(string::measure(self.input)?);
        }
        Ok(Value::new(ValueType::List, len, self.model.list_of_entries(bytes)))
    }

    pub(super) fn set(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        let mut repacked = Repacked::new(self.model, len <= MAX_INTSET_MEMBERS);
        let mut members = 0;
        for _ in 0..len {
            let member = self.element(&mut repacked)?;
            members += self.model.set_member(member);
        }
        let size = repacked
            .as_intset(len)
            .or_else(|| repacked.as_packed().filter(|_| len <= MAX_PACKED_MEMBERS && self.model.packs_sets()))
            .unwrap_or_else(|| self.model.set_table(len, members));
        Ok(Value::new(ValueType::Set, len, size))
    }

    pub(super) fn zset(&mut self, scores: Scores) -> Result<Value> {
        let len = self.input.length()?;
        let mut repacked = Repacked::new(self.model, len <= MAX_PACKED_MEMBERS);
        let mut members = 0;
        for _ in 0..len {
            let member = self.element(&mut repacked)?;
            members += self.model.skiplist_member(member);
            let score = self.score(scores)?;
            if repacked.fits() {
                repacked.add_score(score);
            }
        }
        let size = repacked.as_packed().unwrap_or_else(|| self.model.skiplist(len, members));
        Ok(Value::new(ValueType::ZSet, len, size))
    }

    #[inline(always)]
    fn score(&mut self, scores: Scores) -> Result<f64> {
        match scores {
            Scores::Binary => self.input.array().map(f64::from_le_bytes),
            Scores::Text => match self.input.byte()? {
                253 => Ok(f64::NAN),
                254 => Ok(f64::INFINITY),
                255 => Ok(f64::NEG_INFINITY),
                len => {
                    let score = String::from_utf8_lossy(self.input.take(len.into())?).parse();
                    score.map_err(|_| self.input.damaged("a score is not a number"))
                }
            },
        }
    }

    pub(super) fn hash(&mut self, ttls: FieldTtls) -> Result<Value> {
        let len = self.input.length()?;
        // Valkey has no packed form for field TTLs.
        let mut repacked = Repacked::new(self.model, len <= MAX_PACKED_FIELDS && ttls != FieldTtls::AfterValue);
        let (mut fields, mut expiring) = (0, 0);
        for _ in 0..len {
            let mut expires = ttls == FieldTtls::BeforeField && self.input.length()? != 0;
            let field = self.element(&mut repacked)?;
            let value = self.element(&mut repacked)?;
            match ttls {
                FieldTtls::None => {}
                FieldTtls::BeforeField => repacked.add(Measured { len: 0, integer: Some(i64::from(expires) << 40) }),
                FieldTtls::AfterValue => expires = self.input.time()? != -1,
            }
            fields += self.model.hash_field(field, value, expires);
            expiring += u64::from(expires);
        }
        let size = match repacked.as_packed() {
            Some((_, memory)) if ttls != FieldTtls::None => self.model.with_field_ttls(memory),
            Some(packed) => packed,
            None => self.model.hash_table(len, fields, expiring),
        };
        Ok(Value { fields_with_ttl: expiring > 0, ..Value::new(ValueType::Hash, len, size) })
    }
}
