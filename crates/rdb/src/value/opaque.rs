//! Values that only their own module or server can interpret. They are skipped, and named by their type.

use std::io::Read;

use keyward_core::{Encoding, ModuleName, ValueType};

use super::{Value, Values};
use crate::error::Result;
use crate::format::{Form, Sketch};
use crate::input::Input;
use crate::piece::{Piece, Role};
use crate::sink::Sink;
use crate::string;

impl<R: Read, S: Sink> Values<'_, R, S> {
    /// Only the module knows what its value takes in memory, so the stored size stands in.
    pub(super) fn module(&mut self) -> Result<Value> {
        let value_type = module_type(self.input)?;
        let start = self.input.offset();
        let second_number = skip_module_items(self.input)?;
        let memory = self.input.offset() - start;
        // A vector set opens with its dimension and its count.
        let len = second_number.filter(|&count| value_type.as_str() == "vectorset" && count <= memory);
        self.sink.send(Piece::Opaque(value_type));
        Ok(Value { len, memory, ..unmeasured(value_type) })
    }

    pub(super) fn dragonfly_json(&mut self) -> Result<Value> {
        self.text_len(Role::Json)?;
        Ok(unmeasured(Form::DragonflyJson.value_type()))
    }

    pub(super) fn sketch(&mut self, sketch: Sketch) -> Result<Value> {
        match sketch {
            Sketch::Bloom => skip_bloom_filter(self.input, |input| string::skip(input).map(drop))?,
            Sketch::ChunkedBloom => skip_bloom_filter(self.input, skip_chunks)?,
            Sketch::CountMin => skip_count_min_sketch(self.input)?,
            Sketch::TopK => skip_top_k(self.input)?,
            Sketch::Cuckoo => skip_cuckoo_filter(self.input)?,
        }
        Ok(self.opaque(Form::Sketch(sketch)))
    }

    /// A job of `KEYDB.CRON`: a script, its start and interval, its keys and its arguments.
    pub(super) fn keydb_cron(&mut self) -> Result<Value> {
        string::skip(self.input)?;
        self.input.skip(16)?;
        for _keys_then_arguments in 0..2 {
            for _ in 0..self.input.length()? {
                string::skip(self.input)?;
            }
        }
        Ok(self.opaque(Form::KeyDbCron))
    }

    fn opaque(&mut self, form: Form) -> Value {
        self.sink.send(Piece::Opaque(form.value_type()));
        unmeasured(form.value_type())
    }
}

fn unmeasured(value_type: ValueType) -> Value {
    Value { value_type, encoding: Encoding::Raw, len: None, memory: 0, fields_with_ttl: false }
}

/// Reads the id that opens a module's value.
pub(crate) fn module_type(input: &mut Input<impl Read>) -> Result<ValueType> {
    Ok(ModuleName::from_id(input.length()?).map_or(ValueType::Unknown, ValueType::Module))
}

/// Skips the tagged items that a module saved. Returns the second item if it is a number.
pub(crate) fn skip_module_items(input: &mut Input<impl Read>) -> Result<Option<u64>> {
    let mut second = None;
    for index in 0u64.. {
        match input.length()? {
            0 => break,
            1 | 2 if index == 1 => second = Some(input.length()?),
            1 | 2 => input.skip_lengths(1)?,
            3 => input.skip(4)?,
            4 => input.skip(8)?,
            5 => drop(string::skip(input)?),
            _ => return Err(input.damaged("a module's item has an unknown form")),
        }
    }
    Ok(second)
}

/// Skips what modules have attached to a key, and returns the number of attachments.
#[inline(never)]
pub(crate) fn skip_key_metadata(input: &mut Input<impl Read>) -> Result<u64> {
    let classes = input.length()?;
    for _ in 0..classes {
        input.skip(4)?;
        skip_module_items(input)?;
    }
    Ok(classes)
}

/// Dragonfly opens some types with a number that is kept for announcing a new layout.
fn expect_no_options(input: &mut Input<impl Read>) -> Result<()> {
    if input.length()? == 0 { Ok(()) } else { Err(input.damaged("a Dragonfly value has an unknown form")) }
}

fn skip_bloom_filter<R: Read>(input: &mut Input<R>, skip_bits: fn(&mut Input<R>) -> Result<()>) -> Result<()> {
    expect_no_options(input)?;
    // The growth factor and error rate, then two sizes and the capacity.
    input.skip(16)?;
    input.skip_lengths(3)?;
    for _ in 0..input.length()? {
        let _hash_functions = input.length()?;
        skip_bits(input)?;
    }
    Ok(())
}

fn skip_count_min_sketch(input: &mut Input<impl Read>) -> Result<()> {
    let (width, depth, _total) = (input.length()?, input.length()?, input.length()?);
    input.skip(width.saturating_mul(depth).saturating_mul(8))
}

fn skip_top_k(input: &mut Input<impl Read>) -> Result<()> {
    expect_no_options(input)?;
    // K, the width and the depth, then the decay.
    input.skip_lengths(3)?;
    input.skip(8)?;
    for _ in 0..input.length()? {
        string::skip(input)?;
        let _count = input.length()?;
    }
    let counter_bytes = input.length()?;
    input.skip(counter_bytes)
}

fn skip_cuckoo_filter(input: &mut Input<impl Read>) -> Result<()> {
    // Four settings, then how many items were added and deleted.
    input.skip_lengths(6)?;
    (0..input.length()?).try_for_each(|_| skip_chunks(input))
}

/// Skips a total size, then runs of bytes, each with its own size, until they add up to it.
fn skip_chunks(input: &mut Input<impl Read>) -> Result<()> {
    let mut left = input.length()?;
    while left > 0 {
        let size = input.length()?;
        if !(1..=left).contains(&size) {
            return Err(input.damaged("the parts of a filter disagree with its size"));
        }
        input.skip(size)?;
        left -= size;
    }
    Ok(())
}
