//! The resolver: it runs a function on values that are partly known, and notes each key that reaches Redis.
//!
//! A function whose key or TTL is a parameter is a *wrapper*. A call of a wrapper is followed into it at once, with
//! the caller's values. Every other call, and every name from another file, is put off as a [`value::Thunk`] until a
//! key needs it. While a thunk is worked out the machine is *quiet*: it computes values and notes no uses.

mod calls;
mod clients;
mod collections;
mod command_keys;
mod dispatch;
mod django;
mod expiry;
mod formats;
mod library;
mod listing;
mod machine;
mod names;
mod objects;
mod operators;
mod scripts;
mod statements;
mod strings;
pub mod text;
pub mod value;

pub use calls::called_as;
pub use library::after_call;
pub use machine::{Expiry, Machine, Results, Sighting, Wrappers};
pub use names::closure;
