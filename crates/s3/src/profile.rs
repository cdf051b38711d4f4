//! One profile of the AWS CLI's files, `~/.aws/config` and `~/.aws/credentials`.

use std::collections::HashMap;

/// The settings of a profile. One that is nested, as under `s3 =`, goes by its own name.
#[derive(Default)]
pub struct Profile(HashMap<String, String>);

impl Profile {
    /// Takes in the section `[NAME]` or `[profile NAME]` of a file. It replaces the settings that were there.
    pub fn add(&mut self, text: &str, name: &str) {
        let mut is_inside = false;
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                is_inside = section.strip_prefix("profile ").unwrap_or(section).trim() == name;
            } else if let Some((setting, value)) = line.split_once('=').filter(|_| is_inside) {
                self.0.insert(setting.trim().to_lowercase(), value.trim().into());
            }
        }
    }

    /// The value of a setting, unless it is empty.
    pub fn get(&self, setting: &str) -> Option<String> {
        self.0.get(setting).filter(|value| !value.is_empty()).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_section_counts() {
        let mut profile = Profile::default();
        profile.add(
            "[default]\nregion=a\n[profile ops]\n# region = b\ns3 =\n  addressing_style = path\n[x]\nkey=1",
            "ops",
        );
        profile.add("[ops]\r\nSecret = a=b \r\n", "ops");
        let found = ["region", "addressing_style", "key", "secret"].map(|name| profile.get(name).unwrap_or_default());
        assert_eq!(found, ["", "path", "", "a=b"]);
    }
}
