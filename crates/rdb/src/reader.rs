//! The sequence of records: opcodes, and keys with their prefixes.

use std::io::Read;
use std::ops::ControlFlow;

use keyward_core::{Encoding, Key};

use crate::container::Container;
use crate::error::{Error, ErrorKind, Result};
use crate::format::{Dialect, Form};
use crate::input::{CAPACITY, Input};
use crate::limits::MAX_NAME_LEN;
use crate::sampler::{MAX_HELD_BYTES, Sampler};
use crate::sink::{Sink, Skip, Visitor};
use crate::string::{self, Header};
use crate::template::Templates;
use crate::value::{self, Value, Values};
use crate::{DumpInfo, Fork, opcode};

/// Longer than any aux field that is used, but for a slot migration.
const MAX_AUX_LEN: u64 = 64;
/// Enough for a slot migration that lists every slot by itself.
const MAX_MIGRATION_LEN: u64 = 256 << 10;

/// Measures the keys of one dump, or of a primary's reply to `PSYNC`, in constant memory. Values are skipped; to get
/// at them, use [`ValueReader`](crate::ValueReader).
///
/// It does its own buffering. Decompressing the file is the caller's job.
pub struct Reader<R> {
    pub(crate) input: Input<R>,
    container: Container,
    /// One bit for each byte below 64 that opens a key.
    type_mask: u64,
    info: DumpInfo,
    db: u32,
    scratch: Vec<u8>,
    templates: Templates,
    skipped_commands: u64,
    is_finished: bool,
    has_failed: bool,
    sampler: Option<Box<dyn Sampler>>,
}

/// What comes before a key's value. The name stays with the input.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyStart {
    pub type_byte: u8,
    pub name_len: u64,
    pub expire_at_ms: Option<i64>,
    pub idle_seconds: Option<u32>,
    pub frequency: Option<u8>,
    pub metadata_classes: u64,
}

impl<R: Read> Reader<R> {
    /// Reads the header and all else that comes before the first key.
    pub fn new(input: R) -> Result<Self> {
        Self::open(input, false)
    }

    /// As [`Self::new`]. With a `sampler`, [`Self::read_keys`] also decodes the values that it wants.
    pub fn with_sampler(input: R, mut sampler: Option<Box<dyn Sampler>>) -> Result<Self> {
        let reader = Self::open(input, sampler.is_some())?;
        if let Some((sampler, seconds)) = sampler.as_mut().zip(reader.info.ctime) {
            sampler.set_now(seconds * 1000);
        }
        Ok(Self { sampler, ..reader })
    }

    /// A reader that `decodes` values also keeps the field names of hash templates.
    pub(crate) fn open(input: R, decodes: bool) -> Result<Self> {
        let mut input = Input::new(input);
        let container = Container::open(&mut input)?;
        let mut reader = Self {
            input,
            type_mask: container.format.type_mask(),
            info: DumpInfo::new(&container),
            container,
            db: 0,
            scratch: Vec::new(),
            templates: Templates::new(decodes),
            skipped_commands: 0,
            is_finished: false,
            has_failed: false,
            sampler: None,
        };
        while let &[opcode] = reader.input.peek_up_to(1)?
            && reader.stands_alone(opcode)
        {
            reader.input.skip(1)?;
            reader.read_standalone(opcode)?;
        }
        Ok(reader)
    }

    /// What the dump has said of itself so far.
    pub fn info(&self) -> &DumpInfo {
        &self.info
    }

