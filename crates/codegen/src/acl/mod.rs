//! ACL users: one for each owner, limited to its families, and one each for auditing and repairing.

mod commands;
mod globs;
mod rights;
mod scope;
mod trespasses;

use std::collections::BTreeSet;

use keyward_core::Level;
use keyward_schema::{Env, Family, Schema};

use crate::{Error, Generated};
use globs::{Glob, without_covered};
use rights::{Owner, Rights};
use scope::Scope;
use trespasses::Trespasses;

/// Which users to make, and in what form.
#[derive(Default)]
pub struct Options<'o> {
    /// The env whose prefix and `only` limit the users.
    pub env: Option<&'o Env>,
    /// Parameters and the values that they are limited to, on top of the env's `only`.
    pub values: &'o [(String, String)],
    /// `ACL SETUSER` commands, which keep a user's password, instead of the lines of an ACL file.
    pub as_commands: bool,
}

/// Makes a line for each user, with remarks on where a user has too much or may lack something.
pub fn generate(schema: &Schema, options: &Options<'_>) -> Result<Generated, Error> {
    let scope = Scope::new(schema, options.env, options.values)?;
    let mut users = Users { schema, options, names: BTreeSet::new(), made: Generated::default() };
    let (audit, repair) = (users.name("keyward-audit"), users.name("keyward-repair"));

    let claimants = trespasses::claimants(schema, scope.prefix);
    let mut trespasses = Trespasses::new(&claimants, schema.naming.separator);
    for (owner_name, owner) in rights::owners(schema) {
        let (name, rights) = (users.name(owner_name), owner.rights(&scope));
        users.add(&name, &rights);
        let reached = trespasses.of(&without_covered(&rights.keys), &owner.writable(), &rights.library_globs);
        reached.iter().for_each(|what| users.warn(format!("user `{name}` also reaches {what}")));
        let read = trespasses.of(&without_covered(&rights.read_only_keys), &owner.readable(), &rights.library_globs);
        read.iter().for_each(|what| users.warn(format!("user `{name}` also reads {what}")));
        users.remark_on_owner(&name, owner_name, &owner, &rights);
    }

    // These two must reach the keys that no family claims, unless they are to stay within some values.
    let keys = match options.values {
        [] => vec![Glob::under(scope.prefix)],
        _ => schema.routes.iter().flat_map(|route| scope.globs(route)).collect(),
    };
    let mut rights = Rights { keys, commands: commands::audit(), ..Rights::default() };
    users.add(&audit, &rights);
    rights.keys.push(Glob::under(keyward_schema::STAGING_PREFIX));
    rights.commands = commands::repair();
    users.add(&repair, &rights);
    users.remark_on_gaps();
    Ok(users.made)
}

struct Users<'s> {
    schema: &'s Schema,
    options: &'s Options<'s>,
    names: BTreeSet<String>,
    made: Generated,
}

impl Users<'_> {
    /// A user name that is not taken. It holds the env and the values, so that users for several of them can share a server.
    fn name(&mut self, stem: &str) -> String {
        let env = self.options.env.map(|env| &*env.name);
        let words: Vec<_> =
            [stem].into_iter().chain(env).chain(self.options.values.iter().map(|(_, value)| &**value)).collect();
        let name = words.join("-").replace(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c), "-");
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let mut candidates = [name.clone()].into_iter().chain(numbered);
        candidates.find(|name| name != "default" && self.names.insert(name.clone())).expect("the numbers never run out")
    }

    fn add(&mut self, name: &str, rights: &Rights) {
        let rules = |sign: &str, globs: Vec<String>| -> String {
            // A server refuses any glob after one that matches everything.
            let everything = globs.iter().any(|glob| glob == "*");
            globs.iter().filter(|glob| !everything || *glob == "*").map(|glob| format!("{sign}{glob} ")).collect()
        };
        let texts = |globs| without_covered(globs).into_iter().map(Glob::text).collect();
        let mut keys = rules("~", texts(&rights.keys));
        if keys != "~* " {
            keys += &rules("%R~", texts(&rights.read_only_keys));
        }
        // Channels are all kept, since PSUBSCRIBE needs the very glob that it is given.
        let channels = rules("&", rights.channels.iter().cloned().collect());
        // A new user is off and has no password.
        let start = if self.options.as_commands { format!("ACL SETUSER {name}") } else { format!("user {name} off") };
        self.made.text += &format!("{start} resetkeys {keys}resetchannels {channels}-@all {}\n", rights.commands);
    }

    fn warn(&mut self, message: String) {
        self.made.remarks.push((Level::Warning, message));
    }

    fn remark_on_owner(&mut self, name: &str, owner_name: &str, owner: &Owner<'_>, rights: &Rights) {
        if !rights.read_only_keys.is_empty() {
            self.warn(format!("Redis 6.2 has no read-only keys, and refuses the whole user `{name}`"));
        }
        let mut remarked = BTreeSet::new();
        for used in &owner.uses {
            let preset = used.preset;
            if let Some(list) = preset.list.as_ref().filter(|_| used.listed.is_empty() && used.key_prefix.is_empty()) {
                let option = &list.option;
                self.warn(format!("user `{name}` reaches every team's {option}; list its own as `{option}` in `use`"));
            }
            if !remarked.insert(preset.name) {
                continue;
            }
            for withheld in &preset.withheld {
                // Listed commands are alternatives, by the library's version. All the channels are needed.
                let has_command = withheld.commands.iter().any(|command| owner.grants.commands.contains(command));
                let has_channel = |channel: &String| rights.channels.contains(channel);
                let grant = match withheld.commands.first() {
                    Some(command) if !has_command => format!("commands = [{command:?}]"),
                    None if !withheld.channels.iter().all(has_channel) => format!("channels = {:?}", withheld.channels),
                    _ => continue,
                };
                let message = format!(
                    "{}: for {}, add {grant} to [owners.{owner_name:?}]; that shows it what other teams do",
                    preset.name, withheld.needed_for
                );
                self.made.remarks.push((Level::Note, message));
            }
        }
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
        remark(Level::Warning, "grant the commands of these families' module types under [owners]".into(), &|family| {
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
