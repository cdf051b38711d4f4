//! Collections stored element by element.
//!
//! A loading server packs the small ones again, so for those the packed size is worked out as well.

use std::io::Read;

use super::{Value, Values};
use crate::ValueType;
use crate::error::Result;
use crate::memory::{FieldExpiries, Repacked};
use crate::string;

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
        let mut fields = 0;
        let mut expiries = FieldExpiries::default();
        for _ in 0..len {
            let mut expiry = if ttls == FieldTtls::BeforeField { self.input.length()? } else { 0 };
            let field = self.element(&mut repacked)?;
            let value = self.element(&mut repacked)?;
            match ttls {
                FieldTtls::None => {}
                FieldTtls::BeforeField => repacked.add_field_ttl(expiry != 0),
                // Here it is -1 that stands for none.
                FieldTtls::AfterValue => expiry = self.input.time()?.wrapping_add(1).cast_unsigned(),
            }
            fields += self.model.hash_field(field, value, expiry != 0);
            if expiry != 0 {
                expiries.add(expiry);
            }
        }
        let size = match repacked.as_packed() {
            Some((_, memory)) if ttls != FieldTtls::None => self.model.with_field_ttls(memory),
            Some(packed) => packed,
            None => self.model.hash_table(len, fields, &expiries),
        };
        Ok(Value { fields_with_ttl: expiries.any(), ..Value::new(ValueType::Hash, len, size) })
    }
}
