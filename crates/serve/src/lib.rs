//! Publishes audits: a page, JSON and Prometheus metrics over HTTP, the alert rules that go with them, and webhooks.

mod alerts;
mod connections;
mod exposition;
mod http;
mod labels;
mod metrics;
mod schedule;
mod store;
mod webhook;

pub use alerts::alerts;
pub use http::Site;
pub use schedule::keep_auditing;
pub use store::AuditStore;
pub use webhook::Webhook;
