//! Finds the letter case that a keyspace's names are written in.

use keyward_names::java;
use keyward_schema::{Case, Schema};

/// The style that most of the schema's own families follow. `keys` is the number of keys of each of its families.
pub fn house_style(schema: &Schema, keys: impl IntoIterator<Item = u64>) -> Case {
    let own = schema.families.iter().zip(keys).filter(|(family, _)| family.preset.is_none());
    let patterns: Vec<_> = own.map(|(family, keys)| (java::own_part(&family.pattern), keys)).collect();
    Case::prevailing(patterns.iter().map(|(pattern, keys)| (&**pattern, *keys)), schema.naming.separator)
}
