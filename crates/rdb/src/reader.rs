//! The sequence of records: opcodes, and keys with their prefixes.

use std::io::Read;
use std::ops::ControlFlow;

use crate::container::{Container, Dialect};
use crate::error::{Error, ErrorKind, Result};
use crate::input::{CAPACITY, Input};
use crate::string::{self, Header};
use crate::value::{self, Values};
use crate::{DumpInfo, Entry};

/// The longest key name that is read. Names are the only thing held whole, so this bounds memory.
pub const MAX_NAME_LEN: u64 = 4 << 20;
/// Longer than any aux field that is used, but for a slot migration.
const MAX_AUX_LEN: u64 = 64;
/// Enough for a slot migration that lists every slot by itself.
const MAX_MIGRATION_LEN: u64 = 256 << 10;

const END: u8 = 255;
const SELECT_DB: u8 = 254;
const EXPIRY_SECONDS: u8 = 253;
const EXPIRY_MS: u8 = 252;
const SIZE_HINT: u8 = 251;
const AUX: u8 = 250;
const FREQUENCY: u8 = 249;
const IDLE: u8 = 248;
const MODULE_AUX: u8 = 247;
const PREVIEW_FUNCTION: u8 = 246;
const FUNCTION: u8 = 245;
const SLOT_INFO: u8 = 244;
/// Metadata of the next key for Redis, a slot import for Valkey.
const METADATA_OR_IMPORT: u8 = 243;
const ENTERPRISE_RAM_LRU: u8 = 107;
const ENTERPRISE_SLOT: u8 = 121;

#[derive(PartialEq)]
enum State {
    Reading,
    Finished,
    Failed,
}

/// Reads the keys of one dump, or of a primary's reply to `PSYNC`, in constant memory.
///
/// It does its own buffering. Decompressing the file is the caller's job.
pub struct Reader<R> {
    input: Input<R>,
    container: Container,
    info: DumpInfo,
    db: u32,
    scratch: Vec<u8>,
    state: State,
}

/// What the opcodes before a key say about it.
#[derive(Default)]
struct Prefix {
    expire_at_ms: Option<i64>,
    idle_seconds: Option<u32>,
    frequency: Option<u8>,
    metadata_classes: u64,
}

impl<R: Read> Reader<R> {
    /// Reads the header and all else that comes before the first key.
    pub fn new(input: R) -> Result<Self> {
        let mut input = Input::new(input);
        let container = Container::open(&mut input)?;
        let info = DumpInfo::new(&container);
        let mut reader = Self { input, container, info, db: 0, scratch: Vec::new(), state: State::Reading };
        while let &[opcode] = reader.input.peek_up_to(1)?
            && reader.stands_alone(opcode)
        {
            reader.input.skip(1)?;
            reader.read_standalone(opcode)?;
        }
        Ok(reader)
    }

    pub fn info(&self) -> &DumpInfo {
        &self.info
    }

