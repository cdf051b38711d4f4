//! What a template is given: everything that the builders of all languages must agree on.

use std::collections::BTreeSet;

use serde::Serialize;

use super::checks::Check;
use super::methods::Methods;
use super::spring::Cache;
use super::syntax::Parameter;

/// What a template knows as `schema`.
#[derive(Serialize)]
pub(super) struct Model {
    pub envs: Vec<Env>,
    pub families: Vec<Builder>,
    /// Functions that say whether another family or env claims a key.
    pub rival_functions: Vec<RivalFunction>,
    pub checks: Vec<Check>,
    /// The checks that come with a type.
    pub enums: Vec<Check>,
    pub has_enum_params: bool,
    /// The time zones of midnight TTLs.
    pub zones: BTreeSet<String>,
    /// Set if the client has a prefix of its own.
    pub client_prefix: Option<ClientPrefix>,
    /// Set if a family has old names.
    pub routing: Option<Routing>,
    /// The names of the methods that give a Spring cache's prefix and TTL.
    pub cache_methods: [String; 2],
}

/// An env's prefix, plain and escaped for SCAN.
#[derive(Serialize)]
pub(super) struct Env {
    pub name: String,
    pub prefix: String,
    pub scan_prefix: String,
}

/// The method that says what the client must put before every key, and the expression that it returns.
#[derive(Serialize)]
pub(super) struct ClientPrefix {
    pub method: String,
    pub value: String,
}

/// The lines of the Lua function, and of what the script adds to it.
#[derive(Serialize)]
pub(super) struct Routing {
    pub function: Vec<&'static str>,
    pub call: Vec<&'static str>,
}

/// The methods of one family.
#[derive(Serialize)]
pub(super) struct Builder {
    pub name: String,
    #[serde(flatten)]
    pub methods: Methods,
    pub params_type: String,
    pub description: String,
    pub facts: String,
    pub params: Vec<Parameter>,
    /// For each parameter: its declaration, and the expression that reads it from the parser's `values`.
    pub signature: Vec<String>,
    pub parsed: Vec<String>,
    #[serde(flatten)]
    pub key: Key,
    /// The expression for the SCAN pattern.
    pub glob: String,
    /// Arguments for the template's `split`: literals, and a check for each parameter.
    pub parts: Vec<String>,
    pub expiry: Option<Expiry>,
    /// Empty unless every `was` can be built.
    pub old_keys: Vec<OldKey>,
    pub cache: Option<Cache>,
}

/// How one pattern's key is made from a builder's parameters.
#[derive(Serialize)]
pub(super) struct Key {
    /// The expression for the key as the client must be given it.
    pub key: String,
    /// The expression for the key as the pattern has it, with no env's prefix.
    pub bare_key: String,
    /// The function that says who else claims `bare_key`, if anyone could.
    pub rival_function: Option<String>,
}

/// A key under an old name. It exists only for values that meet the conditions and that no rival claims.
#[derive(Serialize)]
pub(super) struct OldKey {
    #[serde(flatten)]
    pub key: Key,
    pub conditions: Vec<Condition>,
}

/// A parameter's text must equal the value that the old name fixes, or pass the check of its narrower kind.
#[derive(Serialize)]
pub(super) struct Condition {
    pub text: String,
    pub equals: Option<String>,
    pub check: Option<String>,
}

/// A function that takes a key and gives the name of the family or env that claims it.
#[derive(Serialize)]
pub(super) struct RivalFunction {
    pub name: String,
    /// The name of each rival, and its pattern as arguments for `split`.
    pub rivals: Vec<(String, Vec<String>)>,
}

/// How a family's TTL is computed.
#[derive(Serialize)]
pub(super) struct Expiry {
    pub doc: String,
    /// Either this or `zone` is set.
    pub ms: Option<u64>,
    pub zone: Option<String>,
    pub jitter_ms: u64,
}
