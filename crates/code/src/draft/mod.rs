//! Writes a schema from what an application's code does.

mod kinds;
mod naming;
mod owners;
mod policy;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use keyward_core::units;
use keyward_infer::house_style;
use keyward_infer::toml_text::{list, quoted};
use keyward_schema::{BuiltIn, Case, Classifier, Kind, Kinds, Pattern, Schema, Verdict, load_text};
use kinds::Seen;
use owners::Owners;

use crate::families::{Match, Matcher};
use crate::group::Group;
use crate::template::Template;
use crate::uses::Analysis;

/// How many of the places that write a family are named above it.
const MAX_PLACES: usize = 3;
/// How often the text is loaded to find the families that can't stand beside the others.
const MAX_ATTEMPTS: usize = 8;

/// The families of the keys that the code uses, on their way to becoming a schema.
pub struct Draft<'a> {
    analysis: &'a Analysis,
    separator: u8,
    is_addition: bool,
    families: Vec<Drafted<'a>>,
}

struct Drafted<'a> {
    name: String,
    pattern: Template,
    group: Group<'a>,
    owner: Option<String>,
    /// For each parameter.
    seen: Vec<Seen>,
    /// How many keys of each type the data has. `None` until data is read.
    keys: Option<BTreeMap<String, u64>>,
}

/// A draft as text, in the parts that must be merged with what is inferred from data.
#[derive(Default)]
struct Written {
    /// The lines of `[kinds]`.
    kinds: BTreeMap<String, String>,
    /// The letter case that most of the names follow.
    case: Case,
    families: String,
    /// Where in `families` each one stands.
    ranges: Vec<Range<usize>>,
}

impl<'a> Draft<'a> {
    /// The families of the code, less those that `declared` has.
    pub fn new(analysis: &'a Analysis, declared: Option<&Schema>) -> Self {
        let mut groups = Group::by_shape(&analysis.uses);
        if let Some(mut matcher) = declared.map(Matcher::new) {
            groups.retain(|group| matches!(matcher.find(group.pattern(), group.uses[0].prefix_length), Match::Unknown));
        }
        let taken = declared.iter().flat_map(|schema| &schema.families).map(|family| family.name.clone()).collect();
        let (names, patterns, mut owners) =
            (naming::family_names(&groups, taken), naming::patterns(&groups), Owners::default());
        let families = groups.into_iter().zip(names).zip(patterns).map(|((group, name), pattern)| {
            let owner = owners.of(&group.writers().next().unwrap_or(group.uses[0]).place.path);
            Drafted { name, seen: vec![Seen::default(); pattern.parameters.len()], pattern, group, owner, keys: None }
        });
        let separator = declared.map_or(b':', |schema| schema.naming.separator);
        Self { analysis, separator, is_addition: declared.is_some(), families: families.collect() }
    }

    /// Gives a function to call with the name and type of each key in the data, which narrows the kinds.
    pub fn observer(&mut self) -> impl FnMut(&[u8], &str) {
        // What the code says of kinds is left out here, so that the data can contradict it.
        let schema = load_text(Path::new(""), &self.assemble(&self.write_valid(false), ""), &[]).schema;
        let index_of: BTreeMap<_, _> =
            self.families.iter().enumerate().map(|(index, it)| (it.name.clone(), index)).collect();
        let indexes: Vec<_> = schema.routes.iter().map(|route| index_of[&schema.families[route.family].name]).collect();
        let (mut classifier, mut ranges) = (Classifier::new(&schema, None), Vec::new());
        self.families.iter_mut().for_each(|family| family.keys = Some(BTreeMap::new()));
        move |name, value_type| {
            let Verdict::Claimed { route, .. } = classifier.classify(name) else { return };
            let (family, pattern) =
                (&mut self.families[indexes[route as usize]], schema.pattern_of(&schema.routes[route as usize]));
            let keys = family.keys.get_or_insert_default();
            match keys.get_mut(value_type) {
                Some(count) => *count += 1,
                None => _ = keys.insert(value_type.into(), 1),
            }
            if pattern.capture(name, &mut ranges) {
                family
                    .seen
                    .iter_mut()
                    .zip(&ranges)
                    .for_each(|(seen, range)| seen.add(&name[range.clone()], &schema.kinds));
            }
        }
    }

