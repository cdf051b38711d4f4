//! The output of `explain`.

use keyward_audit::rules::Rule;
use keyward_audit::{Explanation, Stored};
use keyward_core::units;
use keyward_schema::Standing;

use super::{BOLD, DIM, Page, safe, style_of, styled};

/// A rule's name, level and help. `width` is the terminal's, in columns.
pub fn rule(rule: &Rule, width: Option<usize>) -> String {
    let mut page = Page::new(Some(width.unwrap_or(usize::MAX).min(100)));
    let on_cluster = if rule.warns_on_cluster { "; a warning on a Cluster" } else { "" };
    page.line(
        0,
        &format!("{} ({}{on_cluster})", styled(BOLD, rule.name), styled(style_of(rule.level), rule.level.name())),
    );
    page.paragraph(&format!("{}.", rule.summary));
    page.blank();
    page.paragraph(rule.help);
    page.finish()
}

/// What is known of one key. `width` is the terminal's, in columns.
pub fn explanation(key: &Explanation, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    page.line(0, &styled(BOLD, &key.key));
    let standing = match key.standing {
        Standing::Legacy => ", under an old name",
        Standing::Retired => ", in a retired format",
        _ => "",
    };
    let params: Vec<_> = key.params.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let answer = key.deletable.map_or("unknown", |deletable| if deletable { "yes" } else { "no" });
    facts(
        &mut page,
        [
            ("family", Some(key.family.as_ref().map_or("none".into(), |family| format!("{family}{standing}")))),
            ("pattern", key.pattern.clone()),
            ("parameters", Some(params.join(", "))),
            ("owner", key.owner.clone()),
            ("about", key.description.clone()),
            ("role", key.role.map(str::to_owned)),
            ("should be", Some(key.types.join(" or "))),
            (
                "TTL policy",
                key.ttl_policy.as_ref().map(|policy| keyward_core::units::ttl_policy(policy, key.jitter_ms)),
            ),
            ("code", key.code.map(|code| crate::phrases::writers(&key.written_at, code, usize::MAX))),
            ("slot", Some(key.slot.to_string())),
            ("deletable", Some(format!("{answer}: {}", key.advice))),
        ],
    );
    if key.stored.as_ref().is_some_and(Vec::is_empty) {
        page.blank();
        page.line(0, &styled(BOLD, "There is no such key in the source."));
    }
    key.stored.iter().flatten().for_each(|found| stored(&mut page, found));
    page.finish()
}

fn stored(page: &mut Page, key: &Stored) {
    page.blank();
    page.line(0, &styled(BOLD, &format!("In db {}", key.db)));
    let ttl = key.expire_at_ms.zip(key.time_left_ms).map_or("none".into(), |(deadline, left)| {
        format!("{}, until {}", units::rough_duration(left.max(0) as u64), units::moment(deadline))
    });
    let unit = if key.value_type == "string" { "byte" } else { "element" };
    let unknown = || "unknown".to_owned();
    facts(
        page,
        [
            ("type", Some(key.value_type.clone())),
            ("encoding", Some(key.encoding.map_or_else(unknown, str::to_owned))),
            ("TTL", Some(ttl)),
            ("length", Some(key.len.map_or_else(unknown, |len| units::counted(len, unit)))),
            ("memory", Some(key.memory.map_or_else(unknown, units::size))),
            (
                "idle",
                Some(key.idle_seconds.map_or_else(unknown, |seconds| units::rough_duration(u64::from(seconds) * 1000))),
            ),
            ("frequency", key.frequency.map(|counter| format!("{counter} of 255"))),
            ("breaks", Some(key.breaks.join(", "))),
        ],
    );
}

fn facts<'l>(page: &mut Page, facts: impl IntoIterator<Item = (&'l str, Option<String>)>) {
    for (label, value) in facts {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            page.line(2, &format!("{}{}", styled(DIM, &format!("{label:12}")), safe(&value)));
        }
    }
}
