//! A cache family in the terms of Spring's `@Cacheable`, which makes a key from a cache's prefix and an expression.

use bstr::ByteSlice;
use foldhash::HashSet;
use keyward_schema::{BuiltIn, Family, Part, Pattern, PatternIndex, Role, Schema, TtlPolicy};
use serde::Serialize;

use super::syntax::{Parameter, Piece, Sort, join};

/// One cache.
#[derive(Serialize)]
pub(super) struct Cache {
    /// The value of `cacheNames`.
    name: String,
    /// What stands between the env's or client's prefix and the value of `key`.
    prefix: String,
    /// The value of `key`, in Spring's expression language.
    key: String,
    never_expires: bool,
}

/// The caches of one file.
pub(super) struct Caches<'s> {
    schema: &'s Schema,
    routes: PatternIndex<'s>,
    names: HashSet<String>,
}

impl<'s> Caches<'s> {
    /// No caches yet.
    pub fn new(schema: &'s Schema) -> Self {
        Self { schema, routes: schema.route_index(), names: HashSet::default() }
    }

    /// The cache of a family, or why it can't have one. `skip` is the length of the client's own prefix.
    pub fn add(&mut self, family: &Family, params: &[Parameter], skip: usize) -> Result<Cache, String> {
        let start = family.pattern.literal_prefix().to_str().unwrap_or_default();
        // Spring's own prefix is the cache's name and `::`.
        let end = start[skip..].find("::").map_or(start.len(), |at| skip + at + "::".len());
        let (prefix, rest) = (&start[skip..end], &start[end..]);
        if prefix.is_empty() {
            return Err("its keys have no fixed start".into());
        } else if let Some(other) = self.cleared_with(&start[..end]) {
            return Err(format!("clearing the cache would also delete keys of `{}`", other.name));
        }
        let mut name = prefix.trim_end_matches([':', self.schema.naming.separator.into()]).to_owned();
        // Spring looks up a TTL by the cache's name, so families that start alike need different ones.
        while name.is_empty() || !self.names.insert(name.clone()) {
            name += &format!("#{}", family.name);
        }
        let mut values = params.iter().enumerate().map(value);
        let mut pieces = vec![Piece::Text(rest)];
        pieces.extend(family.pattern.parts()[1..].iter().map(|part| match part {
            Part::Literal(bytes) => Piece::Text(bytes.to_str().unwrap_or_default()),
            Part::Param(_) => Piece::Code(values.next().unwrap_or_default()),
        }));
        let skipped = usize::from(rest.is_empty() && pieces.len() > 1);
        let key = join(&pieces[skipped..], |text| format!("'{}'", text.replace('\'', "''")), " + ");
        Ok(Cache { name, prefix: prefix.into(), key, never_expires: family.ttl == TtlPolicy::Never })
    }

    /// A family that is no cache and has keys with this start. `allEntries = true` deletes every such key.
    fn cleared_with(&self, start: &str) -> Option<&'s Family> {
        let cleared = Pattern::from_parts([Part::Literal(start.into()), self.schema.kinds.unnamed(BuiltIn::Any)]);
        // A pattern that starts with a parameter could match under any start, so it says nothing of this one.
        let routes =
            self.routes.overlapping(&cleared).filter(|&at| !self.routes.pattern(at).literal_prefix().is_empty());
        routes
            .map(|at| &self.schema.families[self.schema.routes[at].family])
            .find(|family| family.role != Some(Role::Cache))
    }
}

/// The method's argument at this place. By name, one that is called otherwise would be null, and all calls would share
/// a key. Spring would convert an enum by its constant's name, and a date by the locale.
fn value((place, Parameter { sort, is_dashed, .. }): (usize, &Parameter)) -> String {
    match sort {
        Sort::Int | Sort::Text => format!("#p{place}"),
        Sort::Date if !is_dashed => format!("#p{place}.toString().replace('-', '')"),
        Sort::Date | Sort::Enum => format!("#p{place}.toString()"),
    }
}
