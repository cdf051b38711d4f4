//! Real servers and workloads for keyward's tests and benchmark.
//!
//! ```
//! use keyward_testkit::{Binary, Server};
//!
//! for binary in Binary::all() {
//!     let server = Server::builder().binary(binary).config("databases", "2").start();
//!     server.run(&["SET", "greeting", "hello"]);
//!     assert_eq!(server.query::<u64>(&["DBSIZE"]), 1);
//!     assert!(server.save().is_file());
//! }
//! ```
//!
//! Whatever goes wrong here panics with its cause. Dropping a value ends its processes and deletes its files, so
//! never keep one in a `static`.

mod binary;
mod cluster;
mod loader;
mod port;
mod process;
mod proxy;
mod replica;
mod sentinel;
mod server;
mod services;
mod shop;
mod tls;
mod wait;

pub use binary::{Binary, Product, tools_folder};
pub use cluster::{Cluster, slot};
pub use loader::{Loader, Target};
pub use process::Process;
pub use proxy::Proxy;
pub use sentinel::Sentinel;
pub use server::{Server, ServerBuilder};
pub use services::{Kvrocks, ObjectStore};
pub use shop::{Shop, Truth};
pub use tls::{SelfSigned, Tls};
pub use wait::wait_until;