    /// The schema. `from_data` is what was inferred for the keys that it leaves unknown, or empty.
    pub fn text(&self, from_data: &str) -> String {
        self.assemble(&self.write_valid(true), from_data)
    }

    fn assemble(&self, written: &Written, from_data: &str) -> String {
        let mut text = String::from(match self.is_addition {
            true => {
                "# What the schema lacks, read from the code by keyward. Edit it, and list this file under `include`.\n"
            }
            false => "# Read from the code by keyward. Check the roles and owners, and give a TTL to what lacks one.\n",
        });
        let unresolved = self.analysis.unresolved.iter().filter(|call| !call.is_test).count() as u64;
        if unresolved > 0 {
            _ = writeln!(
                text,
                "# The keys of {} could not be worked out. `keyward lint --unresolved` lists them.",
                units::counted(unresolved, "Redis call")
            );
        }
        // The inferred text has a first line of its own, then settings and kinds, and then families.
        let lines = from_data.split_inclusive('\n').filter(|line| !line.starts_with("# What the schema lacks"));
        let from_data = if from_data.is_empty() { "version = 1\n".into() } else { lines.collect::<String>() };
        let (settings, families) = from_data.split_at(from_data.find("\n\n# ").map_or(from_data.len(), |at| at + 1));
        text += settings;
        if !written.kinds.is_empty() && !settings.contains("\n[kinds]\n") {
            text += "\n[kinds]\n";
        }
        written.kinds.iter().for_each(|(name, regex)| _ = writeln!(text, "{name} = {{ regex = {} }}", quoted(regex)));
        if written.case != Case::default() && !self.is_addition {
            _ = writeln!(text, "\n[naming]\ncase = {}", quoted(written.case.name()));
        }
        text += &written.families;
        if !families.is_empty() {
            text += "\n# The families below are in the data, but no code here was seen to use them.\n";
        }
        text + families
    }

    /// The families, with those commented out that the schema's loader refuses.
    fn write_valid(&self, has_kinds: bool) -> Written {
        let mut refused = BTreeMap::new();
        for _ in 0..MAX_ATTEMPTS {
            let written = self.write(has_kinds, &refused);
            let text = self.assemble(&written, "");
            let (loaded, start) = (load_text(Path::new(""), &text, &[]), text.len() - written.families.len());
            let blamed = loaded.errors().filter_map(|error| {
                let offset = error.span.as_ref()?.range.start.checked_sub(start)?;
                Some((written.ranges.partition_point(|range| range.end <= offset), error.message.clone()))
            });
            let before = refused.len();
            refused.extend(blamed);
            if refused.len() == before {
                return Written { case: house_style(&loaded.schema, std::iter::repeat(1)), ..written };
            }
        }
        self.write(has_kinds, &refused)
    }

    fn write(&self, has_kinds: bool, refused: &BTreeMap<usize, String>) -> Written {
        let (mut written, mut kinds) = (Written::default(), Kinds::new(self.separator));
        for (index, family) in self.families.iter().enumerate() {
            let start = written.families.len();
            let pattern = family.unambiguous_pattern(has_kinds, &mut kinds, &mut written.kinds);
            let table = family.table(&pattern);
            written.families += &match refused.get(&index) {
                Some(cause) => format!("\n{}", commented(&format!("Left out, because {cause}.\n{table}"))),
                None => format!("\n{}{table}", commented(&family.remarks())),
            };
            written.ranges.push(start..written.families.len());
        }
        written
    }
}

