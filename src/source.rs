//! The flags that name sources and say how to reach them, which every command that reads keys shares.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use keyward_client::Mapping;
use keyward_core::units;
use keyward_source::{
    ConnectOptions, Fleet, HistoryFolder, Roster, SchemaChoice, ServerOptions, SourceOptions, Sources,
};

use crate::schema::SchemaArgs;
use crate::{interrupt, output};

const CONNECTING: &str = "Connecting (a password may also be in REDISCLI_AUTH)";
const SERVERS: &str = "Reading servers";

#[derive(clap::Args, Clone)]
pub struct SourceArgs {
    /// A dump (plain, gzip or zstd; - for standard input), an AOF, a folder of them, an s3:// object or prefix, or an address: redis://, rediss://,
    /// valkey://, valkeys://, redis+sentinel:// or unix://
    #[arg(value_name = "SOURCE")]
    pub sources: Vec<OsString>,
    #[command(flatten)]
    pub schema: SchemaArgs,
    /// Use no schema, even if there is a keyward.toml
    #[arg(long, conflicts_with_all = ["schema", "env"])]
    pub no_schema: bool,
    /// The env that the keys belong to. With no SOURCE, read its url
    #[arg(long, value_name = "NAME")]
    pub env: Option<String>,
    #[command(flatten)]
    pub servers: ServerArgs,
}

#[derive(clap::Args, Clone)]
pub struct ServerArgs {
    /// Read from a replica of each shard, and never from a primary
    #[arg(help_heading = SERVERS, long)]
    pub replica: bool,
    /// Estimate from this many random keys, with 95% intervals
    #[arg(help_heading = SERVERS, long, value_name = "N")]
    pub sample: Option<NonZeroU64>,
    /// Stream a dump over replication instead of scanning. The server forks for it
    #[arg(help_heading = SERVERS, long, conflicts_with = "sample")]
    pub snapshot: bool,
    /// Take the snapshot even if the server seems short of memory
    #[arg(help_heading = SERVERS, long, requires = "snapshot")]
    ignore_headroom: bool,
    #[command(flatten)]
    pub connect: ConnectArgs,
}

#[derive(clap::Args, Clone)]
pub struct ConnectArgs {
    /// The ACL user, if the address names none
    #[arg(help_heading = CONNECTING, long, value_name = "NAME")]
    user: Option<String>,
    /// Take the password from the first line of this file
    #[arg(help_heading = CONNECTING, long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Ask for the password
    #[arg(help_heading = CONNECTING, long, conflicts_with = "password_file")]
    askpass: bool,
    /// Trust this certificate authority instead of the system's
    #[arg(help_heading = CONNECTING, long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The client's certificate
    #[arg(help_heading = CONNECTING, long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client's private key, if it is not in the --cert file
    #[arg(help_heading = CONNECTING, long = "key", value_name = "FILE", requires = "cert")]
    private_key: Option<PathBuf>,
    /// The name that the servers' certificates must bear [default: each one's host]
    #[arg(help_heading = CONNECTING, long, value_name = "HOST")]
    sni: Option<String>,
    /// Connect to REACHABLE where a Cluster, Sentinel or primary gives ANNOUNCED, each as HOST:PORT or each as HOST.
    /// For a tunnel or NAT; it may be repeated
    #[arg(help_heading = CONNECTING, long, value_name = "ANNOUNCED=REACHABLE", value_delimiter = ',')]
    address_map: Vec<Mapping>,
    /// How long to wait for an answer, or for a server to come back
    #[arg(help_heading = CONNECTING, long, value_name = "DURATION", default_value = "10s", value_parser = units::parse_duration)]
    timeout: Duration,
    /// At most this many keys a second, over all shards
    #[arg(help_heading = CONNECTING, long, value_name = "KEYS")]
    rate: Option<NonZeroU64>,
}

/// The sources of a command that tells instances apart.
#[derive(clap::Args)]
pub struct FleetArgs {
    /// Read the url of every env in the schema, each as an instance
    #[arg(long, conflicts_with_all = ["sources", "env", "no_schema"])]
    all_envs: bool,
    /// Save the report in this folder, and show trends from the reports that are there
    #[arg(long, value_name = "FOLDER")]
    history: Option<PathBuf>,
    #[command(flatten)]
    pub source: SourceArgs,
}

impl FleetArgs {
    /// Opens the instances. `roster` says how named sources are sorted into them.
    pub fn open<'a>(&'a self, schema: SchemaChoice, roster: fn(&'a [OsString]) -> Roster<'a>) -> Result<Fleet> {
        let roster = if self.all_envs { Roster::AllEnvs } else { roster(&self.source.sources) };
        let fleet = Fleet::open(roster, schema, self.source.options())?;
        fleet.files().for_each(output::protect);
        Ok(fleet)
    }

    /// The folder of `--history`, made if need be.
    pub fn history(&self) -> Result<Option<HistoryFolder>> {
        self.history.as_deref().map(HistoryFolder::open).transpose()
    }

    /// The schema. Saved reports need none, so a faulty one that is lying around does not stop them.
    pub fn schema(&self) -> Result<SchemaChoice> {
        let sources = &self.source.sources;
        let needs_none = !sources.is_empty() && sources.iter().all(|source| keyward_source::names_saved_report(source));
        if needs_none { Ok(SchemaChoice::default()) } else { self.source.schema() }
    }
}

impl SourceArgs {
    pub fn open(&self) -> Result<Sources> {
        let sources = Sources::open(&self.sources, self.schema()?, self.options())?;
        sources.files().iter().for_each(output::protect);
        Ok(sources)
    }

    pub fn schema(&self) -> Result<SchemaChoice> {
        if self.no_schema { Ok(SchemaChoice::default()) } else { self.schema.load() }
    }

    pub fn options(&self) -> SourceOptions {
        let given = self.schema.schema.iter().flat_map(|path| ["--schema".into(), path.display().to_string()]);
        let ServerArgs { replica, sample, snapshot, ignore_headroom, ref connect } = self.servers;
        SourceOptions {
            env: self.env.clone(),
            schema_flags: self.no_schema.then(|| "--no-schema".into()).into_iter().chain(given).collect(),
            servers: ServerOptions { replica, sample, snapshot, ignore_headroom, connect: connect.options() },
            interrupt: interrupt::flag().clone(),
            shows_progress: true,
        }
    }
}

impl ConnectArgs {
    pub fn options(&self) -> ConnectOptions {
        let Self { user, password_file, askpass, cacert, cert, private_key, sni, address_map, timeout, rate } =
            self.clone();
        let ask: fn() -> _ = || rpassword::prompt_password("Password: ");
        ConnectOptions {
            user,
            password_file,
            ask_password: askpass.then_some(ask),
            known_password: Default::default(),
            cacert,
            cert,
            private_key,
            sni,
            address_map,
            timeout,
            rate,
        }
    }
}
