//! The types and helpers that every other keyward crate shares: keys, addresses, Cluster slots, units and safe text.
//!
//! It depends on no other keyward crate, and does no I/O.

mod address;
mod bits;
pub mod commands;
mod facts;
mod glob;
mod health;
mod interrupt;
mod key;
mod key_buffer;
mod level;
pub mod markdown;
mod parallel;
mod passwords;
mod server_memory;
mod slots;
mod suggestions;
pub mod text;
pub mod units;

pub use address::{Address, AddressError, Endpoint};
pub use bits::set_bits;
pub use facts::{Facts, IDLE_DAYS, IDLE_SECONDS};
pub use glob::Glob;
pub use health::Health;
pub use interrupt::{INTERRUPT_POLL, Interrupt, Interrupted};
pub use key::{Encoding, Key, ModuleName, ValueType};
pub use key_buffer::KeyBuffer;
pub use level::Level;
pub use parallel::{at_once, in_lanes};
pub use passwords::without_passwords;
pub use server_memory::{HeavyClient, Overhead};
pub use slots::{SLOTS, hash_tag, slot, tagged_slot};
pub use suggestions::nearest;
pub use text::name_text;
