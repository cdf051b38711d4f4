//! Finds the dumps at an `s3://` location.

use std::path::Path;

use anyhow::{Context, Result, bail};
use keyward_core::Interrupt;
use keyward_s3::{Location, Object, Store};

use crate::dump::{Dump, Origin};
use crate::file_kind::{self, FileKind};

/// The object itself or, if there is none, the dumps under that prefix as under a folder.
pub fn dumps_at(text: &str, interrupt: &Interrupt) -> Result<Vec<Dump>> {
    let location: Location = text.parse()?;
    search(&location, interrupt).with_context(|| format!("can't read {location}"))
}

fn search(location: &Location, interrupt: &Interrupt) -> Result<Vec<Dump>> {
    let store = Store::open(location, interrupt)?;
    let dump = |object: Object| {
        let name = object.location.to_string();
        if FileKind::of(Path::new(&name)).is_some_and(|kind| kind != FileKind::Dump) {
            bail!("{name} is of an AOF, which is read only from disk; download its folder, or name a dump");
        }
        Ok(Dump::at(Path::new(&name), Origin::S3(Box::new((store.clone(), object)))))
    };
    let mut prefix = location.key.clone();
    if !location.is_prefix() {
        if let Some(object) = store.find(&location.key)? {
            return Ok(vec![dump(object)?]);
        }
        prefix.push('/');
    }
    let is_wanted = |object: &Object| {
        let below = object.location.key.strip_prefix(&prefix).unwrap_or_default();
        let is_hidden = below.split('/').any(|name| file_kind::is_hidden(name.as_ref()));
        !is_hidden && !object.location.is_prefix() && FileKind::of(Path::new(below)).is_some()
    };
    let in_folder = |dump| Dump { folder: Some(location.to_string().into()), ..dump };
    let objects = store.list(&prefix)?.into_iter().filter(is_wanted);
    let dumps = objects.map(|object| dump(object).map(in_folder)).collect::<Result<Vec<_>>>()?;
    if dumps.is_empty() {
        bail!("no object has that name, or it is empty, and none below it is a dump");
    }
    Ok(dumps)
}
