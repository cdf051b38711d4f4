//! The resolver's state, its limits, and what it finds.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use keyward_schema::Role;

use super::text::{Origin, Piece, may_name_key};
use super::value::{Amount, Closure, Invocation, Scope, Value};
use crate::file::{ClassRef, FunctionRef, Site};
use crate::layout::FileId;
use crate::project::Project;
use crate::redis::Effect;

/// The steps that one function may take with all that it calls, besides some for each byte of its own.
const BUDGET: u64 = 150_000;
const STEPS_PER_BYTE: u64 = 8;

/// The functions whose key or TTL comes from their callers.
#[derive(Default)]
pub struct Wrappers<'p> {
    pub functions: HashSet<FunctionRef<'p>>,
    /// By the name under which they are called.
    pub by_name: HashMap<&'p str, Vec<FunctionRef<'p>>>,
}

/// Makes a call on something of a framework's, if it is one that the framework knows.
pub type Framework<'p> = fn(&mut Machine<'_, 'p>, &Value<'p>, &Rc<Invocation<'p>>) -> Option<Value<'p>>;

/// The TTL that a command gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Expiry<'p> {
    None,
    Seconds(Amount<'p>),
    /// It gives one, which is not a constant.
    Computed(Origin<'p>),
}

/// One way in which a key reaches Redis.
#[derive(Clone)]
pub struct Sighting<'p> {
    /// The calls from the function that was run down to the Redis call.
    pub trail: Vec<Site<'p>>,
    /// The method, as it is written.
    pub command: &'p str,
    pub effect: Effect,
    /// What TYPE answers, or empty.
    pub value_type: &'p str,
    pub key: Vec<Piece<'p>>,
    pub expiry: Expiry<'p>,
    pub role: Option<Role>,
    /// False where only the receiver's name hints at Redis.
    pub is_certain: bool,
    /// What the client puts before the key. `None` if that is whatever the project's clients do.
    pub prefix: Option<Vec<Piece<'p>>>,
    /// Whether the trail starts where the object was constructed, and not at a call.
    pub is_of_instance: bool,
}

impl<'p> Sighting<'p> {
    /// A use of this key, with nothing else known.
    pub fn new(command: &'p str, effect: Effect, value_type: &'p str) -> Self {
        let (trail, key, expiry) = (Vec::new(), Vec::new(), Expiry::None);
        let (is_certain, prefix, is_of_instance) = (true, None, false);
        Self { trail, command, effect, value_type, key, expiry, role: None, is_certain, prefix, is_of_instance }
    }

    /// Whether the key is one that KEYS or SCAN gave.
    pub fn is_listed(&self) -> bool {
        Piece::holes(&self.key).iter().any(|hole| hole.origin == Origin::Scan)
    }

    /// Who could say more about the key's fixed text.
    pub fn key_depends_on(&self) -> Vec<Origin<'p>> {
        let is_led_by_hole = matches!(Piece::leaves(&self.key).first(), Some(Piece::Hole(_)));
        let holes = Piece::holes(&self.key).into_iter().enumerate();
        let telling = holes.filter(|(index, hole)| match hole.origin {
            Origin::Elsewhere | Origin::Scan => false,
            _ if *index == 0 && is_led_by_hole => true,
            Origin::Parameter { may_name_key, .. } => may_name_key,
            Origin::Instance => may_name_key(hole.name),
        });
        telling.map(|(_, hole)| hole.origin).collect()
    }

    /// Who could say more about the key's fixed text or its TTL.
    pub fn depends_on(&self) -> Vec<Origin<'p>> {
        let mut origins = self.key_depends_on();
        if let Expiry::Computed(origin @ (Origin::Parameter { .. } | Origin::Instance)) = self.expiry {
            origins.push(origin);
        }
        origins
    }
}

/// What running one function has shown.
#[derive(Default)]
pub struct Results<'p> {
    pub sightings: Vec<Sighting<'p>>,
    /// The prefixes that clients are set up with, each with where that is done.
    pub prefixes: Vec<(Site<'p>, Vec<Piece<'p>>)>,
    /// The function, if it ran out of steps.
    pub unfinished: Option<Site<'p>>,
    /// How many steps it took.
    pub steps: u64,
}

