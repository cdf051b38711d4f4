//! Reads running servers without harming them.
//!
//! A [`Dialer`] logs in. [`Topology::discover`] finds the shards behind an address, and [`Node::open`] learns what one
//! of them is and allows. [`scan()`] then walks its keys at the speed that a [`Pacer`] permits, or a [`Snapshot`]
//! streams its dump.
//!
//! Nothing here can write to a server: its connections send only a [`Command`], and none of those changes data.
//! A crate with commands of its own takes the bare [`Wire`] from [`Dialer::dial`].

mod abilities;
mod address_map;
mod cluster;
mod command;
mod connection;
mod databases;
mod dialer;
mod error;
mod headroom;
mod info;

mod node;
mod pacer;
mod probes;
mod resharding;
mod sampling;
mod scan;
mod sentinel;
mod server_memory;
mod shard;
mod slot_table;
mod snapshot;
mod socket;
mod tls;
mod topology;
mod values;
mod verify;
mod wire;

pub use abilities::Abilities;
pub use address_map::{AddressMap, Mapping};
pub use command::Command;
use connection::Connection;
pub use dialer::{Dialer, Login};
pub use error::{Error, Result};
pub use info::{Database, Identity, Info};

pub use node::Node;
pub use pacer::{Pace, Pacer};
pub use probes::{Idle, Probes};
pub use resharding::Resharding;
pub use sampling::{MEMORY_SAMPLES, sampling_work};
pub use scan::{Plan, Scanned, Visitor, Wanted, scan};
pub use server_memory::{add_client_list, client_field};
pub use shard::{Shard, Slots};
pub use snapshot::{Snapshot, check_headroom};
pub use tls::{Tls, TlsFiles, cryptography, tls_failure};
pub use topology::Topology;
pub use values::{Question, ValueReading};
pub use wire::{Token, Value, Wire};
