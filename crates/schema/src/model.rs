//! A schema once it has been read and checked.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use keyward_core::{Address, Level, units};

use crate::preset::PresetUse;
use crate::{BuiltIn, Case, CodeSettings, Kinds, Matcher, Param, Pattern, PatternIndex, SourceFile, Span};

/// A loaded `keyward.toml`: the families of a keyspace, with their policies and envs.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The conventions for names.
    pub naming: Naming,
    /// The limits of keys whose family sets none, and of undeclared keys.
    pub limits: Limits,
    /// The kinds that its patterns can name.
    pub kinds: Kinds,
    /// In the order of the files.
    pub families: Vec<Family>,
    /// Every `pattern`, `was` and `retired`, in order of precedence: the first that matches a key claims it.
    pub routes: Vec<Route>,
    /// The levels that it gives to rules, by rule name.
    pub rule_levels: BTreeMap<String, Level>,
    /// The environments, such as `prod` and `test`.
    pub envs: Vec<Env>,
    /// The items of `use`, in the order of the files.
    pub uses: Vec<PresetUse>,
    /// What `[owners]` grants, by the owner's name.
    pub grants: BTreeMap<String, Grants>,
    /// What reading the source can't show.
    pub code: CodeSettings,
    /// What each [`Span`] points into. The first is the root file.
    pub files: Vec<SourceFile>,
    pub(crate) family_by_name: HashMap<String, usize>,
    /// Of the routes. It is compiled once, for all classifiers.
    pub(crate) matcher: OnceLock<Matcher>,
    /// The routes as classifiers need them to go by type. It is made once, and empty if no family does.
    pub(crate) typed_routes: OnceLock<Arc<[TypedRoute]>>,
}

impl Default for Schema {
    fn default() -> Self {
        let naming = Naming::default();
        Self {
            kinds: Kinds::new(naming.separator),
            naming,
            limits: Limits::default(),
            families: Vec::new(),
            routes: Vec::new(),
            rule_levels: BTreeMap::new(),
            envs: Vec::new(),
            uses: Vec::new(),
            grants: BTreeMap::new(),
            code: CodeSettings::default(),
            files: Vec::new(),
            family_by_name: HashMap::default(),
            matcher: OnceLock::new(),
            typed_routes: OnceLock::new(),
        }
    }
}

impl Schema {
    /// The family with this name.
    pub fn family(&self, name: &str) -> Option<&Family> {
        self.family_by_name.get(name).map(|&index| &self.families[index])
    }

    /// The env with this name.
    pub fn env(&self, name: &str) -> Option<&Env> {
        self.envs.iter().find(|env| env.name == name)
    }

    /// The envs whose `url` is this address. Several envs may share one, told apart by their prefixes.
    pub fn envs_at<'s>(&'s self, address: &'s Address) -> impl Iterator<Item = &'s Env> {
        let same_place =
            || self.envs.iter().filter(|env| env.url.as_ref().is_some_and(|url| url.is_same_place(address)));
        // An env that names this very database beats one that names the whole server.
        let names_db = |env: &&Env| address.db.is_some() && env.url.as_ref().is_some_and(|url| url.db.is_some());
        let is_named = same_place().any(|env| names_db(&env));
        same_place().filter(move |env| names_db(env) || !is_named)
    }

    /// A parameter's value for a key on this route, whether it is in the name or fixed by a `was`.
    /// `name` is without the env's prefix, and `ranges` is scratch space.
    pub fn value_of<'v>(
        &'v self,
        route: &Route,
        param: &str,
        name: &'v [u8],
        ranges: &mut Vec<Range<usize>>,
    ) -> Option<&'v [u8]> {
        let pattern = self.pattern_of(route);
        match pattern.param_index(param) {
            Some(index) => pattern.capture(name, ranges).then(|| &name[ranges[index].clone()]),
            None => Some(self.families[route.family].old_name(route.form)?.fixed.get(param)?.as_bytes()),
        }
    }

    /// The patterns of the routes, by the same indexes.
    pub fn route_index(&self) -> PatternIndex<'_> {
        PatternIndex::new(self.routes.iter().map(|route| self.pattern_of(route)), self.naming.separator)
    }

    /// The pattern of a route: its family's own, or an old name.
    pub fn pattern_of(&self, route: &Route) -> &Pattern {
        let family = &self.families[route.family];
        family.old_name(route.form).map_or(&family.pattern, |old| &old.pattern)
    }
}

