//! Everything that the five builders must agree on, ready for a template.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use keyward_schema::{BuiltIn, Family, Kind, Level, Param, Part, Pattern, Schema, TtlPolicy, escape_glob, units};
use serde::Serialize;

use super::checks::{Check, Checks};
use super::expressions::{Parameter, Piece, Sort};
use super::names::Scope;
use super::{Language, rivals};

#[derive(Serialize)]
pub struct Model {
    envs: Vec<Env>,
    families: Vec<Builder>,
    checks: Vec<Check>,
    /// The checks that come with a type.
    enums: Vec<Check>,
    has_enum_params: bool,
    zones: BTreeSet<String>,
}

#[derive(Serialize)]
struct Env {
    name: String,
    prefix: String,
    scan_prefix: String,
}

#[derive(Serialize)]
struct Builder {
    name: String,
    #[serde(flatten)]
    methods: Methods,
    params_type: String,
    description: String,
    facts: String,
    params: Vec<Parameter>,
    /// For each parameter: its declaration, and the expression that reads it from the parser's `values`.
    signature: Vec<String>,
    parsed: Vec<String>,
    /// The expressions for the key with the env's prefix and without it, and for the SCAN pattern.
    key: String,
    bare_key: String,
    glob: String,
    /// Arguments for the template's `split`: literals, and a check for each parameter.
    parts: Vec<String>,
    /// What would claim some of this family's keys, and the function that says which does.
    rivals: Vec<Rival>,
    rival_function: String,
    expiry: Option<Expiry>,
}

/// The names of a family's methods in one language.
#[derive(Serialize)]
pub struct Methods {
    pub build: String,
    pub parse: String,
    pub ttl: String,
    pub scan: String,
}

#[derive(Serialize)]
struct Rival {
    name: String,
    parts: Vec<String>,
}

#[derive(Serialize)]
struct Expiry {
    doc: String,
    /// Either this or `zone` is set.
    ms: Option<u64>,
    zone: Option<String>,
    jitter_ms: u64,
}

pub fn is_text(pattern: &Pattern) -> bool {
    pattern.literals().all(|literal| literal.is_utf8())
}

/// For each family of the schema, its methods. A preset's keys are built by its library, and a name that is not
/// UTF-8 fits in no string of Rust, Java, Python or JavaScript: those have none.
pub fn method_names(schema: &Schema, language: Language) -> Vec<Option<Methods>> {
    let mut scope = Scope::new(language.reserved());
    let case = language.cases().method;
    let ttl = if language == Language::TypeScript { "ttl ms" } else { "ttl" };
    let methods = |family: &Family| {
        (family.preset.is_none() && is_text(&family.pattern)).then(|| {
            let [build, parse, ttl, scan] = scope.claim(&family.name, "key", |name| {
                [name.into(), format!("parse {name}"), format!("{name} {ttl}"), format!("{name} scan pattern")]
                    .map(|name| case.apply(&name))
            });
            Methods { build, parse, ttl, scan }
        })
    };
    schema.families.iter().map(methods).collect()
}

pub fn build(schema: &Schema, language: Language, class: &str) -> (Model, Vec<(Level, String)>) {
    let mut globals = Scope::new(language.template_words().chain(language.keywords()));
    globals.reserve(class);
    let blank_scope = Scope::new(language.reserved());
    let mut maker = Maker { language, globals, blank_scope, checks: Checks::new(language) };
    let env_patterns = rivals::env_patterns(schema);
    let rivals = rivals::by_family(schema, &env_patterns);
    let (mut families, mut remarks) = (Vec::new(), Vec::new());
    for ((family, methods), rivals) in schema.families.iter().zip(method_names(schema, language)).zip(&rivals) {
        match methods {
            Some(methods) => families.push(maker.builder(family, methods, rivals)),
            None if family.preset.is_some() => {}
            None => remarks.push((
                Level::Warning,
                format!("`{}` has no builder: its pattern holds bytes that are not UTF-8 text", family.name),
            )),
        }
    }
    let env = |env: &keyward_schema::Env| Env {
        name: env.name.clone(),
        prefix: env.prefix.clone(),
        scan_prefix: escape_glob(env.prefix.as_bytes()).to_str_lossy().into(),
    };
    let checks = maker.checks.all;
    let enums = checks.iter().filter(|check| check.type_name.is_some()).cloned().collect();
    let has_enum_params = families.iter().flat_map(|family| &family.params).any(|param| param.sort == Sort::Enum);
    let zones = families.iter().filter_map(|family| family.expiry.as_ref()?.zone.clone()).collect();
    (Model { zones, envs: schema.envs.iter().map(env).collect(), families, checks, enums, has_enum_params }, remarks)
}

