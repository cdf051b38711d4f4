//! Several instances, each audited by itself, so that one that is down costs only its own figures.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use keyward_audit::report::Source;
use keyward_audit::{Joiner, Options, Report};
use keyward_core::{Interrupt, in_lanes, without_passwords};

use crate::members::{Member, Origin};
use crate::{SchemaChoice, SourceOptions, Sources, saved};

/// How many instances are read at once. More would only share the same cores and network.
const INSTANCES_AT_ONCE: usize = 4;

/// Which instances a [`Fleet`] has.
#[derive(Clone, Copy)]
pub enum Roster<'n> {
    /// Each address, folder, dump and saved report is an instance, and may be written `NAME=SOURCE`. Dumps of a Cluster
    /// that are in one folder are its shards, and so are sources with the same `NAME`.
    Named(&'n [OsString]),
    /// The same, but a folder stands for the dumps in it.
    EachDump(&'n [OsString]),
    /// One instance, whose shards are all these sources.
    Shards(&'n [OsString]),
    /// The `url` of each env of the schema.
    AllEnvs,
}

/// The instances that a command was given. It may be just one.
pub struct Fleet {
    members: Vec<Member>,
    /// For each member: `None` for a saved report, or why its dumps could not be found.
    opened: Vec<Option<Result<Sources, String>>>,
    schema: SchemaChoice,
    options: SourceOptions,
}

impl Fleet {
    /// Finds the dumps and prepares the connections. A missing dump is an error only if it is the one instance.
    pub fn open(roster: Roster<'_>, schema: SchemaChoice, mut options: SourceOptions) -> Result<Self> {
        let members = match roster {
            Roster::Named(names) => Member::named(names, false),
            Roster::EachDump(names) => Member::named(names, true),
            Roster::Shards(names) => Ok(vec![Member::of_all(names)]),
            Roster::AllEnvs => Member::of_envs(schema.scope()),
        }?;
        options.env.iter().try_for_each(|name| schema.clone().choose_env(name))?;
        // Several bars at once would overwrite each other.
        options.shows_progress &= members.len() == 1;
        let mut fleet = Self { members, opened: Vec::new(), schema, options };
        for member in &fleet.members {
            let opened = match fleet.open_member(member) {
                Some(Err(error)) if fleet.members.len() == 1 || member.has_address() => return Err(error),
                other => other.map(|opened| opened.map_err(|error| cause(&error))),
            };
            fleet.opened.push(opened);
        }
        // An option that no dump can take fails them all.
        if let [Some(Err(cause)), ..] = &fleet.opened[..]
            && fleet.opened.iter().all(|opened| matches!(opened, Some(Err(_))))
        {
            bail!("{cause}");
        }
        Ok(fleet)
    }

    fn open_member(&self, member: &Member) -> Option<Result<Sources>> {
        let open =
            |names, env| Sources::open(names, self.schema.clone(), SourceOptions { env, ..self.options.clone() });
        Some(match &member.origin {
            Origin::Saved(_) => return None,
            Origin::Keys(names) => open(names, self.options.env.clone()),
            Origin::Env { name, is_shared: false } => open(&[], Some(name.clone())),
            Origin::Env { name, is_shared: true } => open(&[], Some(name.clone())).map(Sources::with_no_env),
        })
    }

    fn sources(&self) -> impl Iterator<Item = &Sources> {
        self.opened.iter().flatten().flatten()
    }

    /// How many instances it has. A saved report counts as one, however many it holds.
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// The dumps and saved reports that it will read.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.sources().flat_map(Sources::files).chain(self.members.iter().filter_map(Member::saved_report))
    }

    /// Whether it was given no source at all.
    pub fn is_empty(&self) -> bool {
        self.size() == 1 && self.sources().any(Sources::is_empty)
    }

    /// Whether any instance is a saved report, which has no keys to look at again.
    pub fn has_saved_reports(&self) -> bool {
        self.opened.iter().any(Option::is_none)
    }

    /// Whether any instance is a dump or a server.
    pub fn has_keys(&self) -> bool {
        self.opened.iter().any(Option::is_some)
    }

    /// False if any source is a pipe.
    pub fn can_be_read_twice(&self) -> bool {
        self.sources().all(Sources::can_be_read_twice)
    }

    /// What stops the reading.
    pub fn interrupt(&self) -> &Interrupt {
        &self.options.interrupt
    }

    /// Looks through the folders again, for a later audit.
    pub fn find_dumps_again(&mut self) {
        for index in 0..self.size() {
            if let Some(Ok(sources)) = &mut self.opened[index]
                && sources.find_dumps_again().is_ok()
            {
                continue;
            }
            self.opened[index] =
                self.open_member(&self.members[index]).map(|opened| opened.map_err(|error| cause(&error)));
        }
    }

    /// Audits every instance, and joins their reports. It fails only if none could be read, or two are the same.
    pub fn audit(&self, options: &Options) -> Result<Report> {
        if self.size() == 1 {
            return self.audit_one(0, options);
        }
        let report = join(self.audit_each(&Vec::from_iter(0..self.size()), options))?;
        if report.instances.iter().all(|instance| instance.totals.is_none()) {
            bail!("no instance could be read: {}", Vec::from_iter(failures(&report.sources)).join("; "));
        }
        Ok(report)
    }

    /// A report for each of the instances with these indexes. That of a dead instance holds only the cause.
    pub fn audit_each(&self, indexes: &[usize], options: &Options) -> Vec<Report> {
        // `--rate` is a limit for the whole run.
        let lanes = if self.options.servers.connect.rate.is_some() { 1 } else { INSTANCES_AT_ONCE };
        in_lanes(indexes, lanes, |&index| {
            self.audit_one(index, options).unwrap_or_else(|error| {
                let env = self.opened[index].iter().flatten().find_map(|sources| sources.scope().env);
                let (name, now) = (self.members[index].name(), jiff::Timestamp::now());
                let cause = cause(&error);
                let cause = cause.strip_prefix(&format!("{name}: ")).unwrap_or(&cause).into();
                Report::of_dead_instance(name, env.map(|env| env.name.clone()), cause, now.as_millisecond())
            })
        })
    }

    fn audit_one(&self, index: usize, options: &Options) -> Result<Report> {
        let member = &self.members[index];
        match (&self.opened[index], member.saved_report()) {
            (Some(Ok(sources)), _) => {
                let mut report = sources.audit(options.clone())?.report;
                // Otherwise the report names it after its sources.
                if !member.name().is_empty() {
                    report.name_instance(&member.name());
                }
                Ok(report)
            }
            (Some(Err(cause)), _) => Err(anyhow!("{cause}")),
            (None, path) => saved::open_instance(path.context("it has no source")?, member.given_name.as_deref()),
        }
    }
}

fn cause(error: &anyhow::Error) -> String {
    without_passwords(&format!("{error:#}"))
}

/// Each source that failed, with its cause.
pub fn failures(sources: &[Source]) -> impl Iterator<Item = String> {
    sources.iter().filter_map(|source| Some(format!("{}: {}", source.name, source.failure.as_ref()?)))
}

/// Joins the reports of instances. It fails if two are of one server, under whatever names.
pub fn join(reports: impl IntoIterator<Item = Report>) -> Result<Report> {
    let mut joiner = Joiner::default();
    let mut earlier: Vec<Source> = Vec::new();
    for report in reports {
        for source in report.sources.iter().filter(|source| !source.holdings.is_empty()) {
            source.refuse_copy_among(&earlier)?;
            earlier.push(source.clone());
        }
        joiner.add(report).map_err(|error| {
            anyhow!("{error}; if they are different instances, name them, as in eu=first.json us=second.json")
        })?;
    }
    joiner.finish().context("there is no report to join")
}