impl Drafted<'_> {
    /// The pattern's text. Where a key could be split among its parameters in two ways, the earlier ones are narrowed.
    fn unambiguous_pattern(
        &self,
        has_kinds: bool,
        kinds: &mut Kinds,
        declared: &mut BTreeMap<String, String>,
    ) -> String {
        let (separator, parameters) = (char::from(kinds.separator()), &self.pattern.parameters);
        let loose = |index: usize| if parameters[index].is_wide { BuiltIn::Any } else { BuiltIn::Segment };
        let kind = |index: usize| if has_kinds { self.seen[index].kind(&parameters[index]) } else { loose(index) };
        let mut chosen: Vec<_> = (0..parameters.len()).map(|index| kind(index).name().to_owned()).collect();
        let text = |chosen: &[String]| {
            self.pattern.written(|index, it| {
                if chosen[index] == BuiltIn::Segment.name() {
                    it.name.clone()
                } else {
                    format!("{}:{}", it.name, chosen[index])
                }
            })
        };
        for (index, (after, _)) in self.pattern.parts().skip(1).enumerate().take(parameters.len().saturating_sub(1)) {
            if Pattern::parse(&text(&chosen), kinds).is_ok_and(|pattern| pattern.ambiguous_key().is_none()) {
                break;
            }
            chosen[index] = match after.chars().next().filter(|next| *next != separator && next.is_ascii()) {
                _ if ![BuiltIn::Any, BuiltIn::Segment, BuiltIn::Email, BuiltIn::Ip, BuiltIn::Uuid, BuiltIn::Date]
                    .contains(&kind(index)) =>
                {
                    continue;
                }
                None => BuiltIn::Segment.name().into(),
                Some(next) => {
                    let name = [('_', "underscore"), ('-', "dash"), ('.', "dot"), ('/', "slash")]
                        .iter()
                        .find(|it| it.0 == next);
                    let name = format!("up_to_{}", name.map_or(format!("{:x}", u32::from(next)), |it| it.1.into()));
                    let regex = format!("[^{}]+", regex::escape(&format!("{separator}{next}")));
                    Kind::regex(&name, &regex)
                        .into_iter()
                        .filter(|_| !declared.contains_key(&name))
                        .for_each(|kind| _ = kinds.add(kind));
                    declared.insert(name.clone(), regex);
                    name
                }
            };
        }
        text(&chosen)
    }

    /// Where the family is written, and what else its reader should know. Line numbers would change with every edit.
    fn remarks(&self) -> String {
        let is_written = self.group.writers().next().is_some();
        let mut paths: Vec<_> = self
            .group
            .uses
            .iter()
            .filter(|it| it.effect.may_create() || !is_written)
            .map(|it| &*it.place.path)
            .collect();
        paths.dedup();
        let more =
            if paths.len() > MAX_PLACES { format!(" and {} more", paths.len() - MAX_PLACES) } else { String::new() };
        paths.truncate(MAX_PLACES);
        let mut remarks = format!(
            "{} in {}{more}",
            if is_written { "Written" } else { "Never written here, but used" },
            paths.join(", ")
        );
        let keys =
            self.keys.as_ref().map(|keys| format!("{} in the data.", units::counted(keys.values().sum(), "key")));
        keys.into_iter().chain(policy::ttl(&self.group).2).for_each(|remark| _ = write!(remarks, "\n{remark}"));
        remarks
    }

    fn table(&self, pattern: &str) -> String {
        let name = if self.name.is_ascii() { self.name.clone() } else { quoted(&self.name) };
        let mut types = self.group.types();
        if types.is_empty() {
            types.extend(self.keys.iter().flatten().max_by_key(|(_, keys)| **keys).map(|(name, _)| &**name));
        }
        let (ttl, jitter, _) = policy::ttl(&self.group);
        let description = naming::constant(&self.group).and_then(|constant| constant.comment.as_deref());
        let fields = [
            ("pattern", Some(quoted(pattern))),
            (
                "type",
                if let [only] = types[..] { Some(quoted(only)) } else { (!types.is_empty()).then(|| list(&types)) },
            ),
            ("ttl", ttl.as_deref().map(quoted)),
            ("jitter", jitter.as_deref().map(quoted)),
            ("role", policy::role(&self.group).map(|role| quoted(role.name()))),
            ("owner", self.owner.as_deref().map(quoted)),
            ("description", description.map(quoted)),
        ];
        let lines = fields.into_iter().filter_map(|(field, value)| Some(format!("{field} = {}\n", value?)));
        format!("[keys.{name}]\n{}", lines.collect::<String>())
    }
}

/// The text as TOML comments, which can't hold control characters.
fn commented(text: &str) -> String {
    text.lines().map(|line| format!("# {}\n", line.replace(char::is_control, " "))).collect()
}
