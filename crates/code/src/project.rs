//! All files of a project, and what a name in one of them stands for.

use std::sync::Arc;

use elsa::sync::FrozenMap;
use keyward_schema::CodeSettings;
use rayon::prelude::*;

use crate::file::{ClassRef, File, FunctionRef, INLINE, InFile};
use crate::ir::{DEFAULT_EXPORT, Declared, EVERYTHING, Expr, Import};
use crate::languages::{LUA, Language};
use crate::layout::{self, FileId, Layout};
use crate::settings::Settings;
use crate::sources::{self, Source, Sources};
use crate::words::WordIndex;

/// How many files one name is followed through, which ends circles of imports.
const MAX_HOPS: usize = 64;

/// The project. Its answers depend on the files alone, never on which of them have been parsed so far.
pub struct Project<'p> {
    pub files: Vec<File<'p>>,
    pub layout: Layout<'p>,
    pub words: WordIndex<'p>,
    pub settings: Settings<'p>,
    /// The schema's `[code]` table.
    pub told: &'p CodeSettings,
    /// Each class with those that it inherits from, kept because nearly every call asks.
    pub(crate) lineages: FrozenMap<ClassRef<'p>, Box<Lineage<'p>>>,
    /// The subclasses of each class, or with a name, the Go types that have that method of an interface.
    pub(crate) subtypes: FrozenMap<(ClassRef<'p>, &'p str), Vec<ClassRef<'p>>>,
    /// The methods that a Go type has in the other files of its package.
    pub(crate) scattered: FrozenMap<(ClassRef<'p>, &'p str), Vec<FunctionRef<'p>>>,
    /// What each file's imported names mean.
    symbols: FrozenMap<(FileId, &'p str), Box<Option<Symbol<'p>>>>,
    texts: FrozenMap<String, String>,
    scripts: FrozenMap<&'p str, Box<File<'p>>>,
}

/// A class and its ancestors, the nearest first.
pub struct Lineage<'p> {
    pub classes: Vec<ClassRef<'p>>,
    /// The paths of the ancestors that belong to libraries.
    pub libraries: Vec<String>,
}

