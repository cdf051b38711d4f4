//! Reads running servers without harming them.
//!
//! A [`Dialer`] logs in. [`Topology::discover`] finds the shards behind an address, and [`Node::open`] learns what one
//! of them is and allows. [`scan()`] then walks its keys at the speed that a [`Pacer`] permits, or a [`Snapshot`]
//! streams its dump.
//!
//! Nothing here can write to a server: its connections send only a [`Command`], and none of those changes data.
//! A crate with commands of its own takes the bare [`Wire`] from [`Dialer::dial`].

mod command;
mod connection;
mod databases;
mod dialer;
mod error;
mod info;
mod interrupt;
mod node;
mod pacer;
mod resharding;
mod sampling;
mod scan;
mod snapshot;
mod socket;
mod tls;
mod topology;
mod wire;

pub use command::Command;
use connection::Connection;
pub use dialer::{Dialer, Login};
pub use error::{Error, Result};
pub use info::{Database, Identity, Info};
pub use interrupt::Interrupt;
pub use node::{Abilities, Node};
pub use pacer::{Pace, Pacer};
pub use resharding::Resharding;
pub use sampling::{MEMORY_SAMPLES, sampling_work};
pub use scan::{Idle, Plan, Probes, Scanned, Visitor, Wanted, scan};
pub use snapshot::{Snapshot, check_headroom};
pub use tls::{Tls, TlsFiles, cryptography, tls_failure};
pub use topology::{Shard, Slots, Topology};
pub use wire::{Token, Value, Wire};
