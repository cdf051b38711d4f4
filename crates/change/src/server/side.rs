//! Chooses between the two values that a record may have.

use std::fs::File;

use crate::Record;
use crate::value::Value;

/// Which value of a record is to be written.
#[derive(Clone, Copy)]
pub enum Side<'f> {
    /// The one that was saved before the change.
    Saved,
    /// The one from a backup. The file has the elements of the large ones.
    New(&'f File),
}

impl<'f> Side<'f> {
    /// For a record that has such a value.
    pub(super) fn of<'r>(self, record: &'r Record) -> Value<'r>
    where
        'f: 'r,
    {
        let value = match self {
            Self::Saved => record.saved(),
            Self::New(file) => record.new_key().and_then(|new| new.value(file)),
        };
        value.expect("only a value that is at hand is written")
    }
}
