//! A key as the code builds it: fixed text and parameters.

use std::fmt;

use keyward_schema::{BuiltIn, Kinds, Part, Pattern};

pub use crate::eval::text::Kind;

/// Stands for a parameter in a [`Template::shape`].
pub const HOLE: char = '\u{fffc}';

/// The name of a key, with a parameter for each part that is only known at run time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template {
    /// The name with [`HOLE`] for each parameter. Two uses are of one family if their shapes are equal.
    pub shape: String,
    /// One for each hole.
    pub parameters: Vec<Parameter>,
}

/// A run-time part of a key.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// After the variable that holds it, in snake case.
    pub name: String,
    /// What the code shows about its values.
    pub kind: Option<Kind>,
    /// Whether it holds another key or an unknown prefix, and so may have separators in it.
    pub is_wide: bool,
}

impl Template {
    /// The pattern of a family of the schema.
    pub(crate) fn of_pattern(pattern: &Pattern) -> Self {
        let mut template = Self::default();
        for part in pattern.parts() {
            match part {
                Part::Literal(bytes) => template.shape += &String::from_utf8_lossy(bytes),
                Part::Param(param) => {
                    template.push(Parameter { name: param.name.to_string(), kind: None, is_wide: false })
                }
            }
        }
        template
    }

    /// Adds a parameter under a name that no other has. Two that stand side by side are one.
    pub(crate) fn push(&mut self, mut parameter: Parameter) {
        if let Some(last) = self.parameters.last_mut().filter(|_| self.shape.ends_with(HOLE)) {
            let is_time = |kind| matches!(kind, Some(Kind::Date | Kind::Time));
            last.kind = (is_time(last.kind) || is_time(parameter.kind)).then_some(Kind::Time);
            last.is_wide |= parameter.is_wide;
            return;
        }
        let mut names = (1..).map(|n| if n == 1 { parameter.name.clone() } else { format!("{}{n}", parameter.name) });
        parameter.name = names.find(|name| self.parameters.iter().all(|other| other.name != *name)).unwrap_or_default();
        self.shape.push(HOLE);
        self.parameters.push(parameter);
    }

    /// Whether some word of it is known.
    pub fn has_fixed_text(&self) -> bool {
        // One letter with nothing to set it off is more likely the first digit of a hash.
        self.shape.contains(char::is_alphabetic)
            && (self.parameters.is_empty() || self.shape.chars().filter(|&c| c != HOLE).count() > 1)
    }

    /// The fixed text before each parameter, with that parameter, and then the text at the end.
    pub fn parts(&self) -> impl Iterator<Item = (&str, Option<&Parameter>)> {
        self.shape.split(HOLE).zip(self.parameters.iter().map(Some).chain([None]))
    }

    /// A pattern that matches its keys, whatever the kinds of its parameters.
    pub fn loose_pattern(&self, kinds: &Kinds) -> Pattern {
        Pattern::from_parts(self.parts().flat_map(|(text, parameter)| {
            let parameter = parameter.map(|it| kinds.unnamed(if it.is_wide { BuiltIn::Any } else { BuiltIn::Segment }));
            [Part::Literal(text.into())].into_iter().chain(parameter)
        }))
    }

    /// The text of a schema's pattern, with what `inside` gives between the braces of each parameter.
    pub fn written(&self, mut inside: impl FnMut(usize, &Parameter) -> String) -> String {
        let mut written = String::new();
        for (index, (text, parameter)) in self.parts().enumerate() {
            for character in text.chars() {
                match character {
                    '{' | '}' => written.extend([character; 2]),
                    _ if character.is_ascii_control() => written += &format!("{{0x{:02x}}}", u32::from(character)),
                    _ => written.push(character),
                }
            }
            written.extend(parameter.map(|parameter| format!("{{{}}}", inside(index, parameter))));
        }
        written
    }
}

/// In the syntax of a schema's pattern, as in `login:code:{phone}`.
impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written(|_, parameter| parameter.name.clone()))
    }
}

impl serde::Serialize for Template {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
