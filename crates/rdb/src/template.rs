//! Hash templates: the sets of field names that Redis 8.10 stores once for many hashes.

use std::collections::HashMap;
use std::io::Read;

use crate::error::Result;
use crate::input::Input;
use crate::memory::MemoryModel;
use crate::piece::Role;
use crate::sink::Names;
use crate::string;

/// What a hash needs to know of its template.
#[derive(Clone, Copy, Default)]
pub(crate) struct Template {
    /// The index of its first field among the [`Names`] that it was read into.
    pub first_name: u64,
    pub fields: u64,
    /// What the template takes on the server.
    pub memory: u64,
}

impl Template {
    /// Reads a count and that many field names.
    pub fn read(
        input: &mut Input<impl Read>,
        scratch: &mut Vec<u8>,
        model: MemoryModel,
        names: &mut Names,
    ) -> Result<Self> {
        let mut template = Self::default();
        for _ in 0..input.length()? {
            template.add_field(model, string::read(input, scratch, Role::Field, names)?.len);
        }
        template.finish(input)
    }

    pub fn add_field(&mut self, model: MemoryModel, name_len: u64) {
        self.fields += 1;
        self.memory += model.template_slot(name_len);
    }

    /// Call this once all fields are added.
    pub fn finish(self, input: &Input<impl Read>) -> Result<Self> {
        if self.fields == 0 {
            return Err(input.damaged("a hash template has no fields"));
        }
        Ok(Self { memory: MemoryModel::template(self.memory), ..self })
    }
}

/// The templates of one dump, by id. They hold for all its databases.
pub(crate) struct Templates {
    /// Each with the offset of the first hash that used it.
    by_id: HashMap<u64, (Template, Option<u64>)>,
    names: Names,
    name_count: u64,
}

impl Templates {
    /// Measuring needs only the number of fields, so names are kept only for a reader that `decodes`.
    pub fn new(decodes: bool) -> Self {
        Self { by_id: HashMap::new(), names: Names::new(decodes), name_count: 0 }
    }

    /// Reads the record that defines a template.
    pub fn define(&mut self, input: &mut Input<impl Read>, scratch: &mut Vec<u8>, model: MemoryModel) -> Result<()> {
        let id = input.length()?;
        let template =
            Template { first_name: self.name_count, ..Template::read(input, scratch, model, &mut self.names)? };
        self.name_count += template.fields;
        match self.by_id.insert(id, (template, None)) {
            None => Ok(()),
            Some(_) => Err(input.damaged("two hash templates have the same id")),
        }
    }

    /// The template of the hash whose value starts at `offset`.
    ///
    /// A server divides a template's memory among its hashes, whose number is known only at the end of a dump. So
    /// the first hash is given all of it, and the others none.
    pub fn use_at(&mut self, id: u64, offset: u64) -> Option<(Template, &Names)> {
        let (template, first_use) = self.by_id.get_mut(&id)?;
        let memory = if *first_use.get_or_insert(offset) == offset { template.memory } else { 0 };
        Some((Template { memory, ..*template }, &self.names))
    }
}