/// One way for a key to belong to `Schema::families[family]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// An index into `Schema::families`.
    pub family: usize,
    /// Which of that family's patterns it is.
    pub form: Form,
}

/// Which of a family's patterns a key matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The family's `pattern`.
    Current,
    /// An index into `Family::was`.
    Was(usize),
    /// An index into `Family::retired`.
    Retired(usize),
}

/// The `[naming]` table: conventions that all names follow.
#[derive(Clone, Debug)]
pub struct Naming {
    /// The byte between the segments of a name.
    pub separator: u8,
    /// Empty if any first segment will do.
    pub namespaces: Vec<String>,
    /// The longest name in bytes that `long-name` accepts.
    pub max_length: u64,
    /// The house style, which `mixed-case` holds names to.
    pub case: Case,
}

impl Default for Naming {
    fn default() -> Self {
        Self { separator: b':', namespaces: Vec::new(), max_length: 128, case: Case::Lower }
    }
}

/// The sizes past which `big-key` fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of a string.
    pub max_value: u64,
    /// The elements of a collection.
    pub max_elements: u64,
    /// The memory of a key, in bytes.
    pub max_memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_value: 10 << 10, max_elements: 5000, max_memory: 1 << 20 }
    }
}

/// The keys that share one pattern, with their owner and policies.
#[derive(Clone, Debug)]
pub struct Family {
    /// Its name under `[keys]`.
    pub name: String,
    /// The pattern of its current names.
    pub pattern: Pattern,
    /// TYPE names. Empty if any type will do.
    pub types: Vec<String>,
    /// Whether and when its keys should expire.
    pub ttl: TtlPolicy,
    /// The most that may be added to the TTL at random, so that keys don't expire together.
    pub jitter: Duration,
    /// What its keys are for, which decides whether they may be deleted.
    pub role: Option<Role>,
    /// The team or service that answers for it.
    pub owner: Option<String>,
    /// What the family is for, in the schema's words.
    pub description: Option<String>,
    /// The names of the parameters that reports mask.
    pub sensitive: Vec<String>,
    /// Family names.
    pub together: Vec<String>,
    /// Its old names whose keys hold the same data, and are to be renamed.
    pub was: Vec<OldName>,
    /// Its old names whose keys are no longer read, and are to be purged.
    pub retired: Vec<OldName>,
    /// The sizes past which its keys are too big.
    pub limits: Limits,
    /// The preset that it comes from.
    pub preset: Option<String>,
    /// A preset's name that any application might use, such as `retry`: it claims keys of its own type only.
    pub needs_type: bool,
    /// Of the pattern.
    pub span: Span,
}

impl Family {
    /// Whether its keys may have this type, as TYPE names it.
    pub fn allows_type(&self, type_name: &str) -> bool {
        let type_name = keyward_core::ValueType::name_in_redis(type_name);
        self.types.is_empty() || self.types.iter().any(|allowed| allowed.eq_ignore_ascii_case(type_name))
    }

    /// Whether a key whose name matches really is one of this family.
    pub fn claims_type(&self, type_name: &str) -> bool {
        !self.needs_type || self.allows_type(type_name)
    }

    /// Whether reports hide this parameter, of the pattern or of an old name.
    pub fn masks(&self, param: &Param) -> bool {
        let is_personal = |param: &Param| param.kind.is(BuiltIn::Phone) || param.kind.is(BuiltIn::Email);
        self.sensitive.contains(&param.name)
            || is_personal(param)
            || self.pattern.param(&param.name).is_some_and(is_personal)
    }

    /// The `was` or `retired` of this form. `None` for the current pattern.
    pub fn old_name(&self, form: Form) -> Option<&OldName> {
        match form {
            Form::Current => None,
            Form::Was(index) => Some(&self.was[index]),
            Form::Retired(index) => Some(&self.retired[index]),
        }
    }
}

