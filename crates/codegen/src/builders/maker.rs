//! Makes the model of a file from a schema.

use bstr::ByteSlice;
use keyward_core::{Level, units};
use keyward_schema::{
    BuiltIn, DateSpelling, Family, Kind, OldName, Param, Part, Pattern, Schema, TtlPolicy, escape_glob,
};

use super::checks::{Check, Checks, date_spelling};
use super::methods::{self, Methods};
use super::model::{Builder, ClientPrefix, Condition, Env, Expiry, Key, Model, OldKey, RivalFunction, Routing};
use super::names::Scope;
use super::rivals::{self, Rivals, is_text};
use super::spring::Caches;
use super::syntax::{Parameter, Piece, Sort, Syntax};

/// The routing function, an empty line, and the statement that makes a script of it.
const ROUTE_SCRIPT: &str = include_str!("../../templates/route.lua");

/// What the user should be told about a file.
type Remarks = Vec<(Level, String)>;

/// The model of a file whose class has this name.
pub(super) fn model(
    schema: &Schema,
    syntax: &'static Syntax,
    class: &str,
    owner: Option<&str>,
    client_prefix: Option<&str>,
) -> Result<(Model, Remarks), String> {
    let mut globals = Scope::new(syntax.template_words().chain(syntax.keywords.split(' ')));
    globals.reserve(class);
    let mut maker = Maker {
        syntax,
        client_prefix,
        globals,
        blank_scope: Scope::new(syntax.reserved()),
        checks: Checks::new(syntax),
        caches: Caches::new(schema),
        rival_functions: Vec::new(),
        remarks: Vec::new(),
    };
    let env_patterns = rivals::env_patterns(schema);
    let (methods, mut class_scope) = methods::claim(schema, syntax, owner);
    let mut families = Vec::new();
    for ((family, methods), rivals) in schema.families.iter().zip(methods).zip(rivals::by_family(schema, &env_patterns))
    {
        match (methods, maker.obstacle(&family.pattern)) {
            _ if !methods::is_wanted(family, owner) => {}
            (Some(methods), None) => {
                families.push(maker.builder(family, methods::stem(family, owner), methods, &rivals))
            }
            (_, cause) => {
                maker.warn(format!("`{}` has no builder: its pattern {}", family.name, cause.unwrap_or_default()))
            }
        }
    }
    if let Some(prefix) = client_prefix.filter(|prefix| families.is_empty() && !prefix.is_empty()) {
        return Err(format!("no pattern starts with `{prefix}`; give the client's prefix without the env's"));
    }
    let env = |env: &keyward_schema::Env| Env {
        name: env.name.clone(),
        prefix: env.prefix.clone(),
        scan_prefix: escape_glob(env.prefix.as_bytes()).to_str_lossy().into(),
    };
    let mut method = |name| class_scope.claim_one(name, "of", syntax.cases.method);
    let client_prefix = client_prefix.map(|text| {
        let pieces = [Piece::Code(syntax.prefix_field.into()), Piece::Text(text)];
        let value = if text.is_empty() { syntax.prefix_field.into() } else { (syntax.concatenate)(&pieces) };
        ClientPrefix { method: method("client prefix"), value }
    });
    let model = Model {
        envs: schema.envs.iter().map(env).collect(),
        rival_functions: maker.rival_functions,
        enums: maker.checks.all.iter().filter(|check| check.type_name.is_some()).cloned().collect(),
        checks: maker.checks.all,
        has_enum_params: families.iter().flat_map(|family| &family.params).any(|param| param.sort == Sort::Enum),
        zones: families.iter().filter_map(|family| family.expiry.as_ref()?.zone.clone()).collect(),
        client_prefix,
        routing: families.iter().any(|family| !family.old_keys.is_empty()).then(routing),
        cache_methods: ["cache prefix", "cache ttl"].map(method),
        families,
    };
    Ok((model, maker.remarks))
}

/// Makes the builders of one file, and collects what they share.
struct Maker<'s> {
    syntax: &'static Syntax,
    client_prefix: Option<&'s str>,
    globals: Scope,
    /// Each builder's parameters are named in a copy of this.
    blank_scope: Scope,
    checks: Checks,
    caches: Caches<'s>,
    rival_functions: Vec<RivalFunction>,
    remarks: Remarks,
}

