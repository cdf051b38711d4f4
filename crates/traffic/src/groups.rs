//! What traffic is counted under: the schema's groups, and then one for everything that the schema lacks.

use keyward_schema::{Family, Schema, Scope, Standing, Verdict};

/// What the counting of commands needs to know of a group, worked out once.
pub struct Group<'s> {
    /// The family that it is, or is an old name of.
    pub family: Option<&'s Family>,
    pub name: String,
    pub pattern: String,
    pub owner: Option<String>,
    pub standing: Standing,
    pub wants_ttl: bool,
}

pub struct Groups<'s> {
    pub all: Vec<Group<'s>>,
    schema: &'s Schema,
}

impl<'s> Groups<'s> {
    pub fn new(scope: Scope<'s>) -> Self {
        let declared = scope.schema.groups().map(|group| Group {
            family: group.family(),
            name: group.name(),
            pattern: group.pattern().to_string(),
            owner: group.family().and_then(|family| family.owner.clone()),
            standing: group.standing(),
            wants_ttl: group.standing() == Standing::Declared
                && group.family().is_some_and(|family| family.ttl.wants_ttl()),
        });
        let undeclared = Group {
            family: None,
            name: String::new(),
            pattern: String::new(),
            owner: None,
            standing: scope.undeclared_standing(),
            wants_ttl: false,
        };
        Self { all: declared.chain([undeclared]).collect(), schema: scope.schema }
    }

    /// The number of the group for keys that the schema lacks.
    pub fn undeclared(&self) -> u32 {
        self.schema.group_count() as u32
    }

    #[inline]
    pub fn of(&self, verdict: Verdict) -> u32 {
        self.schema.group_of(verdict).map_or(self.undeclared(), |number| number as u32)
    }
}