/// An entry of `was` or `retired`.
#[derive(Clone, Debug)]
pub struct OldName {
    /// The pattern of the old name.
    pub pattern: Pattern,
    /// Values for the family's parameters that this name lacks.
    pub fixed: BTreeMap<String, String>,
    /// Where the schema has it.
    pub span: Span,
}

/// A family's `ttl`: whether and when its keys should expire.
#[derive(Clone, Debug, PartialEq)]
pub enum TtlPolicy {
    /// They may have a TTL or not.
    Any,
    /// They must have a TTL, of any length.
    Required,
    /// They must not have a TTL.
    Never,
    /// They expire this long after they are written.
    Fixed(Duration),
    /// They expire at the next midnight in this time zone.
    Midnight(TimeZone),
}

impl TtlPolicy {
    /// Whether a key with no TTL breaks it.
    pub fn wants_ttl(&self) -> bool {
        !matches!(self, Self::Any | Self::Never)
    }

    /// When a key written at `now_ms` expires, before jitter. `None` if the policy doesn't say.
    pub fn deadline_ms(&self, now_ms: i64) -> Option<i64> {
        match self {
            Self::Fixed(ttl) => Some(now_ms.saturating_add(ttl.as_millis() as i64)),
            Self::Midnight(zone) => {
                let now = jiff::Timestamp::from_millisecond(now_ms).ok()?.to_zoned_datetime(zone.clone());
                Some(now.tomorrow().ok()?.start_of_day().ok()?.timestamp().as_millisecond())
            }
            _ => None,
        }
    }
}

/// As it is written in a schema.
impl fmt::Display for TtlPolicy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => out.write_str("any"),
            Self::Required => out.write_str("required"),
            Self::Never => out.write_str("none"),
            Self::Fixed(ttl) => out.write_str(&units::exact_duration(*ttl)),
            Self::Midnight(zone) => write!(out, "midnight {}", zone.iana_name().unwrap_or("UTC")),
        }
    }
}

/// What a family's keys are for, which decides whether they may be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A copy that is filled again when it is missing.
    Cache,
    /// A count, which starts again from zero when it is missing.
    Counter,
    /// A lock: without it, a second holder could get in.
    Lock,
    /// Work that is waiting to be done.
    Queue,
    /// Data that nothing would bring back.
    Data,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 5] = [Self::Cache, Self::Counter, Self::Lock, Self::Queue, Self::Data];

    /// Its name in a schema.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cache => "cache",
            Self::Counter => "counter",
            Self::Lock => "lock",
            Self::Queue => "queue",
            Self::Data => "data",
        }
    }

    /// Whether losing such a key loses work or data, and not only time.
    pub fn is_precious(self) -> bool {
        matches!(self, Self::Lock | Self::Queue | Self::Data)
    }
}

/// One place where the schema's keys live, such as `prod` or `test`.
#[derive(Clone, Debug)]
pub struct Env {
    /// Its name under `[envs]`, which `--env` takes.
    pub name: String,
    /// Its server. An address equal to this is taken to be this env.
    pub url: Option<Address>,
    /// Stands before every pattern. May be empty.
    pub prefix: String,
    /// For a parameter name, the values that may live here.
    pub only: BTreeMap<String, Vec<String>>,
    /// Whether a change has to be confirmed with the env's name.
    pub protected: bool,
}

/// What an owner's ACL user may do beyond using its own families.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    /// Commands and categories, as an ACL has them after the `+`.
    pub commands: Vec<String>,
    /// Globs of channels.
    pub channels: Vec<String>,
    /// The families that it may read, as indexes into `Schema::families`.
    pub read: Vec<usize>,
    /// The families that it may read and write.
    pub write: Vec<usize>,
    /// Whether it also reaches the `was` names of all these families and of its own, as a service does during a rename.
    pub old_names: bool,
}

/// A route's pattern, with the only types that it claims.
#[derive(Debug)]
pub(crate) struct TypedRoute {
    pub pattern: Pattern,
    /// Empty if it claims keys of any type.
    pub types: Vec<String>,
}
