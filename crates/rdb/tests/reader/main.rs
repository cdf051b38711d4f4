//! The reader, through its public interface.

mod build;
mod containers;
mod dialects;
mod properties;
mod rebuild;
mod records;
mod servers;
mod transcript;
mod values;

use std::io::Read;
use std::ops::ControlFlow;

use keyward_core::Key;
use keyward_rdb::{Error, Reader};

/// A key's name, and the rest of its entry.
type OwnedKey = (Vec<u8>, Key<'static>);

fn owned(entry: &Key<'_>) -> OwnedKey {
    (entry.name.to_vec(), Key { name: &[], ..*entry })
}

fn read(input: impl Read) -> Result<Vec<OwnedKey>, Error> {
    let mut keys = Vec::new();
    let finished = Reader::new(input)?.read_keys(|entry| {
        keys.push(owned(entry));
        ControlFlow::Continue(())
    })?;
    assert!(finished);
    Ok(keys)
}

#[track_caller]
fn assert_refused(input: &[u8], message: &str) {
    let error = read(input).unwrap_err().to_string();
    assert!(error.contains(message), "{error:?} does not say {message:?}");
}
