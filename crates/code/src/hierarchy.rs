//! How the project's classes inherit from each other, and which methods and fields each has.

use crate::file::{ClassRef, File, FunctionRef, InFile, VariableRef};
use crate::ir::ClassKind;
use crate::project::{Lineage, Project, Symbol};

/// How many ancestors of one class are followed.
const MAX_ANCESTORS: usize = 32;
/// How many subclasses of one class are found.
const MAX_DESCENDANTS: usize = 500;

impl<'p> Project<'p> {
    /// The class that a function or a field belongs to.
    pub fn owner(&'p self, file: &'p File<'p>, name: &'p str) -> Option<ClassRef<'p>> {
        let elsewhere = || if let Some(Symbol::Class(class)) = self.resolve(file, name) { Some(class) } else { None };
        (!name.is_empty()).then(|| file.module().class(name).map(|item| InFile { file, item }).or_else(elsewhere))?
    }

    /// The class and its ancestors.
    pub fn lineage(&'p self, class: ClassRef<'p>) -> &'p Lineage<'p> {
        if let Some(known) = self.lineages.get(&class) {
            return known;
        }
        let mut lineage = Lineage { classes: vec![class], libraries: Vec::new() };
        let mut next = 0;
        while let Some(&child) = lineage.classes.get(next).filter(|_| next < MAX_ANCESTORS) {
            for parent in &child.item.parents {
                match self.resolve_type(child.file, parent) {
                    Ok(parent) if !lineage.classes.contains(&parent) => lineage.classes.push(parent),
                    Ok(_) => {}
                    Err(path) => lineage.libraries.push(path),
                }
            }
            next += 1;
        }
        self.lineages.insert(class, Box::new(lineage))
    }

    /// The methods of this name that the class itself declares.
    pub fn own_methods(&'p self, class: ClassRef<'p>, name: &str) -> Vec<FunctionRef<'p>> {
        let owner = class.item.name;
        let in_file =
            |file: &'p File<'p>| file.module().functions_of(owner, name).map(move |item| InFile { file, item });
        let mut methods: Vec<_> = in_file(class.file).collect();
        if methods.is_empty() && class.file.language.habits.has_structural_types {
            let key = (class, self.keep(name));
            methods.extend(self.scattered.get(&key).unwrap_or_else(|| {
                let siblings = self.layout.package(class.file.package).iter();
                let siblings = siblings.filter(|&&id| self.words.mentions(id, owner) && self.words.mentions(id, name));
                self.scattered.insert(key, siblings.flat_map(|&id| in_file(&self.files[id])).collect())
            }));
        }
        methods
    }

    /// The methods of this name in these classes, the nearest first.
    pub fn methods(&'p self, classes: &[ClassRef<'p>], name: &str) -> Vec<FunctionRef<'p>> {
        classes.iter().flat_map(|&class| self.own_methods(class, name)).collect()
    }

    /// The nearest field of this name, with the class that declares it.
    pub fn field(&'p self, class: ClassRef<'p>, name: &str) -> Option<(ClassRef<'p>, VariableRef<'p>)> {
        self.lineage(class).classes.iter().find_map(|&class| {
            let item = class.file.module().variables_of(class.item.name, name).next()?;
            Some((class, InFile { file: class.file, item }))
        })
    }

    /// The fields that the class itself declares, in order.
    pub fn own_fields(&self, class: ClassRef<'p>) -> impl Iterator<Item = VariableRef<'p>> + use<'p> {
        let fields = class.file.module().variables.iter().filter(move |field| field.owner == class.name);
        fields.map(move |item| InFile { file: class.file, item })
    }

    /// The classes that inherit from this one, at any distance. Tests' are left out.
    pub fn descendants(&'p self, class: ClassRef<'p>) -> &'p [ClassRef<'p>] {
        if let Some(known) = self.subtypes.get(&(class, "")) {
            return known;
        }
        let (mut found, mut next) = (vec![class], 0);
        while let Some(&parent) = found.get(next).filter(|_| found.len() < MAX_DESCENDANTS) {
            for file in self.akin(class.file, self.words.extending(parent.name)).filter(|file| !file.is_test) {
                for item in &file.module().classes {
                    let is_it =
                        |path: &&'p str| path.ends_with(parent.name) && self.resolve_type(file, path) == Ok(parent);
                    if item.parents.iter().any(is_it) && !found.contains(&InFile { file, item }) {
                        found.push(InFile { file, item });
                    }
                }
            }
            next += 1;
        }
        self.subtypes.insert((class, ""), found.split_off(1))
    }

    /// The classes whose method `name` may run when it is called on something that is declared as `class`.
    pub fn implementers(&'p self, class: ClassRef<'p>, name: &'p str) -> &'p [ClassRef<'p>] {
        if !class.file.language.habits.has_structural_types {
            return self.descendants(class);
        }
        if class.kind != ClassKind::Abstract {
            return &[];
        }
        if let Some(known) = self.subtypes.get(&(class, name)) {
            return known;
        }
        let (heading, wanted) = (format!(") {name}("), class.file.module().functions.iter());
        let wanted: Vec<_> = wanted.filter(|method| method.owner == class.name).map(|method| method.name).collect();
        let files = self.akin(class.file, self.words.mentioning(name));
        let methods = files.filter(|file| !file.is_test && file.text.contains(&heading)).flat_map(|file| {
            let methods = file.module().functions.iter().filter(|method| method.name == name && method.body.is_some());
            methods.filter_map(move |method| self.owner(file, method.owner))
        });
        let has_all = |other: &ClassRef<'p>| {
            let lineage = self.lineage(*other);
            !lineage.libraries.is_empty() || wanted.iter().all(|name| !self.methods(&lineage.classes, name).is_empty())
        };
        self.subtypes.insert((class, name), methods.filter(has_all).collect())
    }
}