struct Maker {
    language: Language,
    globals: Scope,
    /// Each builder's parameters are named in a copy of this.
    blank_scope: Scope,
    checks: Checks,
}

impl Maker {
    fn builder(&mut self, family: &Family, methods: Methods, rivals: &[(&str, &Pattern)]) -> Builder {
        let language = self.language;
        let cases = language.cases();
        let parts = self.parts(&family.pattern, Checks::of);
        let rival =
            |&(name, pattern): &(&str, _)| Rival { name: name.into(), parts: self.parts(pattern, Checks::of_whole) };
        let rivals = rivals.iter().map(rival).collect();
        let [params_type, rival_function] = self.globals.claim(&family.name, "key", |name| {
            [cases.type_name.apply(&format!("{name} params")), cases.helper.apply(&format!("rival of {name}"))]
        });
        let mut scope = self.blank_scope.clone();
        scope.reserve(&rival_function);
        for param in family.pattern.params() {
            scope.reserve(&self.checks.of(&param.kind, &mut self.globals).function);
        }
        let params: Vec<_> = family.pattern.params().map(|param| self.parameter(param, &mut scope)).collect();

        let (prefix, scan_prefix) = language.prefix_fields();
        let mut values = params.iter().map(|param| language.as_text(param));
        let mut pieces = vec![Piece::Code(prefix.into())];
        pieces.extend(family.pattern.parts().iter().map(|part| match part {
            Part::Literal(bytes) => Piece::Text(bytes.to_str().unwrap_or_default()),
            Part::Param(_) => Piece::Code(values.next().unwrap_or_default()),
        }));
        let glob = family.pattern.glob();
        Builder {
            name: family.name.clone(),
            methods,
            params_type,
            description: family.description.clone().unwrap_or_default(),
            facts: facts(family),
            key: language.concatenation(&pieces),
            bare_key: language.concatenation(&pieces[1..]),
            glob: language.concatenation(&[Piece::Code(scan_prefix.into()), Piece::Text(&glob.to_str_lossy())]),
            signature: params.iter().map(|param| language.declaration(param)).collect(),
            parsed: params.iter().enumerate().map(|(index, param)| language.parsed(param, index)).collect(),
            params,
            parts,
            rivals,
            rival_function,
            expiry: expiry(family),
        }
    }

    fn parameter(&mut self, param: &Param, scope: &mut Scope) -> Parameter {
        let cases = self.language.cases();
        let [name, field] =
            scope.claim(&param.name, "value", |name| [cases.param.apply(name), cases.field.apply(name)]);
        let check = self.checks.of(&param.kind, &mut self.globals);
        let sort = match check.type_name {
            Some(_) => Sort::Enum,
            None if param.kind.is(BuiltIn::Int) => Sort::Int,
            None => Sort::Text,
        };
        let r#type = check.type_name.clone().unwrap_or_else(|| self.language.plain_type(sort).into());
        let conditions = check.python_conditions(&name);
        let (kind, check) = (check.kind.clone(), check.function.clone());
        Parameter { label: param.name.clone(), name, field, kind, sort, r#type, check, conditions }
    }

    fn parts(
        &mut self,
        pattern: &Pattern,
        check: for<'c> fn(&'c mut Checks, &Kind, &mut Scope) -> &'c Check,
    ) -> Vec<String> {
        let part = |part: &Part| match part {
            Part::Literal(bytes) => self.language.literal_part(&bytes.to_str_lossy()),
            Part::Param(param) => {
                self.language.param_part(&check(&mut self.checks, &param.kind, &mut self.globals).function)
            }
        };
        pattern.parts().iter().map(part).collect()
    }
}

fn facts(family: &Family) -> String {
    let mut facts = format!("`{}`", family.pattern);
    if !family.types.is_empty() {
        facts += &format!(", of type {}", family.types.join(" or "));
    }
    if let Some(owner) = &family.owner {
        facts += &format!(", owned by {owner}");
    }
    facts
        + match family.ttl {
            TtlPolicy::Any => ".",
            TtlPolicy::Never => ". It must not expire.",
            _ => ". It must be given a TTL.",
        }
}

fn expiry(family: &Family) -> Option<Expiry> {
    let (ms, zone, mut doc) = match &family.ttl {
        TtlPolicy::Fixed(ttl) => (Some(ttl.as_millis() as u64), None, units::exact_duration(*ttl)),
        TtlPolicy::Midnight(zone) => {
            let zone = zone.iana_name().unwrap_or("UTC");
            (None, Some(zone.into()), format!("the time until midnight in {zone}"))
        }
        _ => return None,
    };
    if !family.jitter.is_zero() {
        doc += &format!(", plus up to {} drawn anew on each call", units::exact_duration(family.jitter));
    }
    Some(Expiry { doc, ms, zone, jitter_ms: family.jitter.as_millis() as u64 })
}
