//! The name that a key should have.

use std::ops::Range;

use keyward_schema::{Form, Pattern, Route, Schema};

use crate::error::refuse;
use crate::{Error, Result};

/// `--from` and `--to`.
pub struct Rewrite {
    pub from: Pattern,
    pub to: Pattern,
    /// Whether `to` is the narrower, as `u:v2:{id:any}` is beside `u:{id:any}`.
    is_narrowing: bool,
}

impl Rewrite {
    pub fn new(from: &str, to: &str, schema: &Schema) -> Result<Self> {
        let parse = |option: &str, text, model| {
            Pattern::parse_like(text, &schema.kinds, model)
                .map_err(|error| Error::Refused(format!("{option}: {error}")))
        };
        let from = parse("--from", from, None)?;
        let to = parse("--to", to, Some(&from))?;
        if let Some(param) = to.params().find(|param| from.param(&param.name).is_none()) {
            return refuse(format!("--to has a parameter `{}` that --from lacks", param.name));
        }
        let fixed_bytes = |pattern: &Pattern| pattern.literals().map(<[u8]>::len).sum::<usize>();
        Ok(Self { is_narrowing: fixed_bytes(&to) > fixed_bytes(&from), from, to })
    }

    /// `None` if the name does not match.
    pub fn apply(&self, name: &[u8], ranges: &mut Vec<Range<usize>>) -> Option<Vec<u8>> {
        self.from.capture(name, ranges).then(|| {
            self.to.build(|param| self.from.param_index(&param.name).map_or(&[], |at| &name[ranges[at].clone()]))
        })
    }

    /// Whether a name that matches `from` is in the new form too, so that running twice renames nothing twice.
    pub fn is_done(&self, name: &[u8], ranges: &mut Vec<Range<usize>>) -> bool {
        self.is_narrowing && self.to.capture(name, ranges)
    }
}

/// The family's own name for a key on a `was` route.
pub fn current_name(schema: &Schema, route: &Route, name: &[u8], ranges: &mut Vec<Range<usize>>) -> Option<Vec<u8>> {
    let family = &schema.families[route.family];
    let old = family.old_name(route.form).filter(|_| matches!(route.form, Form::Was(_)))?;
    old.pattern.capture(name, ranges).then(|| {
        family.pattern.build(|param| match old.pattern.param_index(&param.name) {
            Some(at) => &name[ranges[at].clone()],
            None => old.fixed.get(&param.name).map_or(&[], |value| value.as_bytes()),
        })
    })
}
