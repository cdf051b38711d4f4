//! The keys of well-known libraries, as schema files built into the binary.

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

pub const PRESETS: [Preset; 0] = [];

impl Preset {
    pub(crate) fn text(&self, prefix: &str) -> String {
        let prefix = prefix.strip_suffix(self.joiner).unwrap_or(prefix);
        let joiner = if prefix.is_empty() { "" } else { self.joiner };
        // As hex, any prefix is safe inside both a TOML string and a pattern.
        let hex: String = prefix.bytes().chain(joiner.bytes()).map(|byte| format!("{byte:02x}")).collect();
        self.source.replace("<prefix>", &format!("{{0x{hex}}}"))
    }
}
