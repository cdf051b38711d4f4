//! Everything about one key: whose it is, whether it may be deleted, and what is stored under it.

use keyward_core::{Key, name_text};
use keyward_names::{MASK, Masker};
use keyward_schema::{Form, Role, Scope, Standing, Verdict};
use serde::Serialize;

use crate::classify::PolicyChecker;
use crate::rules;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub key: String,
    pub standing: Standing,
    pub family: Option<String>,
    pub pattern: Option<String>,
    pub params: Vec<(String, String)>,
    pub owner: Option<String>,
    pub description: Option<String>,
    pub role: Option<&'static str>,
    pub types: Vec<String>,
    pub ttl_policy: Option<String>,
    pub jitter_ms: u64,
    /// `None` if nobody has said.
    pub deletable: Option<bool>,
    /// Why it may be deleted or not.
    pub advice: String,
    pub slot: u16,
    /// One for each database and source that has the key. `None` if no source was asked.
    pub stored: Option<Vec<Stored>>,
}

#[derive(Debug, Serialize)]
pub struct Stored {
    pub db: u32,
    #[serde(rename = "type")]
    pub value_type: String,
    pub encoding: Option<&'static str>,
    pub expire_at_ms: Option<i64>,
    pub time_left_ms: Option<i64>,
    pub len: Option<u64>,
    pub memory: Option<u64>,
    pub idle_seconds: Option<u32>,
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
            let declared = checker.declared(key, verdict, true).map(|(_, faults)| faults);
            is_disowned |= declared.is_none();
            let broken =
                declared.unwrap_or_else(|| checker.undeclared(key, *now_ms, true)).rules.map(|rule| &rules::ALL[rule]);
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
