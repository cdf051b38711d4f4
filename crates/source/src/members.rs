//! Sorts the sources that a user names into instances.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use keyward_core::{Address, Interrupt, without_passwords};
use keyward_s3::Location;
use keyward_schema::Scope;

use crate::dump::server_id;
use crate::sources::dumps_at;
use crate::{copies, folder, saved};

/// One instance of a fleet, before it is opened.
pub struct Member {
    /// The `NAME` of `NAME=SOURCE`.
    pub given_name: Option<String>,
    /// What it is called if it was given no name.
    own_name: String,
    /// Where its figures come from.
    pub origin: Origin,
}

/// Where an instance's figures come from.
pub enum Origin {
    /// Addresses, dumps and folders, which are audited together.
    Keys(Vec<OsString>),
    /// The `url` of an env. If other envs share the server, it is read once, and judged as no env's.
    Env { name: String, is_shared: bool },
    /// A report that an earlier audit saved.
    Saved(PathBuf),
}

/// Sources that share one of these are one instance.
#[derive(PartialEq, Eq, Hash)]
enum Tie {
    /// The `NAME` of `NAME=SOURCE`.
    Name(String),
    /// A file, by whatever path it is reached.
    File(PathBuf),
    /// A replication id.
    Server(String),
    /// The folder of a Cluster's dump.
    Cluster(PathBuf),
}

impl Tie {
    /// Those of a dump, or of the dumps in a folder.
    fn of(path: &Path) -> Vec<Self> {
        let mut ties = Vec::new();
        let in_bucket = path.to_str().is_some_and(Location::is_meant);
        let found = (path.is_file() || path.is_dir() || in_bucket).then(|| dumps_at(path, &Interrupt::default()).ok());
        for dump in found.flatten().unwrap_or_default() {
            ties.extend(dump.path.iter().map(|file| Self::File(file.canonicalize().unwrap_or(file.clone()))));
            ties.extend(dump.header().as_ref().and_then(server_id).map(|id| Self::Server(id.into())));
            if dump.folder.is_none() && dump.is_of_cluster() {
                let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
                ties.push(Self::Cluster(folder.unwrap_or(Path::new(".")).into()));
            }
        }
        ties
    }
}

impl Member {
    /// The instances of these arguments. With none, there is one instance that has no source of its own.
    pub fn named(arguments: &[OsString], splits_folders: bool) -> Result<Vec<Self>> {
        if arguments.is_empty() {
            return Ok(vec![Self::of_all(&[])]);
        }
        let mut sources = Vec::new();
        for (name, source) in arguments.iter().map(|argument| split_name(argument)) {
            let is_split = splits_folders && name.is_none() && Path::new(source).is_dir();
            match is_split.then(|| folder::dumps_at(Path::new(source)).ok()).flatten().filter(|dumps| dumps.len() > 1) {
                Some(dumps) => {
                    let paths = copies::newest_of_each_server(dumps).into_iter().filter_map(|dump| dump.path);
                    sources.extend(paths.map(|path| (None, path.into_os_string())));
                }
                None => sources.push((name, source.to_owned())),
            }
        }
        if sources.iter().filter(|(_, source)| source == "-").count() > 1 {
            bail!("standard input can be read only once");
        }
        let (mut members, has_peers) = (Vec::<Self>::new(), sources.len() > 1);
        let mut places = HashMap::new();
        for (given_name, source) in sources {
            let path = Path::new(&source);
            if saved::is_report(path) {
                let own_name = path.display().to_string();
                members.push(Self { given_name, own_name, origin: Origin::Saved(path.into()) });
                continue;
            }
            let ties = match &given_name {
                Some(name) => vec![Tie::Name(name.clone())],
                None if has_peers => Tie::of(path),
                None => Vec::new(),
            };
            let place = ties.iter().find_map(|tie| places.get(tie).copied()).unwrap_or(members.len());
            let cluster = ties.iter().find_map(|tie| if let Tie::Cluster(folder) = tie { Some(folder) } else { None });
            let own_name = name_of(cluster.map_or(&*source, |folder| folder.as_os_str()));
            places.extend(ties.into_iter().map(|tie| (tie, place)));
            match members.get_mut(place) {
                Some(Self { origin: Origin::Keys(names), own_name: name, .. }) => {
                    names.push(source);
                    if *name != own_name {
                        *name += &format!(" + {own_name}");
                    }
                }
                _ => members.push(Self { given_name, own_name, origin: Origin::Keys(vec![source]) }),
            }
        }
        Ok(members)
    }

    /// One instance with all these sources as its shards. The report names it after them.
    pub fn of_all(sources: &[OsString]) -> Self {
        Self { given_name: None, own_name: String::new(), origin: Origin::Keys(sources.into()) }
    }

    /// One instance for each server that an env's `url` names.
    pub fn of_envs(scope: Scope<'_>) -> Result<Vec<Self>> {
        let mut envs: Vec<_> =
            scope.schema.envs.iter().filter_map(|env| Some((&env.name, env.url.as_ref()?))).collect();
        if envs.is_empty() {
            bail!("--all-envs needs a schema with an env that has a url");
        }
        // An address with no database covers those that name one, so it is the one to read.
        envs.sort_by_key(|(_, url)| url.db.is_some());
        let firsts = envs
            .iter()
            .enumerate()
            .filter(|(index, (_, url))| !envs[..*index].iter().any(|(_, other)| other.is_same_place(url)));
        let members = firsts.map(|(_, &(name, url))| {
            let is_shared = envs.iter().filter(|(_, other)| other.is_same_place(url)).count() > 1;
            Self { given_name: None, own_name: url.to_string(), origin: Origin::Env { name: name.clone(), is_shared } }
        });
        Ok(members.collect())
    }

    /// What the report calls it.
    pub fn name(&self) -> String {
        self.given_name.as_ref().unwrap_or(&self.own_name).clone()
    }

    /// The file, if it is a saved report.
    pub fn saved_report(&self) -> Option<&PathBuf> {
        if let Origin::Saved(path) = &self.origin { Some(path) } else { None }
    }

    /// Whether it has an address. Then a failure to open it is a bad option; otherwise it is a missing backup.
    pub fn has_address(&self) -> bool {
        let is_address =
            |name: &OsString| name.to_str().is_some_and(|text| Address::is_meant(text) && !Location::is_meant(text));
        !matches!(&self.origin, Origin::Keys(names) if !names.iter().any(is_address))
    }
}

/// Whether this argument is a saved report, with or without a name.
pub fn names_saved_report(argument: &OsStr) -> bool {
    saved::is_report(Path::new(split_name(argument).1))
}

/// Splits `NAME=SOURCE`. A file that has such a name, as in `day=1/dump.rdb`, is left whole.
fn split_name(argument: &OsStr) -> (Option<String>, &OsStr) {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, source)) if is_name(name) && !Path::new(argument).exists() => (Some(name.into()), source.as_ref()),
        _ => (None, argument),
    }
}

/// An address without its credentials, or a path without a final slash.
fn name_of(source: &OsStr) -> String {
    match &*source.to_string_lossy() {
        "-" => saved::STANDARD_INPUT.into(),
        "/" => "/".into(),
        text if Address::is_meant(text) => text
            .parse::<Address>()
            .map_or_else(|_| without_passwords(text.trim_end_matches('/')), |address| address.to_string()),
        path => path.trim_end_matches('/').into(),
    }
}