    /// How many bytes of the input have been parsed, for showing progress.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// Calls `visit` for each key, expired ones included.
    ///
    /// Returns `true` once the end was reached and the checksum verified; until then, any entry may be
    /// the product of damage. Returns `false` if `visit` broke off, and can then be called again to go on.
    pub fn read_keys(&mut self, visit: impl FnMut(&Key<'_>) -> ControlFlow<()>) -> Result<bool> {
        let mut sampler = self.sampler.take();
        let outcome = self.guarded(|reader| match &mut sampler {
            _ if reader.is_finished => Ok(true),
            None => reader.visit_keys(|reader, start| reader.read_value(start, &mut Skip), visit),
            Some(sampler) => reader.visit_keys(|reader, start| reader.read_sampled(start, &mut **sampler), visit),
        });
        self.sampler = sampler;
        outcome
    }

    /// A function of its own for each way to read a value, so that an audit's loop keeps a key in registers.
    #[inline(never)]
    fn visit_keys(
        &mut self,
        mut read_value: impl FnMut(&mut Self, &KeyStart) -> Result<Value>,
        mut visit: impl FnMut(&Key<'_>) -> ControlFlow<()>,
    ) -> Result<bool> {
        while let Some(start) = self.read_start()? {
            let value = read_value(self, &start)?;
            if visit(&self.entry(&start, value)).is_break() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Measures a value, and goes back to decode it if the sampler wants that.
    #[inline(never)]
    fn read_sampled(&mut self, start: &KeyStart, sampler: &mut dyn Sampler) -> Result<Value> {
        self.input.start_recording(MAX_HELD_BYTES);
        let measured = self.read_value(start, &mut Skip);
        if !self.input.is_over_limit() {
            let value = measured?;
            if !sampler.wants(&self.entry(start, value)) {
                self.input.drop_recording();
                return Ok(value);
            }
        }
        self.input.rewind();
        let value = self.read_value(start, &mut Visitor::new(&mut |piece| sampler.piece(piece)))?;
        sampler.end(&self.entry(start, value));
        Ok(value)
    }

    /// Runs one step of reading. After a step has failed, the place in the input means nothing, so no other may run.
    #[inline(always)]
    pub(crate) fn guarded<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(self.input.error(ErrorKind::AlreadyFailed));
        }
        let outcome = step(self)?;
        self.has_failed = false;
        Ok(outcome)
    }

    /// As [`Self::read_start`], but it may be called again after the end.
    #[inline(always)]
    pub(crate) fn next_start(&mut self) -> Result<Option<KeyStart>> {
        if self.is_finished { Ok(None) } else { self.read_start() }
    }

    /// Reads up to the next key's value, or else to the end of the dump.
    #[inline(always)]
    fn read_start(&mut self) -> Result<Option<KeyStart>> {
        let mut start = KeyStart::default();
        let mut byte = self.input.byte()?;
        // By far the commonest prefix; taking it here spares a jump that is hard to predict.
        if byte == opcode::EXPIRY_MS {
            start.expire_at_ms = Some(self.input.time()?);
            byte = self.input.byte()?;
        }
        while byte >= 64 || self.type_mask >> byte & 1 == 0 {
            match byte {
                opcode::EXPIRY_MS => start.expire_at_ms = Some(self.input.time()?),
                opcode::IDLE => start.idle_seconds = Some(self.input.length()?.try_into().unwrap_or(u32::MAX)),
                opcode::FREQUENCY => start.frequency = Some(self.input.byte()?),
                opcode::EXPIRY_SECONDS => {
                    start.expire_at_ms = Some(i64::from(i32::from_le_bytes(self.input.array()?)) * 1000);
                }
                opcode::METADATA_OR_IMPORT if !self.stands_alone(byte) => {
                    start.metadata_classes = value::skip_key_metadata(&mut self.input)?;
                }
                opcode::DRAGONFLY_FLAGS if self.is_dragonfly() => {
                    self.skip_dragonfly_flags()?;
                    start.metadata_classes = 1;
                }
                opcode::END => return self.close().map(|()| None),
                _ if self.opens_keydb_job(byte) => break,
                _ => self.read_standalone(byte)?,
            }
            byte = self.input.byte()?;
        }
        Ok(Some(KeyStart { type_byte: byte, name_len: self.read_name()?, ..start }))
    }

    #[inline(always)]
    pub(crate) fn read_value(&mut self, start: &KeyStart, sink: &mut impl Sink) -> Result<Value> {
        let Self { input, scratch, templates, .. } = self;
        let model = self.info.model;
        let key = model.key(start.name_len, start.expire_at_ms.is_some(), start.metadata_classes);
        Values { input, scratch, templates, model, sink }.read(start.type_byte, self.container.format, key)
    }

    #[inline(always)]
    pub(crate) fn entry(&self, start: &KeyStart, value: Value) -> Key<'_> {
        let fits_model = self.info.fork.is_none();
        Key {
            db: self.db,
            name: self.input.name(),
            value_type: value.value_type,
            encoding: if fits_model { value.encoding } else { Encoding::Unknown },
            expire_at_ms: start.expire_at_ms,
            len: value.len,
            memory: fits_model.then_some(value.memory),
            idle_seconds: start.idle_seconds,
            frequency: start.frequency,
            fields_with_ttl: value.fields_with_ttl,
        }
    }

    pub(crate) fn form(&self, start: &KeyStart) -> Form {
        self.container.format.form(start.type_byte).expect("only a known type opens a key")
    }

    pub(crate) fn db(&self) -> u32 {
        self.db
    }

    pub(crate) fn version(&self) -> u16 {
        self.container.format.version
    }

    pub(crate) fn note_keydb(&mut self) {
        self.info.note_keydb();
    }

    /// Leaves the name with the input, and returns its length.
    #[inline(always)]
    fn read_name(&mut self) -> Result<u64> {
        let header = Header::read(&mut self.input)?;
        match header {
            Header::Plain { len } if (1..CAPACITY as u64).contains(&len) => self.input.hold_name(len as usize)?,
            _ => self.decode_name(header)?,
        }
        Ok(header.len())
    }

    #[inline(never)]
    fn decode_name(&mut self, header: Header) -> Result<()> {
        if header.len() > MAX_NAME_LEN {
            return Err(self.input.error(ErrorKind::NameTooLong(header.len())));
        }
        self.input.decode_name(|input, name| header.decode(input, name))
    }

    #[inline(never)]
    fn close(&mut self) -> Result<()> {
        self.container.close(&mut self.input)?;
        if self.skipped_commands > 0 {
            return Err(self.input.error(ErrorKind::SkippedCommands(self.skipped_commands)));
        }
        self.is_finished = true;
        Ok(())
    }

    fn is_dragonfly(&self) -> bool {
        self.container.format.dialect == Dialect::Dragonfly
    }

    /// KeyDB's own type is the only one past the mask, and may be the first sign of its writer.
    #[inline(never)]
    fn opens_keydb_job(&mut self, byte: u8) -> bool {
        let is_job = self.container.format.form(byte) == Some(Form::KeyDbCron);
        if is_job {
            self.note_keydb();
        }
        is_job
    }

    #[inline(never)]
    fn skip_dragonfly_flags(&mut self) -> Result<()> {
        const STICKY: u32 = 1;
        const HAS_MEMCACHED_FLAGS: u32 = 2;
        let flags = u32::from_le_bytes(self.input.array()?);
        if flags & !(STICKY | HAS_MEMCACHED_FLAGS) != 0 {
            return Err(self.input.error(ErrorKind::Unsupported("a key with a flag of a newer Dragonfly")));
        }
        self.input.skip(if flags & HAS_MEMCACHED_FLAGS == 0 { 0 } else { 4 })
    }

    /// Whether `byte` opens a record that belongs to no key.
    fn stands_alone(&self, byte: u8) -> bool {
        use opcode::*;
        matches!(byte, SELECT_DB | SIZE_HINT | AUX | MODULE_AUX | FUNCTION | SLOT_INFO | TEMPLATE_OR_COMMAND)
            || (byte == METADATA_OR_IMPORT && self.container.format.dialect == Dialect::Valkey)
    }

    #[inline(never)]
    fn read_standalone(&mut self, byte: u8) -> Result<()> {
        let (input, format) = (&mut self.input, self.container.format);
        match byte {
            opcode::SELECT_DB => {
                self.db = input.length()?.try_into().map_err(|_| input.damaged("a database number is out of range"))?;
            }
            opcode::SIZE_HINT => input.skip_lengths(2)?,
            opcode::AUX => self.read_aux_field()?,
            opcode::MODULE_AUX => {
                input.skip_lengths(3)?;
                value::skip_module_items(input)?;
            }
            opcode::FUNCTION => drop(string::skip(input)?),
            opcode::SLOT_INFO => {
                self.info.note_slot(input.length()?.try_into().ok());
                input.skip_lengths(2)?;
            }
            opcode::METADATA_OR_IMPORT => {
                string::skip(input)?;
                for _ in 0..input.length()? {
                    self.info.note_import(input.length()?, input.length()?);
                }
            }
            opcode::TEMPLATE_OR_COMMAND if format.has_templates() => {
                self.templates.define(input, &mut self.scratch, self.info.model)?;
            }
            opcode::TEMPLATE_OR_COMMAND if format.has_path_hashes() => {
                skip_command(input)?;
                self.skipped_commands += 1;
            }
            opcode::ENTERPRISE_RAM_LRU | opcode::ENTERPRISE_SLOT => input.skip_lengths(1)?,
            _ => return Err(self.refuse(byte)),
        }
        Ok(())
    }

    fn read_aux_field(&mut self) -> Result<()> {
        let name = string::read_short(&mut self.input, MAX_AUX_LEN, &mut self.scratch)?.to_vec();
        if name == b"cluster-asm-task" {
            self.info.note_migration(string::read_short(&mut self.input, MAX_MIGRATION_LEN, &mut self.scratch)?);
        } else {
            self.info.note_aux_field(&name, string::read_short(&mut self.input, MAX_AUX_LEN, &mut self.scratch)?);
        }
        if self.info.fork == Some(Fork::Dragonfly) {
            // Such a file has the header of a dump, but only a share of the keys, or none.
            if matches!(&name[..], b"shard-id" | b"shard-count") {
                return Err(self.input.error(ErrorKind::DragonflySnapshot));
            }
            self.container.format.dialect = Dialect::Dragonfly;
            self.type_mask = self.container.format.type_mask();
        }
        Ok(())
    }

    fn refuse(&self, byte: u8) -> Error {
        self.input.error_in_last_byte(match byte {
            opcode::PREVIEW_FUNCTION => ErrorKind::Unsupported("a function in the format of the Redis 7.0 previews"),
            opcode::PREVIEW_MODULE => ErrorKind::Unsupported("a module value in the format of the Redis 4.0 previews"),
            _ if self.is_dragonfly() && opcode::is_dragonfly_snapshot(byte) => ErrorKind::DragonflySnapshot,
            _ => ErrorKind::UnknownType(byte),
        })
    }
}

/// Skips a command in the wire format: an array of bulk strings.
fn skip_command(input: &mut Input<impl Read>) -> Result<()> {
    for _ in 0..read_wire_length(input, b'*')? {
        let len = read_wire_length(input, b'$')?;
        input.skip(len.saturating_add(2))?;
    }
    Ok(())
}

/// Reads a line such as `$5`.
fn read_wire_length(input: &mut Input<impl Read>, marker: u8) -> Result<u64> {
    let mut len = (input.byte()? == marker).then_some(0u64);
    while let Some(so_far) = len {
        len = match input.byte()? {
            b'\r' if input.byte()? == b'\n' => return Ok(so_far),
            digit @ b'0'..=b'9' => so_far.checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into())),
            _ => None,
        };
    }
    Err(input.damaged("a command has an unknown form"))
}
