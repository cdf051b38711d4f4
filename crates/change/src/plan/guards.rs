//! Which selected keys a change holds back: locks, queues and data that were not named, and other envs' keys.

use keyward_audit::{Audit, Criteria, SelectError, Selected};
use keyward_core::{Key, ValueType};
use keyward_infer::{FamilyFinder, LibraryClues};
use keyward_schema::{Classifier, Env, Role, Route, Schema, Scope, Verdict, route_name};

use crate::Result;
use crate::report::Reason;

/// The guards of one change.
pub struct Guards<'s> {
    scope: Scope<'s>,
    declared: Roles<'s>,
    /// Present after an audit.
    inferred: Option<Roles<'s>>,
    /// Says which inferred family the audit counted a key in, which need not be its narrowest pattern's.
    counted_in: Option<FamilyFinder>,
    /// Whether a library is used whose queues have bare names, so that an undeclared list may be one more.
    may_miss_queues: bool,
    /// Whether a key with no prefix may be another env's.
    shares_bare_names: bool,
    /// Whether the keys are selected as a report showed them, so that it matters when some of them stay.
    follows_report: bool,
    /// Whether the selection asks for other envs' keys in particular.
    wants_foreign: bool,
    /// Whether locks, queues and data are held back.
    pub(super) guards_roles: bool,
}

/// Knows the precious keys of one schema.
struct Roles<'s> {
    schema: &'s Schema,
    /// With no env, so that a queue is known for one whatever prefix it has or lacks.
    classifier: Classifier,
    /// For each route, whether the user named its family.
    is_named: Vec<bool>,
}

impl<'s> Roles<'s> {
    fn new(schema: &'s Schema, criteria: &Criteria) -> Self {
        let is_named = |route: &Route| {
            let mut named = criteria.families.iter().chain(&criteria.allowed);
            named.any(|name| *name == schema.families[route.family].name || *name == route_name(schema, route))
        };
        Self {
            schema,
            classifier: Classifier::new(schema, None),
            is_named: schema.routes.iter().map(is_named).collect(),
        }
    }

    fn route_of(&mut self, key: &Key<'_>) -> Option<usize> {
        let Verdict::Claimed { route, .. } = self.classifier.classify(key.name) else { return None };
        let family = &self.schema.families[self.schema.routes[route as usize].family];
        (key.value_type == ValueType::Unknown || family.claims_type(key.value_type.as_str())).then_some(route as usize)
    }

    fn guards(&self, route: usize) -> bool {
        !self.is_named[route]
            && self.schema.families[self.schema.routes[route].family].role.is_some_and(Role::is_precious)
    }
}

impl<'s> Guards<'s> {
    /// `audit` has the families of the undeclared keys, if there was one.
    pub fn new(scope: Scope<'s>, criteria: &Criteria, audit: Option<&'s Audit>) -> Result<Self> {
        let inferred = audit.map(|audit| &audit.inferred);
        let schemas = || [scope.schema].into_iter().chain(inferred);
        let routes = schemas().flat_map(|schema| schema.routes.iter().map(|route| route_name(schema, route)));
        let known: Vec<String> = routes.filter(|_| !criteria.allowed.is_empty()).collect();
        for name in &criteria.allowed {
            SelectError::require("family", name, known.iter().map(String::as_str))?;
        }
        let may_share =
            |env: &Env| scope.schema.envs.iter().any(|other| other.prefix.is_empty() && may_share_server(env, other));
        Ok(Self {
            scope,
            declared: Roles::new(scope.schema, criteria),
            inferred: inferred.map(|schema| Roles::new(schema, criteria)),
            counted_in: audit.map(|audit| audit.family_finder.clone()),
            may_miss_queues: schemas().any(lists_its_queues),
            shares_bare_names: scope.env.is_some_and(may_share),
            follows_report: !(criteria.rules.is_empty() && criteria.families.is_empty()),
            wants_foreign: !criteria.families.is_empty() || criteria.known_rules().any(|rule| rule.selects_other_envs),
            guards_roles: true,
        })
    }