impl Maker<'_> {
    fn warn(&mut self, message: String) {
        self.remarks.push((Level::Warning, message));
    }

    /// Why no key of this pattern can be given to the client.
    fn obstacle(&self, pattern: &Pattern) -> Option<String> {
        let prefix = self.client_prefix.unwrap_or_default();
        if !is_text(pattern) {
            return Some("holds bytes that are not UTF-8 text".into());
        }
        let is_outside = !pattern.literal_prefix().starts_with(prefix.as_bytes());
        is_outside.then(|| format!("doesn't start with the client's prefix `{prefix}`"))
    }

    fn builder(&mut self, family: &Family, stem: &str, methods: Methods, rivals: &Rivals<'_>) -> Builder {
        let syntax = self.syntax;
        let parts = self.parts(&family.pattern, Checks::of);
        let rival_function = self.rival_function(stem, &rivals.current);
        let params_type =
            self.globals.claim(stem, "key", |name| [syntax.cases.type_name.apply(&format!("{name} params"))]);
        let mut scope = self.blank_scope.clone();
        rival_function.iter().for_each(|name| scope.reserve(name));
        for param in family.pattern.params() {
            scope.reserve(&self.checks.of(&param.kind, &mut self.globals).function);
        }
        let params: Vec<_> = family.pattern.params().map(|param| self.parameter(family, param, &mut scope)).collect();
        let glob = family.pattern.glob();
        let skip = self.client_prefix.unwrap_or_default().len();
        let cache = methods.spring_cache.as_ref().and_then(|_| {
            let note = |cause| (Level::Note, format!("`{}` has no constants for @Cacheable: {cause}", family.name));
            self.caches.add(family, &params, skip).map_err(|cause| self.remarks.push(note(cause))).ok()
        });
        Builder {
            name: family.name.clone(),
            methods,
            params_type: params_type.concat(),
            description: family.description.clone().unwrap_or_default(),
            facts: facts(family),
            signature: params.iter().map(syntax.declare).collect(),
            parsed: params.iter().enumerate().map(|(index, param)| (syntax.from_text)(param, index)).collect(),
            key: self.key(&family.pattern, &params, rival_function),
            glob: (syntax.concatenate)(&[
                Piece::Code(syntax.scan_prefix_field.into()),
                Piece::Text(&glob.to_str_lossy()),
            ]),
            parts,
            expiry: expiry(family),
            old_keys: self.old_keys(family, stem, &params, rivals),
            cache,
            params,
        }
    }

    fn parameter(&mut self, family: &Family, param: &Param, scope: &mut Scope) -> Parameter {
        let Syntax { cases, types, .. } = self.syntax;
        if param.kind.is(BuiltIn::Date) {
            let Param { name, .. } = param;
            self.warn(format!(
                "`{}` doesn't say how `{name}` is spelled, so its builder writes 20270102, never 2027-01-02; \
                 put `{{{name}:yyyymmdd}}` or `{{{name}:yyyy-mm-dd}}` in its pattern",
                family.name
            ));
        }
        let [name, field] =
            scope.claim(&param.name, "value", |name| [cases.param.apply(name), cases.field.apply(name)]);
        let (check, spelling) = (self.checks.of(&param.kind, &mut self.globals), date_spelling(&param.kind));
        let (sort, r#type) = match &check.type_name {
            Some(name) => (Sort::Enum, &**name),
            None if spelling.is_some() => (Sort::Date, types.date),
            None if param.kind.is(BuiltIn::Int) => (Sort::Int, types.int),
            None => (Sort::Text, types.text),
        };
        Parameter {
            label: param.name.clone(),
            name,
            field,
            kind: if sort == Sort::Date { BuiltIn::Date.name().into() } else { check.kind.clone() },
            sort,
            r#type: r#type.into(),
            check: check.function.clone(),
            check_index: check.index,
            is_dashed: spelling == Some(DateSpelling::Dashed),
        }
    }

    /// Every parameter of `pattern` is among `params`.
    fn key(&self, pattern: &Pattern, params: &[Parameter], rival_function: Option<String>) -> Key {
        let Syntax { concatenate, as_text, prefix_field, .. } = self.syntax;
        let mut pieces: Vec<_> = (pattern.parts().iter())
            .map(|part| match part {
                Part::Literal(bytes) => Piece::Text(bytes.to_str().unwrap_or_default()),
                Part::Param(param) => {
                    Piece::Code(params.iter().filter(|own| own.label == param.name).map(as_text).collect())
                }
            })
            .collect();
        let bare_key = concatenate(&pieces);
        match (self.client_prefix, &mut pieces[..]) {
            (None, _) => pieces.insert(0, Piece::Code((*prefix_field).into())),
            (Some(prefix), [Piece::Text(first), _, ..]) if *first == prefix => _ = pieces.remove(0),
            (Some(prefix), [Piece::Text(first), ..]) => *first = &first[prefix.len()..],
            (Some(_), []) => pieces.push(Piece::Text("")),
            (Some(_), [Piece::Code(_), ..]) => {}
        }
        Key { key: concatenate(&pieces), bare_key, rival_function }
    }

    /// All of a family's old keys, or none: routing that missed one would split the data.
    fn old_keys(&mut self, family: &Family, stem: &str, params: &[Parameter], rivals: &Rivals<'_>) -> Vec<OldKey> {
        for OldName { pattern, .. } in &family.was {
            let extra = pattern.params().find(|param| family.pattern.param(&param.name).is_none());
            let cause = extra.map(|param| format!("has `{}`, which the new name lacks", param.name));
            if let Some(cause) = cause.or_else(|| self.obstacle(pattern)) {
                self.warn(format!("`{}` has no method for its old names: `{pattern}` {cause}", family.name));
                return Vec::new();
            }
        }
        let old_key = |(index, old): (usize, &OldName)| {
            let rivals = rivals.was.get(&index).map_or(&[][..], Vec::as_slice);
            let rival_function = self.rival_function(&format!("{stem} was {}", index + 1), rivals);
            let conditions =
                family.pattern.params().zip(params).filter_map(|(param, own)| self.condition(old, param, own));
            OldKey { conditions: conditions.collect(), key: self.key(&old.pattern, params, rival_function) }
        };
        family.was.iter().enumerate().map(old_key).collect()
    }

    fn condition(&mut self, old: &OldName, param: &Param, own: &Parameter) -> Option<Condition> {
        let narrower = old.pattern.param(&param.name).filter(|old| !old.kind.contains(&param.kind));
        let check = narrower.map(|old| self.checks.of_whole(&old.kind, &mut self.globals).function.clone());
        let equals = old.fixed.get(&param.name).map(|value| (self.syntax.quote)(value));
        let text = (self.syntax.concatenate)(&[Piece::Code((self.syntax.as_text)(own))]);
        (check.is_some() || equals.is_some()).then_some(Condition { text, equals, check })
    }

    /// Adds the function that tells which of these rivals claims a key, and gives its name.
    fn rival_function(&mut self, stem: &str, rivals: &[rivals::Rival<'_>]) -> Option<String> {
        (!rivals.is_empty()).then(|| {
            let name = self.globals.claim_one(&format!("rival of {stem}"), "key", self.syntax.cases.helper);
            let rivals =
                rivals.iter().map(|&(name, pattern)| (name.into(), self.parts(pattern, Checks::of_whole))).collect();
            self.rival_functions.push(RivalFunction { name: name.clone(), rivals });
            name
        })
    }

    fn parts(
        &mut self,
        pattern: &Pattern,
        check: for<'c> fn(&'c mut Checks, &Kind, &mut Scope) -> &'c Check,
    ) -> Vec<String> {
        let Syntax { quote, literal_part, param_part, .. } = self.syntax;
        let part = |part: &Part| match part {
            Part::Literal(bytes) => literal_part(&quote(&bytes.to_str_lossy())),
            Part::Param(param) => param_part(&check(&mut self.checks, &param.kind, &mut self.globals).function),
        };
        pattern.parts().iter().map(part).collect()
    }
}

fn routing() -> Routing {
    let mut lines = ROUTE_SCRIPT.lines().filter(|line| !line.starts_with("--"));
    Routing { function: lines.by_ref().take_while(|line| !line.is_empty()).collect(), call: lines.collect() }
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