/// What a quiet run of a function looks for.
#[derive(Default)]
pub(super) struct Search<'p> {
    /// The variable or field whose assignments are wanted.
    pub assigned: &'p str,
    /// The class whose instances are wanted.
    pub constructed: Option<ClassRef<'p>>,
    /// The names whose calls lead there.
    pub calls: Vec<&'p str>,
    pub found: Vec<(Value<'p>, Site<'p>)>,
}

/// Runs the functions of one file. What it remembers dies with it, so results don't depend on the order of files.
pub struct Machine<'m, 'p> {
    pub project: &'p Project<'p>,
    pub(super) wrappers: &'m Wrappers<'p>,
    pub(super) framework: Framework<'p>,
    pub(super) results: Results<'p>,
    pub(super) trail: Vec<Site<'p>>,
    pub(super) is_quiet: bool,
    pub(super) search: Search<'p>,
    steps_left: u64,
    /// How many thunks are being worked out, one inside another.
    pub(super) depth: usize,
    /// The functions that are being run, the outermost first.
    pub(super) running: Vec<FunctionRef<'p>>,
    /// The closures that were made. Those that nothing was seen to call are run at the end.
    pub(super) closures: Vec<Rc<Closure<'p>>>,
    /// By file, class and name.
    pub(super) variables: HashMap<(FileId, &'p str, &'p str), Value<'p>>,
    pub(super) instances: HashMap<ClassRef<'p>, Vec<(Value<'p>, Site<'p>)>>,
    /// A scope's thunks refer back to it, so each is emptied at the end to be freed.
    scopes: Vec<Rc<Scope<'p>>>,
}

impl<'m, 'p> Machine<'m, 'p> {
    pub fn new(project: &'p Project<'p>, wrappers: &'m Wrappers<'p>, framework: Framework<'p>) -> Self {
        let (results, trail, search, running, closures, variables, instances, scopes) = Default::default();
        let (is_quiet, steps_left, depth) = (false, 0, 0);
        Self {
            project,
            wrappers,
            framework,
            results,
            trail,
            is_quiet,
            search,
            steps_left,
            depth,
            running,
            closures,
            variables,
            instances,
            scopes,
        }
    }

    /// Does `work` on the code at `site` with a fresh budget, and returns what it found.
    pub fn task(&mut self, site: Site<'p>, work: impl FnOnce(&mut Self)) -> Results<'p> {
        self.steps_left = BUDGET + STEPS_PER_BYTE * u64::from(site.span.end - site.span.start);
        let budget = self.steps_left;
        work(self);
        self.results.steps = budget - self.steps_left;
        if self.steps_left == 0 {
            self.results.unfinished = Some(site);
        }
        std::mem::take(&mut self.results)
    }

    /// Takes steps from the budget. False once it is used up.
    pub(super) fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps as u64);
        self.steps_left > 0
    }

    /// Does `work` with no more than so many of the steps that are left.
    pub(super) fn within<T>(&mut self, steps: u64, work: impl FnOnce(&mut Self) -> T) -> T {
        let kept = self.steps_left.saturating_sub(steps);
        self.steps_left -= kept;
        let result = work(self);
        self.steps_left += kept;
        result
    }

    /// Does `work` for its value alone.
    pub fn quietly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_quiet = std::mem::replace(&mut self.is_quiet, true);
        let result = work(self);
        self.is_quiet = was_quiet;
        result
    }

    /// Does `work` as part of what happens at `site`.
    pub fn at<T>(&mut self, site: Site<'p>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.trail.push(site);
        let result = work(self);
        self.trail.pop();
        result
    }

    pub fn enter(&mut self, scope: Scope<'p>) -> Rc<Scope<'p>> {
        let scope = Rc::new(scope);
        self.scopes.push(scope.clone());
        scope
    }

    /// Notes a use of Redis at `site`.
    pub fn note(&mut self, site: Site<'p>, sighting: Sighting<'p>) {
        if !self.is_quiet && self.spend(8) {
            let trail = self.trail.iter().copied().chain([site]).filter(|site| site.file.id != crate::file::INLINE);
            self.results.sightings.push(Sighting { trail: trail.collect(), ..sighting });
        }
    }
}

impl Drop for Machine<'_, '_> {
    fn drop(&mut self) {
        for scope in &self.scopes {
            scope.variables.take();
            scope.results.take();
            if let Some(Value::Object(this)) = &scope.this {
                this.fields.take();
            }
        }
    }
}