/// What a name stands for.
#[derive(Clone)]
pub enum Symbol<'p> {
    Class(ClassRef<'p>),
    Function(FunctionRef<'p>),
    /// The variables of this name at the top of a file.
    Global(&'p File<'p>, &'p str),
    /// A static field or method.
    Static(ClassRef<'p>, &'p str),
    Package(Arc<Package<'p>>),
    /// Something of a library, by its whole path.
    Library(String),
}

/// A module or package of the project, as one file imports it.
pub struct Package<'p> {
    importer: &'p File<'p>,
    path: String,
    files: Vec<FileId>,
}

impl<'p> Project<'p> {
    pub fn new(sources: &'p Sources, told: &'p CodeSettings) -> Self {
        let file = |(id, (source, language)): (FileId, &'p (Source, &'static Language))| {
            File::new(id, &source.path, &source.text, language, sources::is_test(&source.path))
        };
        let files: Vec<_> = sources.code.par_iter().enumerate().map(file).collect();
        let mut layout = Layout::default();
        files.iter().for_each(|file| layout.add(file.path, file.package));
        layout.modules =
            sources.others.iter().filter_map(|it| Some((module_name(it)?, layout::folder(&it.path)))).collect();
        Self {
            words: WordIndex::new(&files.iter().map(|file| file.text).collect::<Vec<_>>()),
            settings: Settings::new(&sources.others, &told.settings),
            lineages: FrozenMap::new(),
            scattered: FrozenMap::new(),
            subtypes: FrozenMap::new(),
            symbols: FrozenMap::new(),
            texts: FrozenMap::new(),
            scripts: FrozenMap::new(),
            files,
            layout,
            told,
        }
    }

    /// Keeps a text that the analysis has made for as long as the texts of the files.
    pub fn keep(&'p self, text: &str) -> &'p str {
        self.texts.get(text).unwrap_or_else(|| self.texts.insert(text.into(), text.into()))
    }

    /// A Lua script that stands in a string.
    pub fn inline_script(&'p self, text: &str) -> &'p File<'p> {
        let text = self.keep(text);
        self.scripts.insert_with(text, || Box::new(File::new(INLINE, "", text, &LUA, false)))
    }

    /// The files with these ids that are in the language of `like`.
    pub fn akin(&'p self, like: &'p File<'p>, ids: &'p [FileId]) -> impl Iterator<Item = &'p File<'p>> {
        ids.iter().map(|&id| &self.files[id]).filter(|file| file.language.name == like.language.name)
    }

    /// What `name` means at the top of `file`.
    pub fn resolve(&'p self, file: &'p File<'p>, name: &'p str) -> Option<Symbol<'p>> {
        declared_in(file, name).or_else(|| match self.symbols.get(&(file.id, name)) {
            Some(known) => known.clone(),
            None => self.symbols.insert((file.id, name), Box::new(self.visible(file, name, &mut Vec::new()))).clone(),
        })
    }

    /// What `owner.name` means, where that needs no value.
    pub fn member(&'p self, owner: &Symbol<'p>, name: &'p str) -> Option<Symbol<'p>> {
        self.member_within(owner, name, &mut Vec::new())
    }

    /// What a type such as `Outer.Inner` or `cache::Store` means in `file`: a class, or something of a library.
    pub fn resolve_type(&'p self, file: &'p File<'p>, path: &'p str) -> Result<ClassRef<'p>, String> {
        let mut names = path.split(['.', ':']).filter(|name| !name.is_empty());
        let first = names.next().and_then(|first| self.resolve(file, first));
        let mut symbol = names.fold(first, |owner, name| self.member(&owner?, name));
        // `export default Store` and `module.exports = Store` give a class another name.
        for _ in 0..4 {
            symbol = match symbol {
                Some(Symbol::Class(class)) => return Ok(class),
                Some(Symbol::Library(path)) => return Err(path),
                Some(package @ Symbol::Package(_)) => self.member(&package, DEFAULT_EXPORT),
                Some(Symbol::Global(file, name)) => {
                    file.module().variables_of("", name).find_map(|it| match &it.value {
                        Some(Expr::Name(other)) => self.resolve(file, other),
                        _ => None,
                    })
                }
                _ => None,
            };
        }
        let in_java_package = || {
            let (package, name) = path.rsplit_once('.')?;
            self.in_files(file, self.layout.package(package), name, &mut Vec::new())
        };
        if let Some(Symbol::Class(class)) = in_java_package() { Ok(class) } else { Err(path.into()) }
    }

    fn visible(&'p self, file: &'p File<'p>, name: &'p str, seen: &mut Vec<(FileId, &'p str)>) -> Option<Symbol<'p>> {
        if seen.len() >= MAX_HOPS || seen.contains(&(file.id, name)) {
            return None;
        }
        seen.push((file.id, name));
        let imports = |alias| {
            let import = |it| if let Declared::Import(index) = it { Some(&file.module().imports[index]) } else { None };
            file.module().named(alias).filter_map(import)
        };
        if let Some(own) = declared_in(file, name).or_else(|| Some(self.follow(file, imports(name).next()?, seen))) {
            return Some(own);
        }
        let siblings = if file.package.is_empty() { &[] } else { self.layout.package(file.package) };
        self.in_files(file, siblings, name, seen).or_else(|| {
            let is_no_type = file.language.habits.declares_only_types && self.words.declaring(name).is_empty();
            let mut all = imports(EVERYTHING).filter(|import| !(is_no_type && import.members.is_empty()));
            all.find_map(|import| match self.follow(file, import, seen) {
                Symbol::Class(class) if !self.declares(class, name) => None,
                Symbol::Library(_) => None,
                all => self.member_within(&all, name, seen),
            })
        })
    }

    fn follow(&'p self, file: &'p File<'p>, import: &'p Import<'p>, seen: &mut Vec<(FileId, &'p str)>) -> Symbol<'p> {
        let path = import.module.to_string();
        let files = (file.language.find_module)(&self.layout, file.path, &path);
        let package = Symbol::Package(Arc::new(Package { importer: file, path, files }));
        let found = import.members.iter().try_fold(package, |owner, &name| {
            // A file with no default export stands for all that it exports.
            self.member_within(&owner, name, seen).or((name == DEFAULT_EXPORT).then_some(owner))
        });
        found.filter(|found| !matches!(found, Symbol::Package(package) if package.files.is_empty())).unwrap_or_else(
            || {
                let members = import.members.iter().copied().filter(|name| *name != DEFAULT_EXPORT);
                Symbol::Library([&*import.module].into_iter().chain(members).collect::<Vec<_>>().join("."))
            },
        )
    }

    fn member_within(
        &'p self,
        owner: &Symbol<'p>,
        name: &'p str,
        seen: &mut Vec<(FileId, &'p str)>,
    ) -> Option<Symbol<'p>> {
        match owner {
            Symbol::Library(path) => Some(Symbol::Library(format!("{path}.{name}"))),
            Symbol::Class(class) => Some(match self.nested_class(*class, name) {
                Some(nested) => Symbol::Class(nested),
                None => Symbol::Static(*class, name),
            }),
            Symbol::Package(package) => self.in_files(package.importer, &package.files, name, seen).or_else(|| {
                let Package { importer, path, .. } = &**package;
                let path = if path.ends_with('.') { format!("{path}{name}") } else { format!("{path}.{name}") };
                let files = (importer.language.find_module)(&self.layout, importer.path, &path);
                (!files.is_empty()).then(|| Symbol::Package(Arc::new(Package { importer, path, files })))
            }),
            _ => None,
        }
    }

    /// What one of these files, which are in order, declares or passes on under this name.
    fn in_files(
        &'p self,
        from: &'p File<'p>,
        files: &[FileId],
        name: &'p str,
        seen: &mut Vec<(FileId, &'p str)>,
    ) -> Option<Symbol<'p>> {
        if let (&[only], "") = (files, from.package) {
            return self.visible(&self.files[only], name, seen);
        }
        let only_types = from.language.habits.declares_only_types;
        let named = if only_types { self.words.declaring(name) } else { self.words.mentioning(name) };
        let (few, many) = if named.len() < files.len() { (named, files) } else { (files, named) };
        let mut candidates: Vec<_> =
            few.iter().filter(|id| many.binary_search(id).is_ok()).map(|&id| &self.files[id]).collect();
        candidates.sort_by_cached_key(|file| {
            (file.is_test, layout::stem(file.path) != name, layout::distance(from.path, file.path))
        });
        candidates.into_iter().find_map(|file| declared_in(file, name))
    }

    /// Whether a class itself has a member of this name.
    fn declares(&self, class: ClassRef<'p>, name: &str) -> bool {
        let module = class.file.module();
        module.variables_of(class.name, name).next().is_some()
            || module.functions_of(class.name, name).next().is_some()
            || self.nested_class(class, name).is_some()
    }

    /// The class of this name inside `outer`.
    pub fn nested_class(&self, outer: ClassRef<'p>, name: &str) -> Option<ClassRef<'p>> {
        let module = outer.file.module();
        let class = |it| if let Declared::Class(index) = it { Some(&module.classes[index]) } else { None };
        let item = module.named(name).filter_map(class).find(|class| class.outer == outer.name)?;
        Some(InFile { file: outer.file, item })
    }
}

fn declared_in<'p>(file: &'p File<'p>, name: &'p str) -> Option<Symbol<'p>> {
    let module = file.module();
    let global = || module.variables_of("", name).next().map(|_| Symbol::Global(file, name));
    let function = || module.functions_of("", name).next().map(|item| Symbol::Function(InFile { file, item }));
    function().or_else(global).or_else(|| module.class(name).map(|item| Symbol::Class(InFile { file, item })))
}

/// The name that a `go.mod`, `Cargo.toml` or `package.json` gives to the code beside it.
fn module_name(manifest: &Source) -> Option<String> {
    match layout::file_name(&manifest.path) {
        "go.mod" => Some(manifest.text.lines().find_map(|line| line.strip_prefix("module "))?.trim().into()),
        "Cargo.toml" => {
            let manifest: toml::Table = manifest.text.parse().ok()?;
            Some(manifest.get("package")?.get("name")?.as_str()?.replace('-', "_"))
        }
        "package.json" => {
            Some(serde_json::from_str::<serde_json::Value>(&manifest.text).ok()?["name"].as_str()?.into())
        }
        _ => None,
    }
}
