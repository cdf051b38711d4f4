//! Lists, downloads and uploads objects in S3 and in stores that speak its protocol.
//!
//! Keys, region and endpoint come from the variables and files that the AWS CLI reads. No other host is ever asked for
//! them, such as a cloud's metadata service.

mod download;
mod location;
mod profile;
mod settings;
mod store;

pub use download::Download;
pub use location::Location;
pub use store::{Object, Store};
