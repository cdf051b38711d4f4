//! What one owner may reach: its families, what its libraries need, and what `[owners]` grants it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use keyward_schema::preset::PresetUse;
use keyward_schema::{Form, Grants, Route, Schema};

use super::commands::{self, Needs};
use super::globs::Glob;
use super::scope::Scope;

/// How many databases a server has by default. Some libraries put the number into their channels' names.
const DATABASES: u8 = 16;

/// A team or a service that gets a user, with all that the schema says of it.
#[derive(Default)]
pub struct Owner<'s> {
    /// Its families, as indexes into `Schema::families`.
    pub families: BTreeSet<usize>,
    /// The presets that name it.
    pub uses: Vec<&'s PresetUse>,
    /// Its table under `[owners]`, or an empty one.
    pub grants: Grants,
}

/// Globs such as `*.celery.pidbox`, each with its preset's name. They start with a wildcard, and so overlap nearly every
/// family, but hold a word that only the library puts into a key.
pub type LibraryGlobs = HashMap<Glob, &'static str>;

/// The parts of an ACL user.
#[derive(Default)]
pub struct Rights {
    /// The keys that it may read and write.
    pub keys: Vec<Glob>,
    /// The keys that it may only read.
    pub read_only_keys: Vec<Glob>,
    /// Those of both that only a library's keys match.
    pub library_globs: LibraryGlobs,
    /// Globs of the channels that it may use.
    pub channels: BTreeSet<String>,
    /// The rules that follow `-@all`.
    pub commands: String,
}

/// Every owner that the schema names, by name.
pub fn owners(schema: &Schema) -> BTreeMap<&str, Owner<'_>> {
    let mut owners: BTreeMap<&str, Owner<'_>> = BTreeMap::new();
    for (index, family) in schema.families.iter().enumerate() {
        family.owner.iter().for_each(|name| _ = owners.entry(name).or_default().families.insert(index));
    }
    for used in &schema.uses {
        let Some(name) = &used.owner else { continue };
        let owner = owners.entry(name).or_default();
        owner.families.extend(&used.families);
        owner.uses.push(used);
    }
    schema.grants.iter().for_each(|(name, grants)| owners.entry(name).or_default().grants = grants.clone());
    owners
}

impl Owner<'_> {
    /// The families that it may write.
    pub fn writable(&self) -> BTreeSet<usize> {
        self.families.iter().chain(&self.grants.write).copied().collect()
    }

    /// The families that it may read, which include those that it may write.
    pub fn readable(&self) -> BTreeSet<usize> {
        self.writable().into_iter().chain(self.grants.read.iter().copied()).collect()
    }

    /// Its user's rights within `scope`.
    pub fn rights(&self, scope: &Scope<'_>) -> Rights {
        let families = &scope.schema.families;
        let (writable, readable) = (self.writable(), self.readable());
        let mut keys = self.globs(scope, writable.iter().copied());
        let mut channels: BTreeSet<_> = self.grants.channels.iter().cloned().collect();
        let objects = self.globs(scope, writable.iter().copied().filter(|&index| families[index].preset.is_none()));
        let mut library_globs = LibraryGlobs::default();
        for used in &self.uses {
            let fill = |placeholder: &str| match placeholder {
                "prefix" => vec![Glob::literal(&[scope.prefix, &used.key_prefix].concat())],
                "db" => (0..DATABASES).map(|db| Glob::literal(&db.to_string())).collect(),
                "name" => objects.clone(),
                "tagged" => objects.iter().map(Glob::tagged).collect(),
                _ => unreachable!("preset {} has an unknown placeholder <{placeholder}>", used.preset.name),
            };
            let filled = |template: &String| Glob::from_template(template, fill);
            let beside: Vec<_> = used.preset.object_keys.iter().flat_map(filled).collect();
            let all = self.globs(scope, used.families.iter().copied()).into_iter().chain(beside.iter().cloned());
            let marked = all.filter(|glob| glob.is_known_by_a_later_word(scope.prefix));
            library_globs.extend(marked.map(|glob| (glob, used.preset.name)));
            keys.extend(beside);
            channels.extend(used.preset.channels.iter().flat_map(filled).map(|glob| glob.text()));
        }
        let of_presets = self.uses.iter().flat_map(|used| &used.preset.commands);
        let commands = commands::owner(&Needs {
            families: readable.iter().map(|&index| &families[index]).collect(),
            pubsub: !channels.is_empty(),
            read_only_scripts: self.uses.iter().any(|used| used.preset.read_only_scripts),
            named: of_presets.chain(&self.grants.commands).map(String::as_str).collect(),
        });
        let read_only_keys = self.globs(scope, readable.difference(&writable).copied());
        Rights { keys, read_only_keys, library_globs, channels, commands }
    }

    /// The globs of these families, without those for which a preset's `object_keys` stand.
    fn globs(&self, scope: &Scope<'_>, families: impl Iterator<Item = usize>) -> Vec<Glob> {
        let mut globs = Vec::new();
        for index in families {
            let family = &scope.schema.families[index];
            let used = scope.schema.uses.iter().find(|used| family.preset.as_deref() == Some(used.preset.name));
            let object = used.and_then(|used| used.preset.object_parameter.as_deref());
            if object.is_some_and(|name| family.pattern.param(name).is_some()) {
                continue;
            }
            let old_names = (0..family.was.len()).filter(|_| self.grants.old_names).map(Form::Was);
            let forms = [Form::Current].into_iter().chain(old_names);
            globs.extend(forms.flat_map(|form| scope.globs(&Route { family: index, form })));
        }
        globs
    }
}
