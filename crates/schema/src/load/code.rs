//! `[code]`.

use std::time::Duration;

use keyward_core::units;

use super::node::Field;
use super::{Loader, Node};
use crate::{Access, CodeSettings, DescribedCall};

fn parse_position(text: &str) -> Result<usize, String> {
    let position = text.parse().ok().filter(|position| (1..=100).contains(position));
    position.ok_or(format!("`{text}` is not the position of an argument; the first is 1"))
}

impl Loader {
    pub(super) fn read_code(&mut self, node: &Node, rule_names: &[&str]) {
        let fields = self.fields(node, "[code]", &["prefix", "exclude", "settings", "calls", "rules"]);
        let mut code = CodeSettings {
            prefix: fields.get("prefix").and_then(|node| self.exact_text(node)).map(String::from),
            exclude: self.strings(fields.get("exclude")),
            rule_levels: fields.get("rules").map(|node| self.read_rules(node, rule_names)).unwrap_or_default(),
            ..CodeSettings::default()
        };
        for entry in fields.get("settings").map_or(&[][..], |node| self.entries(node, "[code.settings]")) {
            code.settings.extend(self.exact_text(&entry.node).map(|value| (entry.name.clone(), value.into())));
        }
        for entry in fields.get("calls").map_or(&[][..], |node| self.entries(node, "[code.calls]")) {
            code.calls.push(self.read_call(entry));
        }
        self.schema.code = code;
    }

    fn read_call(&mut self, entry: &Field) -> DescribedCall {
        let fields = self.fields(&entry.node, "a call", &["access", "key", "type", "ttl", "unit"]);
        let (owner, method) = entry.name.trim().rsplit_once('.').unwrap_or(("", entry.name.trim()));
        let accesses = Access::ALL.map(|access| (access.name(), access));
        if fields.get("access").is_none() {
            self.error(&entry.span, format!("call `{}` has no `access`", entry.name))
                .help(r#"write, for example, "Cache.put" = { access = "write", key = 1 }, with the name in quotes"#);
        }
        let unit =
            fields.get("unit").and_then(|node| self.parsed(node, |unit| units::parse_duration(&format!("1{unit}"))));
        DescribedCall {
            owner: owner.rsplit('.').next().unwrap_or_default().into(),
            method: method.into(),
            key: fields.get("key").and_then(|node| self.parsed(node, parse_position)).unwrap_or(1),
            access: fields
                .get("access")
                .and_then(|node| self.choice(node, "access", &accesses))
                .unwrap_or(Access::Read),
            value_type: fields.get("type").and_then(|node| self.text(node)).unwrap_or_default().to_lowercase(),
            ttl: fields.get("ttl").and_then(|node| self.parsed(node, parse_position)),
            unit: unit.unwrap_or(Duration::from_secs(1)),
        }
    }
}
