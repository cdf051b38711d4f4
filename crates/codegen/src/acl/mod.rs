//! ACL users: one for each owner, limited to its families, and one each for auditing and repairing.

mod commands;
mod globs;
mod trespasses;

use std::collections::{BTreeMap, BTreeSet};

use keyward_schema::{Env, Family, Form, Level, Route, Schema, nearest};

use crate::{Error, Generated};
use globs::Glob;
use trespasses::Trespasses;

#[derive(Default)]
pub struct Options<'o> {
    pub env: Option<&'o Env>,
    /// Parameters and the values that they are limited to, on top of the env's `only`.
    pub values: &'o [(String, String)],
    /// `ACL SETUSER` commands, which keep a user's password, instead of the lines of an ACL file.
    pub as_commands: bool,
}

pub fn generate(schema: &Schema, options: &Options<'_>) -> Result<Generated, Error> {
    let prefix = options.env.map_or("", |env| &env.prefix);
    let limits = limits(schema, options)?;
    let mut users = Users { schema, options, prefix, limits, names: BTreeSet::new(), made: Generated::default() };
    let (audit, repair) = (users.name("keyward-audit"), users.name("keyward-repair"));

    let mut by_owner: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, family) in schema.families.iter().enumerate() {
        family.owner.iter().for_each(|owner| by_owner.entry(owner).or_default().push(index));
    }
    let claimants = trespasses::claimants(schema, prefix);
    let trespasses = Trespasses::new(&claimants, schema.naming.separator);
    by_owner.iter().for_each(|(owner, families)| users.add_owner(owner, families, &trespasses));

    // These two must reach the keys that no family claims, unless they are to stay within some values.
    let mut everything = match options.values {
        [] => vec![Glob::under(prefix)],
        _ => schema.routes.iter().flat_map(|route| users.globs(route)).collect(),
    };
    users.add(&audit, &everything, &commands::audit());
    if !prefix.is_empty() || !options.values.is_empty() {
        everything.push(Glob::under(keyward_schema::STAGING_PREFIX));
    }
    users.add(&repair, &everything, &commands::repair());
    users.remark_on_gaps();
    Ok(users.made)
}

fn limits(schema: &Schema, options: &Options<'_>) -> Result<BTreeMap<String, Vec<String>>, Error> {
    let only = options.env.map(|env| env.only.clone()).unwrap_or_default();
    let params = || schema.families.iter().flat_map(|family| family.pattern.params());
    let mut chosen: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, value) in options.values {
        if !params().any(|param| param.name == *name) {
            let names: BTreeSet<_> = params().map(|param| &*param.name).collect();
            return Err(Error(format!("no family has a parameter `{name}`: {}", nearest(name, names))));
        }
        if !params().any(|param| param.name == *name && param.kind.accepts(value.as_bytes())) {
            return Err(Error(format!("`{value}` is not a value that `{name}` can have")));
        }
        if only.get(name).is_some_and(|allowed| !allowed.contains(value)) {
            return Err(Error(format!("the env's `only` does not allow {name}={value}")));
        }
        chosen.entry(name.clone()).or_default().push(value.clone());
    }
    Ok(only.into_iter().chain(chosen).collect())
}

struct Users<'s> {
    schema: &'s Schema,
    options: &'s Options<'s>,
    prefix: &'s str,
    limits: BTreeMap<String, Vec<String>>,
    names: BTreeSet<String>,
    made: Generated,
}

impl Users<'_> {
    /// It names the env and the values too, so that users for several of them can share a server.
    fn name(&mut self, stem: &str) -> String {
        let env = self.options.env.map(|env| &*env.name);
        let words: Vec<_> =
            [stem].into_iter().chain(env).chain(self.options.values.iter().map(|(_, value)| &**value)).collect();
        let name = words.join("-").replace(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c), "-");
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let mut candidates = [name.clone()].into_iter().chain(numbered);
        candidates.find(|name| name != "default" && self.names.insert(name.clone())).expect("the numbers never run out")
    }

    fn globs(&self, route: &Route) -> Vec<Glob> {
        let fixed = self.schema.families[route.family].old_name(route.form).map(|old| &old.fixed);
        let is_excluded =
            |(name, value)| self.limits.get(name).is_some_and(|allowed: &Vec<_>| !allowed.contains(value));
        if fixed.into_iter().flatten().any(is_excluded) {
            return Vec::new();
        }
        Glob::all_of(self.prefix, self.schema.pattern_of(route), |name| self.limits.get(name).cloned())
    }

    fn add_owner(&mut self, owner: &str, indexes: &[usize], trespasses: &Trespasses<'_>) {
        let name = self.name(owner);
        let globs: Vec<_> =
            indexes.iter().flat_map(|&family| self.globs(&Route { family, form: Form::Current })).collect();
        let families: Vec<&Family> = indexes.iter().map(|&index| &self.schema.families[index]).collect();
        self.add(&name, &globs, &commands::owner(&families));
        for trespass in trespasses.of(owner, &globs) {
            self.made.remarks.push((Level::Warning, format!("user `{name}` also reaches {trespass}")));
        }
    }

    fn add(&mut self, name: &str, globs: &[Glob], commands: &str) {
        let mut seen = BTreeSet::new();
        let mut keys: Vec<_> =
            globs.iter().map(|glob| format!("~{} ", glob.text())).filter(|key| seen.insert(key.clone())).collect();
        // A server refuses any glob after this one.
        if seen.contains("~* ") {
            keys = vec!["~* ".into()];
        }
        // A new user is off and has no password.
        let start = if self.options.as_commands { format!("ACL SETUSER {name}") } else { format!("user {name} off") };
        self.made.text += &format!("{start} resetkeys {}resetchannels -@all {commands}\n", keys.concat());
    }

    fn remark_on_gaps(&mut self) {
        let families = &self.schema.families;
        let mut remark = |level, message: String, applies: &dyn Fn(&Family) -> bool| {
            let names = families.iter().filter(|family| applies(family));
            let names: BTreeSet<_> = names.map(|family| family.preset.as_deref().unwrap_or(&family.name)).collect();
            if !names.is_empty() {
                self.made.remarks.push((level, format!("{message}: {}", Vec::from_iter(names).join(", "))));
            }
        };
        remark(Level::Warning, "these have no owner, so no user is made for them".into(), &|family| {
            family.owner.is_none()
        });
        remark(Level::Warning, "add the commands of these families' module types by hand".into(), &|family| {
            family.types.iter().any(|name| commands::of_type(name).is_none())
        });
        remark(
            Level::Warning,
            "a server that lacks these families' module or type refuses their owner's whole user".into(),
            &|family| {
                let is_optional =
                    |name: &str| commands::of_type(name).is_some() && !commands::CORE_TYPES.contains(&name);
                family.owner.is_some() && family.types.iter().any(|name| is_optional(name))
            },
        );
        remark(
            Level::Note,
            "these libraries may also need channels, INFO or SCAN, which no owner gets".into(),
            &|family| family.preset.is_some() && family.owner.is_some(),
        );
        for name in self.options.values.iter().map(|(name, _)| name).collect::<BTreeSet<_>>() {
            remark(Level::Note, format!("these have no `{name}`, so all of their keys stay in reach"), &|family| {
                family.pattern.param(name).is_none()
            });
        }
        if self.options.env.is_none() && self.schema.envs.iter().any(|env| !env.prefix.is_empty()) {
            self.made.remarks.push((Level::Note, "owners get keys with no prefix; --env gives those of an env".into()));
        }
    }
}