    /// Whether a key's type goes into the decision.
    pub fn need_types(&self) -> bool {
        let roles = [&self.declared].into_iter().chain(&self.inferred);
        self.may_miss_queues
            || self.counted_in.as_ref().is_some_and(FamilyFinder::has_tallies)
            || roles.flat_map(|roles| &roles.schema.families).any(|family| family.needs_type)
    }

    /// Why the key must stay as it is, if it must.
    pub fn hold_back(&mut self, selected: &Selected<'_>) -> Option<Reason> {
        match self.is_another_envs(selected) {
            true if self.follows_report => Some(Reason::SharedServer),
            true => Some(Reason::OtherEnv),
            false => (self.guards_roles && self.has_guarded_role(selected)).then_some(Reason::GuardedRole),
        }
    }

    /// Whether a key of this name, which is not selected itself, is of a family that must stay as it is.
    pub fn guards_name(&mut self, name: &[u8]) -> bool {
        let mut schemas = [&mut self.declared].into_iter().chain(&mut self.inferred);
        self.guards_roles
            && schemas.any(|roles| {
                matches!(roles.classifier.classify(name), Verdict::Claimed { route, .. } if roles.guards(route as usize))
            })
    }

    /// Another env's keys may go when they are asked for, unless that would get around the protection of their env.
    fn is_another_envs(&self, selected: &Selected<'_>) -> bool {
        let Some(ours) = self.scope.env else { return false };
        let Verdict::OtherEnv { env } = selected.verdict else {
            return self.shares_bare_names && !selected.key.name.starts_with(ours.prefix.as_bytes());
        };
        let theirs = &self.scope.schema.envs[usize::from(env)];
        !self.wants_foreign || (theirs.protected && may_share_server(ours, theirs))
    }

    fn has_guarded_role(&mut self, selected: &Selected<'_>) -> bool {
        if let Verdict::Claimed { route, .. } = selected.verdict {
            return self.declared.guards(route as usize);
        }
        let key = &selected.key;
        let may_be_queue = key.value_type == ValueType::List && self.has_queue_name(key.name);
        let roles = [&mut self.declared].into_iter().chain(&mut self.inferred);
        let (mut is_guarded, mut is_named) = (false, false);
        for roles in roles {
            if let Some(route) = roles.route_of(key) {
                is_guarded |= roles.guards(route);
                is_named |= roles.is_named[route];
            }
        }
        if let (Some(roles), Some(finder)) = (&self.inferred, &mut self.counted_in)
            && let Verdict::Claimed { route, .. } = finder.classify(key.name, key.value_type)
        {
            is_guarded |= roles.guards(route as usize);
        }
        !is_named && (is_guarded || may_be_queue)
    }

    /// Whether the name is as bare as a library's queues have it. A priority may follow.
    fn has_queue_name(&self, name: &[u8]) -> bool {
        let separator = self.scope.schema.naming.separator;
        self.may_miss_queues && name.split_last_chunk::<2>().is_none_or(|(name, _)| !name.contains(&separator))
    }

    /// Whether only an audit can tell if an undeclared key of this name is precious.
    pub fn may_be_precious(&self, name: &[u8], clues: &LibraryClues) -> bool {
        clues.suggests_role(name) || self.has_queue_name(name)
    }
}

/// An env with no url may be anywhere.
fn may_share_server(ours: &Env, theirs: &Env) -> bool {
    ours.url.as_ref().zip(theirs.url.as_ref()).is_none_or(|(ours, theirs)| ours.is_same_place(theirs))
}

fn lists_its_queues(schema: &Schema) -> bool {
    schema.uses.iter().filter_map(|used| used.preset.list.as_ref()).any(|list| list.kind == "queue")
}