    /// How many bytes of the input have been parsed.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// Calls `visit` for each key, expired ones included.
    ///
    /// Returns `true` once the end was reached and the checksum verified; until then, any entry may be
    /// the product of damage. Returns `false` if `visit` broke off, and can then be called again to go on.
    pub fn read_keys(&mut self, mut visit: impl FnMut(&Entry<'_>) -> ControlFlow<()>) -> Result<bool> {
        match self.state {
            State::Reading => self.state = State::Failed,
            State::Finished => return Ok(true),
            State::Failed => return Err(self.input.error(ErrorKind::AlreadyFailed)),
        }
        while let Some(entry) = self.next_key()? {
            if visit(&entry).is_break() {
                self.state = State::Reading;
                return Ok(false);
            }
        }
        self.container.close(&mut self.input)?;
        self.state = State::Finished;
        Ok(true)
    }

    #[inline(always)]
    fn next_key(&mut self) -> Result<Option<Entry<'_>>> {
        let mut prefix = Prefix::default();
        let mut byte = self.input.byte()?;
        // By far the commonest prefix; taking it here spares a jump that is hard to predict.
        if byte == EXPIRY_MS {
            prefix.expire_at_ms = Some(self.input.time()?);
            byte = self.input.byte()?;
        }
        while !value::is_type(byte, self.container.dialect) {
            match byte {
                EXPIRY_MS => prefix.expire_at_ms = Some(self.input.time()?),
                IDLE => prefix.idle_seconds = Some(self.input.length()?.try_into().unwrap_or(u32::MAX)),
                FREQUENCY => prefix.frequency = Some(self.input.byte()?),
                EXPIRY_SECONDS => prefix.expire_at_ms = Some(i64::from(i32::from_le_bytes(self.input.array()?)) * 1000),
                METADATA_OR_IMPORT if !self.stands_alone(byte) => prefix.metadata_classes = self.skip_key_metadata()?,
                END => return Ok(None),
                _ => self.read_standalone(byte)?,
            }
            byte = self.input.byte()?;
        }

        let name_len = self.read_name()?;
        let key = self.info.model.key(name_len, prefix.expire_at_ms.is_some(), prefix.metadata_classes);
        let mut values = Values { input: &mut self.input, scratch: &mut self.scratch, model: self.info.model };
        let value = values.read(byte, self.container.dialect, key)?;
        Ok(Some(Entry {
            db: self.db,
            name: self.input.name(),
            value_type: value.value_type,
            encoding: value.encoding,
            expire_at_ms: prefix.expire_at_ms,
            len: value.len,
            memory: Some(value.memory),
            idle_seconds: prefix.idle_seconds,
            frequency: prefix.frequency,
            fields_with_ttl: value.fields_with_ttl,
        }))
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

    /// Returns the number of classes.
    #[inline(never)]
    fn skip_key_metadata(&mut self) -> Result<u64> {
        let classes = self.input.length()?;
        for _ in 0..classes {
            self.input.skip(4)?;
            value::skip_module_items(&mut self.input)?;
        }
        Ok(classes)
    }

    /// Whether `opcode` opens a record that belongs to no key.
    fn stands_alone(&self, opcode: u8) -> bool {
        matches!(opcode, SELECT_DB | SIZE_HINT | AUX | MODULE_AUX | FUNCTION | SLOT_INFO)
            || (opcode == METADATA_OR_IMPORT && self.container.dialect == Dialect::Valkey)
    }

    #[inline(never)]
    fn read_standalone(&mut self, opcode: u8) -> Result<()> {
        let input = &mut self.input;
        match opcode {
            SELECT_DB => {
                self.db = input.length()?.try_into().map_err(|_| input.damaged("a database number is out of range"))?;
            }
            SIZE_HINT => input.skip_lengths(2)?,
            AUX => {
                let name = string::read_short(input, MAX_AUX_LEN, &mut self.scratch)?.to_vec();
                if name == b"cluster-asm-task" {
                    self.info.note_migration(string::read_short(input, MAX_MIGRATION_LEN, &mut self.scratch)?);
                } else {
                    self.info.note_aux_field(&name, string::read_short(input, MAX_AUX_LEN, &mut self.scratch)?);
                }
            }
            MODULE_AUX => {
                input.skip_lengths(3)?;
                value::skip_module_items(input)?;
            }
            FUNCTION => drop(string::skip(input)?),
            SLOT_INFO => {
                self.info.note_slot(input.length()?.try_into().ok());
                input.skip_lengths(2)?;
            }
            METADATA_OR_IMPORT => {
                string::skip(input)?;
                for _ in 0..input.length()? {
                    self.info.note_import(input.length()?, input.length()?);
                }
            }
            ENTERPRISE_RAM_LRU | ENTERPRISE_SLOT => input.skip_lengths(1)?,
            _ => return Err(self.refuse(opcode)),
        }
        Ok(())
    }

    fn refuse(&self, byte: u8) -> Error {
        self.input.error_in_last_byte(match byte {
            PREVIEW_FUNCTION => ErrorKind::Unsupported("a function in the format of the Redis 7.0 previews"),
            value::PREVIEW_MODULE => ErrorKind::Unsupported("a module value in the format of the Redis 4.0 previews"),
            _ => ErrorKind::UnknownType(byte),
        })
    }
}
