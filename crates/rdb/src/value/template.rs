//! Hashes that store only their values, and take their field names from a template.

use std::io::Read;

use keyward_core::{Encoding, ValueType};

use super::{Value, Values};
use crate::error::{ErrorKind, Result};
use crate::input::Input;
use crate::packed::{Elements, Layout};
use crate::piece::Role;
use crate::sink::{Names, Sink};
use crate::template::Template;
use crate::{MemoryModel, string};

const UNKNOWN_TEMPLATE: &str = "a hash refers to a template that is not defined";

impl<R: Read, S: Sink> Values<'_, R, S> {
    pub(super) fn template_hash(&mut self, is_packed: bool, has_names: bool) -> Result<Value> {
        let start = self.input.offset();
        let mut own_names = Names::new(self.sink.wants_pieces());
        let own = if has_names { Some((self.own_template(&mut own_names)?, &own_names)) } else { None };
        if is_packed {
            let mut entries = Elements::open(self.input, Layout::Listpack, self.scratch)?;
            let id = entries.integer()?.cast_unsigned();
            let found = own.or_else(|| self.templates.use_at(id, start));
            let (template, names) = found.ok_or_else(|| entries.damaged(UNKNOWN_TEMPLATE))?;
            if self.sink.wants_pieces() {
                for field in 0..template.fields {
                    send_name(names, template.first_name + field, entries.input(), self.sink)?;
                    entries.send_next(Role::Value, self.sink)?;
                }
                // This finds the end, so that `finish` checks the count and the size.
                while entries.next()?.is_some() {}
            }
            let packed = entries.finish()?;
            if packed.entries != template.fields + 1 {
                return Err(self.input.damaged("a hash does not have one value for each field of its template"));
            }
            let memory = self.model.blob(packed.bytes) + template.memory;
            return Ok(Value::new(ValueType::Hash, template.fields, (Encoding::TemplateListpack, memory)));
        }

        let found = if has_names { own } else { self.templates.use_at(self.input.length()?, start) };
        let (template, names) = found.ok_or_else(|| self.input.damaged(UNKNOWN_TEMPLATE))?;
        let mut slots = 0;
        for field in 0..template.fields {
            send_name(names, template.first_name + field, self.input, self.sink)?;
            slots += self.model.template_slot(string::read(self.input, self.scratch, Role::Value, self.sink)?.len);
        }
        let memory = MemoryModel::template_array(template.fields, slots) + template.memory;
        Ok(Value::new(ValueType::Hash, template.fields, (Encoding::TemplateArray, memory)))
    }

    /// Reads the field names that a DUMP payload carries with it.
    fn own_template(&mut self, names: &mut Names) -> Result<Template> {
        const IN_LISTPACK: u64 = 0;
        const ONE_BY_ONE: u64 = 1;
        match self.input.length()? {
            IN_LISTPACK => {
                let mut template = Template::default();
                let mut entries = Elements::open(self.input, Layout::Listpack, self.scratch)?;
                while let Some(name) = entries.next()? {
                    template.add_field(self.model, entries.send(name, Role::Field, names)?);
                }
                entries.finish()?;
                template.finish(self.input)
            }
            ONE_BY_ONE => Template::read(self.input, self.scratch, self.model, names),
            _ => Err(self.input.damaged("a hash template has an unknown form")),
        }
    }
}

/// Sends a field name that was stored once for many values.
pub(super) fn send_name(names: &Names, index: u64, input: &Input<impl Read>, sink: &mut impl Sink) -> Result<()> {
    if sink.wants_pieces() {
        sink.send_text(Role::Field, names.get(index).ok_or_else(|| input.error(ErrorKind::SharedNamesTooLong))?);
    }
    Ok(())
}
