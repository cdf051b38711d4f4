//! The reader, through its public interface.

mod build;
mod containers;
mod properties;
mod records;
mod servers;

use std::io::Read;
use std::ops::ControlFlow;

use keyward_rdb::{Entry, Error, Reader};

/// A key's name, and the rest of its entry.
type Key = (Vec<u8>, Entry<'static>);

fn read(input: impl Read) -> Result<Vec<Key>, Error> {
    let mut keys = Vec::new();
    let finished = Reader::new(input)?.read_keys(|entry| {
        keys.push((entry.name.to_vec(), Entry { name: &[], ..*entry }));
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
