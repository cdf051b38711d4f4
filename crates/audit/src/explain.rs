//! Everything about one key: whose it is, whether it may be deleted, and what is stored under it.

use keyward_core::{Key, name_text};
use keyward_names::{MASK, Masker};
use keyward_schema::{Form, Role, Scope, Standing, Verdict};
use serde::Serialize;

use crate::classify::{NameChecks, PolicyChecker};
use crate::report::CodeRead;
use crate::rules;

/// What `keyward explain` says of one key.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// The key's name, masked.
    pub key: String,
    /// How the schema regards the key.
    pub standing: Standing,
    /// The family that claims it.
    pub family: Option<String>,
    /// The pattern that it matches.
    pub pattern: Option<String>,
    /// Each parameter's name and value, masked.
    pub params: Vec<(String, String)>,
    /// The family's owner, if the schema names one.
    pub owner: Option<String>,
    /// What the family is for, in the schema's words.
    pub description: Option<String>,
    /// The family's role, such as `cache` or `lock`.
    pub role: Option<&'static str>,
    /// The types that the family allows. Empty if any will do.
    pub types: Vec<String>,
    /// The family's `ttl`, as in the schema.
    pub ttl_policy: Option<String>,
    /// The most that may be added to the TTL at random, in milliseconds.
    pub jitter_ms: u64,
    /// `None` if nobody has said.
    pub deletable: Option<bool>,
    /// Why it may be deleted or not.
    pub advice: String,
    /// Its Cluster slot.
    pub slot: u16,
    /// One for each database and source that has the key. `None` if no source was asked.
    pub stored: Option<Vec<Stored>>,
    /// The lines of the application that write such a key, as `path:line`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written_at: Vec<String>,
    /// Present if the application's code was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeRead>,
}

/// What one database holds under the explained name.
#[derive(Debug, Serialize)]
pub struct Stored {
    /// The number of the key's database.
    pub db: u32,
    /// What TYPE answers.
    #[serde(rename = "type")]
    pub value_type: String,
    /// What OBJECT ENCODING answers.
    pub encoding: Option<&'static str>,
    /// When it expires, in Unix milliseconds.
    pub expire_at_ms: Option<i64>,
    /// Its time left when it was seen, in milliseconds.
    pub time_left_ms: Option<i64>,
    /// The bytes of a string, or the elements of a collection.
    pub len: Option<u64>,
    /// Its memory in bytes.
    pub memory: Option<u64>,
    /// How long it has gone unused, if the server keeps idle times.
    pub idle_seconds: Option<u32>,
    /// Its LFU counter, if the server keeps one.
    pub frequency: Option<u8>,
    /// The names of the rules that it breaks.
    pub breaks: Vec<&'static str>,
}

/// `found` has each key of this name, with the time at which it was seen.
pub fn explain(scope: Scope<'_>, name: &[u8], found: Option<&[(Key<'_>, i64)]>, reveal: bool) -> Explanation {
    let schema = scope.schema;
    let verdict = match found {
        Some([(key, _), ..]) => scope.classifier().classify_typed(name, key.value_type.as_str()),
        _ => scope.classifier().classify(name),
    };
    let mut masker = Masker::new(schema, reveal);
    let mut checker = PolicyChecker::new(scope);
    let mut is_disowned = false;
    let stored = found.map(|found| {
        let stored = found.iter().map(|(key, now_ms)| {
            checker.set_now(*now_ms);
            let declared = checker.declared(key, verdict, NameChecks::ALL).map(|(_, faults)| faults);
            is_disowned |= declared.is_none();
            let broken = declared
                .unwrap_or_else(|| checker.undeclared(key, *now_ms, NameChecks::ALL))
                .rules
                .map(|rule| &rules::ALL[rule]);
            let is_on = |rule: &&rules::Rule| schema.rule_levels.get(rule.name) != Some(&keyward_core::Level::Off);
            // With no schema, it takes the whole family to tell whether a TTL is missing.
            let is_sure = |rule: &&rules::Rule| scope.is_declared || rule.name != rules::missing_ttl::RULE.name;
            Stored {
                db: key.db,
                value_type: key.value_type.to_string(),
                encoding: (key.encoding != keyward_core::Encoding::Unknown).then(|| key.encoding.as_str()),
                expire_at_ms: key.expire_at_ms,
                time_left_ms: key.expire_at_ms.map(|deadline| deadline.saturating_sub(*now_ms)),
                len: key.len,
                memory: key.memory,
                idle_seconds: key.idle_seconds,
                frequency: key.frequency,
                breaks: broken.filter(is_on).filter(is_sure).map(|rule| rule.name).collect(),
            }
        });
        stored.collect()
    });
    let mut explanation = Explanation {
        key: masker.show(name),
        standing: scope.undeclared_standing(),
        family: None,
        pattern: None,
        params: Vec::new(),
        owner: None,
        description: None,
        role: None,
        types: Vec::new(),
        ttl_policy: None,
        jitter_ms: 0,
        deletable: None,
        advice: if scope.is_declared { "no family claims it" } else { "there is no schema to say whose it is" }.into(),
        slot: keyward_core::slot(name),
        stored,
        written_at: Vec::new(),
        code: None,
    };
    let (route, start) = match verdict {
        Verdict::Claimed { route, prefix_len } if !is_disowned => {
            (&schema.routes[route as usize], usize::from(prefix_len))
        }
        Verdict::OtherEnv { env } => {
            let advice = format!("it has the prefix of env {}", schema.envs[usize::from(env)].name);
            return Explanation { standing: Standing::Foreign, advice, ..explanation };
        }
        _ => return explanation,
    };
    let (family, pattern) = (&schema.families[route.family], schema.pattern_of(route));
    let mut ranges = Vec::new();
    pattern.capture(&name[start..], &mut ranges);
    for (param, range) in pattern.params().zip(ranges) {
        let range = start + range.start..start + range.end;
        let is_hidden = (family.masks(param) && !reveal) || masker.hides(name, &range);
        explanation.params.push((param.name.clone(), if is_hidden { MASK.into() } else { name_text(&name[range]) }));
    }
    let (deletable, advice) = match (route.form, family.role) {
        (Form::Retired(_), _) => (Some(true), "its format is retired, and nothing should read it"),
        (_, Some(Role::Cache)) => (Some(true), "it is a cache, and will be filled again"),
        (Form::Was(_), _) => (Some(false), "it is the family's data under an old name; rename it"),
        (_, Some(Role::Counter)) => (None, "it is a counter, which would start again from zero"),
        (_, Some(Role::Lock)) => (Some(false), "it is a lock, and a second holder could get in"),
        (_, Some(Role::Queue)) => (Some(false), "it is a queue, and its work would be lost"),
        (_, Some(Role::Data)) => (Some(false), "it is data, which nothing would bring back"),
        (_, None) => (None, "its family has no role; ask the owner"),
    };
    Explanation {
        standing: Standing::of(route.form),
        family: Some(family.name.clone()),
        pattern: Some(pattern.to_string()),
        owner: family.owner.clone(),
        description: family.description.clone(),
        role: family.role.map(Role::name),
        types: family.types.clone(),
        ttl_policy: Some(family.ttl.to_string()),
        jitter_ms: family.jitter.as_millis() as u64,
        deletable,
        advice: advice.into(),
        ..explanation
    }
}
