//! Collections stored element by element.
//!
//! A loading server packs the small ones again, so for those the packed size is worked out as well.

use std::io::Read;

use keyward_core::{Encoding, ValueType};

use super::{Value, Values};
use crate::error::Result;
use crate::format::{FieldTtls, Scores};
use crate::memory::{FieldExpiries, Repacked};
use crate::packed::{NO_SCORE, parse_score};
use crate::piece::{Piece, Role};
use crate::sink::Sink;
use crate::{MemoryModel, string};

// A dump does not record its writer's limits. These are the defaults.
const MAX_PACKED_FIELDS: u64 = 512;
const MAX_PACKED_MEMBERS: u64 = 128;
const MAX_INTSET_MEMBERS: u64 = 512;

/// Dragonfly counts the expiry of a field or member from this Unix time.
const DRAGONFLY_EPOCH_SECONDS: i64 = 1_675_209_600;

impl<R: Read, S: Sink> Values<'_, R, S> {
    /// Reads a string, adds it to `repacked` if that is still possible, and returns its length.
    #[inline(always)]
    fn element(&mut self, role: Role, repacked: &mut Repacked) -> Result<u64> {
        if !repacked.fits() {
            return self.text_len(role);
        }
        let element = self.text(role)?;
        repacked.add(element);
        Ok(element.len)
    }

    pub(super) fn list(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        let mut bytes = 0;
        for _ in 0..len {
            let item = self.text(Role::Item)?;
            bytes += self.model.packed_entry(item);
        }
        Ok(Value::new(ValueType::List, len, self.model.list_of_entries(bytes)))
    }

    pub(super) fn set(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        let mut repacked = Repacked::new(self.model, len <= MAX_INTSET_MEMBERS);
        let mut members = 0;
        for _ in 0..len {
            let member = self.element(Role::Member, &mut repacked)?;
            members += self.model.set_member(member);
        }
        let size = repacked
            .as_intset(len)
            .or_else(|| repacked.as_packed().filter(|_| len <= MAX_PACKED_MEMBERS && self.model.packs_sets()))
            .unwrap_or_else(|| self.model.set_table(len, members));
        Ok(Value::new(ValueType::Set, len, size))
    }

    pub(super) fn sorted_set(&mut self, scores: Scores) -> Result<Value> {
        let len = self.input.length()?;
        let mut repacked = Repacked::new(self.model, len <= MAX_PACKED_MEMBERS);
        let mut members = 0;
        for _ in 0..len {
            let member = self.element(Role::Member, &mut repacked)?;
            members += self.model.skiplist_member(member);
            let score = self.score(scores)?;
            if self.sink.wants_pieces() && score.is_nan() {
                return Err(self.input.damaged(NO_SCORE));
            }
            self.sink.send(Piece::Score(score));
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
                len => parse_score(self.input.take(len.into())?).ok_or_else(|| self.input.damaged(NO_SCORE)),
            },
        }
    }

    pub(super) fn hash(&mut self, ttls: FieldTtls) -> Result<Value> {
        // A stored zero means no TTL, so a relative expiry counts from just before the earliest.
        let origin = if ttls == FieldTtls::Relative { self.input.time()?.wrapping_sub(1) } else { 0 };
        let len = self.input.length()?;
        // Valkey has no packed form for field TTLs.
        let mut repacked = Repacked::new(self.model, len <= MAX_PACKED_FIELDS && ttls != FieldTtls::Valkey);
        let mut fields = 0;
        let mut expiries = FieldExpiries::default();
        for _ in 0..len {
            let stored =
                if matches!(ttls, FieldTtls::Absolute | FieldTtls::Relative) { self.input.length()? } else { 0 };
            let field = self.element(Role::Field, &mut repacked)?;
            let value = self.element(Role::Value, &mut repacked)?;
            let expiry = match ttls {
                FieldTtls::None => None,
                FieldTtls::Absolute | FieldTtls::Relative => {
                    repacked.add_field_ttl(stored != 0);
                    (stored != 0).then(|| origin.wrapping_add_unsigned(stored))
                }
                FieldTtls::Valkey => Some(self.input.time()?).filter(|&time| time != -1),
                FieldTtls::Dragonfly => self.dragonfly_expiry()?,
            };
            fields += self.model.hash_field(field, value, expiry.is_some());
            if let Some(expiry) = expiry {
                expiries.add(expiry.cast_unsigned());
                self.sink.send(Piece::Expiry(expiry));
            }
        }
        let size = match repacked.as_packed() {
            Some((_, memory)) if ttls != FieldTtls::None => self.model.with_field_ttls(memory),
            Some(packed) => packed,
            None => self.model.hash_table(len, fields, &expiries),
        };
        Ok(Value { fields_with_ttl: expiries.any(), ..Value::new(ValueType::Hash, len, size) })
    }

    /// Valkey's tree of paths, each of which holds a small hash.
    pub(super) fn path_hash(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        let mut paths = 0;
        for _ in 0..len {
            let path_len = self.text_len(Role::Path)?;
            paths += MemoryModel::path(path_len, self.hash(FieldTtls::None)?.memory);
        }
        Ok(Value::new(ValueType::PathHash, len, (Encoding::PathHash, MemoryModel::path_hash(paths))))
    }

    /// A set whose members may expire. Nothing is known of its memory.
    pub(super) fn dragonfly_set(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        let mut fields_with_ttl = false;
        for _ in 0..len {
            self.text_len(Role::Member)?;
            if let Some(expiry) = self.dragonfly_expiry()? {
                fields_with_ttl = true;
                self.sink.send(Piece::Expiry(expiry));
            }
        }
        Ok(Value { fields_with_ttl, ..Value::new(ValueType::Set, len, (Encoding::Unknown, 0)) })
    }

    /// Unix milliseconds, from a count of seconds or -1 for none.
    fn dragonfly_expiry(&mut self) -> Result<Option<i64>> {
        match string::measure(self.input)?.integer {
            Some(-1) => Ok(None),
            Some(seconds @ 0..=0xffff_ffff) => Ok(Some((DRAGONFLY_EPOCH_SECONDS + seconds) * 1000)),
            _ => Err(self.input.damaged("a member's expiry is not a time")),
        }
    }
}
