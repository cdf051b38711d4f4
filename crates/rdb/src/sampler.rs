//! Decoding the values of chosen keys while a dump is being measured, so that one pass does for both.

use std::ops::ControlFlow;

use keyward_core::Key;

use crate::piece::Piece;

/// The most stored bytes of a value that are held while a sampler decides on it.
pub(crate) const MAX_HELD_BYTES: usize = 2 << 20;

/// Chooses keys by their measurements, and is then shown their values. See [`Reader::with_sampler`](crate::Reader::with_sampler).
pub trait Sampler: Send {
    /// Tells when the keys that follow were seen, in Unix milliseconds. An old dump does not say.
    fn set_now(&mut self, now_ms: i64);

    /// Whether to decode this key's value. A value of over 2 MiB can't be held meanwhile, and is decoded unasked.
    fn wants(&mut self, key: &Key<'_>) -> bool;

    /// Takes the next piece of the value. Breaking off skips the rest.
    fn piece(&mut self, piece: Piece<'_>) -> ControlFlow<()>;

    /// Ends the value whose pieces came last.
    fn end(&mut self, key: &Key<'_>);
}
