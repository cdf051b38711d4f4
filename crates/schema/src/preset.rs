//! The keys of well-known libraries, as schema files built into the binary.

use std::sync::{Arc, OnceLock};

use crate::Kind;

/// In a preset's file, `<prefix>` stands for the prefix.
pub struct Preset {
    pub name: &'static str,
    source: &'static str,
    pub default_prefix: &'static str,
    /// What the library puts between a prefix and the rest of a name.
    pub joiner: &'static str,
    /// The library is taken to be there when every family of one of these sets has a key of the right type.
    /// A prefix other than the default is looked for with the first family of each set.
    pub signatures: &'static [&'static [&'static str]],
    /// More such sets, of names so plain that they count only under a prefix that ends with the default one.
    pub weak_signatures: &'static [&'static [&'static str]],
    /// Every signature has a name that holds one of these. Looking for them is far cheaper than loading the preset.
    pub telltales: &'static [&'static str],
    /// Its `[kinds]`, which take long to compile and don't depend on the options.
    pub(crate) kinds: OnceLock<Vec<Arc<Kind>>>,
    pub list: Option<ListOption>,
}

/// An option of `use` that adds values to one of the preset's kinds.
#[derive(Clone, Copy)]
pub struct ListOption {
    pub option: &'static str,
    pub kind: &'static str,
    pub defaults: &'static [&'static str],
    /// A family whose last parameter gives more values away.
    pub learned_from: &'static str,
}

pub static PRESETS: [Preset; 7] = [
    Preset {
        name: "bullmq",
        source: include_str!("../presets/bullmq.toml"),
        default_prefix: "bull",
        joiner: ":",
        signatures: &[&["stalled_check", "meta"], &["marker", "meta", "id"], &["events", "meta", "id"]],
        weak_signatures: &[],
        telltales: &[":stalled-check", ":marker", ":events"],
        kinds: OnceLock::new(),
        list: None,
    },
    Preset {
        name: "celery",
        source: include_str!("../presets/celery.toml"),
        default_prefix: "",
        joiner: "",
        signatures: &[&["result"], &["binding"], &["control_binding"], &["redbeat_schedule"]],
        weak_signatures: &[],
        telltales: &["celery-task-meta-", "_kombu.binding.", "redbeat::schedule"],
        kinds: OnceLock::new(),
        list: Some(ListOption { option: "queues", kind: "queue", defaults: &["celery"], learned_from: "binding" }),
    },
    Preset {
        name: "django",
        source: include_str!("../presets/django.toml"),
        default_prefix: "",
        joiner: "",
        signatures: &[&["session"], &["cached_session"], &["page"], &["page_headers"], &["fragment"]],
        weak_signatures: &[],
        telltales: &["django.contrib.sessions.", "views.decorators.cache.", "template.cache."],
        kinds: OnceLock::new(),
        list: None,
    },
    Preset {
        name: "express-session",
        source: include_str!("../presets/express-session.toml"),
        default_prefix: "sess:",
        joiner: "",
        signatures: &[],
        weak_signatures: &[&["session"]],
        telltales: &["sess:"],
        kinds: OnceLock::new(),
        list: None,
    },
    Preset {
        name: "redisson",
        source: include_str!("../presets/redisson.toml"),
        default_prefix: "",
        joiner: ":",
        signatures: &[
            &["entry_timeouts"],
            &["entry_idle_times"],
            &["eviction_latch"],
            &["delay_queue_timeouts"],
            &["fair_lock_queue"],
            &["unlock_latch"],
            &["time_series_timeouts"],
            &["tomcat_session"],
            &["map_options"],
            &["read_lock_timeout"],
            &["limiter_permits", "limiter_value"],
        ],
        weak_signatures: &[],
        telltales: &["redisson", ":rwlock_timeout:", "}:permits"],
        kinds: OnceLock::new(),
        list: None,
    },
    Preset {
        name: "sidekiq",
        source: include_str!("../presets/sidekiq.toml"),
        default_prefix: "",
        joiner: ":",
        signatures: &[
            &["daily_processed", "daily_failed", "queues"],
            &["processes", "process"],
            &["dead", "retry", "queues"],
        ],
        weak_signatures: &[],
        telltales: &["queues", "processes"],
        kinds: OnceLock::new(),
        list: None,
    },
    Preset {
        name: "spring-session",
        source: include_str!("../presets/spring-session.toml"),
        default_prefix: "spring:session",
        joiner: ":",
        signatures: &[
            &["principal_index"],
            &["expires", "expirations", "session"],
            &["sorted_expirations", "expires", "session"],
        ],
        weak_signatures: &[&["session"]],
        telltales: &["sessions:", "org.springframework."],
        kinds: OnceLock::new(),
        list: None,
    },
];

impl Preset {
    pub(crate) fn text(&self, prefix: &str) -> String {
        let prefix = prefix.strip_suffix(self.joiner).unwrap_or(prefix);
        let joiner = if prefix.is_empty() { "" } else { self.joiner };
        // As hex, any prefix is safe inside both a TOML string and a pattern.
        let hex: String = prefix.bytes().chain(joiner.bytes()).map(|byte| format!("{byte:02x}")).collect();
        self.source.replace("<prefix>", &format!("{{0x{hex}}}"))
    }
}
