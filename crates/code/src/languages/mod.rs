//! The languages that are read. Each is one file here, and one entry of [`ALL`].

mod go;
mod java;
mod language;
mod lower;
mod lua;
mod python;
mod rust;
mod tree;
mod typescript;

pub use language::Language;
pub use lua::LUA;

/// Every language.
pub static ALL: &[&Language] =
    &[&java::JAVA, &python::PYTHON, &typescript::TYPESCRIPT, &typescript::WITH_MARKUP, &go::GO, &rust::RUST, &lua::LUA];

/// The language of files with this extension.
pub fn of_extension(extension: &str) -> Option<&'static Language> {
    ALL.iter().copied().find(|language| language.extensions.contains(&extension))
}
