//! One seeded set of cases for all languages, with the answers that keyward's own matcher gives.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use keyward_schema::{BuiltIn, Classifier, Env, Family, Form, Kind, OldName, Route, Schema, Verdict, escape_glob};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Build,
    Names,
    Parse,
    Scan,
    Ttl,
}

#[derive(Debug)]
pub struct Case {
    pub action: Action,
    pub family: usize,
    /// The env and then the arguments: text as its code points with commas between them, an int as `#42`, and a
    /// date as `@2027-01-02`.
    pub words: Vec<String>,
    /// Keys and values in hex, or `refused`. Empty for a TTL.
    pub answer: String,
}

pub const REFUSED: &str = "refused";
/// Stands for a lone surrogate, which no `String` can hold.
const SURROGATE: char = '\u{e000}';

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", "1", "007", "featured", "staging", "meta", "wait", "a:b", "{x}", "a}", "{", "a b", "a\n", "1\n", "12345678901\n", "\0", "\r",
    "١٢٣", "１２３", "²", "é", "éé", "中", "😀", "😀😀😀", "\u{e000}", "a\u{e000}b", "\u{fffd}", "\u{2028}", "K", "ſ", "cn\n",
    "9223372036854775807", "9223372036854775808", "::", "::1", "1::", ":::", "1::2::3", "::ffff:1.2.3.4", "::FFFF:1.2.3.4",
    "1::1.2.3.4", "1.2.3.04", "1.2.3.256", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "1::3:4:5:6:7:8:9", "fe80::1%1", "00001::",
    "a@b.c", "a@b", "a@.b.c", "a@b..c", "a..b@c.d", "a@b.c.", "@b.c", "a@b@c.d", "é@中.😀", "\u{e000}@b.c", "a@b_c.d",
    "20241301", "20240132", "20240100", "2024-1103", "2024-11-03", "+1234567", "++1234567", "1234567890123456",
    "123456", "+123456", "+123456789012345", "123+4567", "123456a",
];
#[rustfmt::skip]
const INTS: [i128; 10] = [0, 1, 42, -1, (1 << 53) - 1, (1 << 53) + 1, (1 << 63) - 1, 1 << 63, 1 << 64, -(1 << 63)];

#[rustfmt::skip]
const DATES: [&str; 12] = [
    "2027-01-02", "2024-02-29", "2000-02-29", "1000-01-01", "9999-12-31", "2027-12-31",
    "2023-02-29", "1900-02-29", "2027-04-31", "2027-13-01", "0999-01-01", "10000-01-01",
];

/// What stands between the parts of a date in a builder's keys. `None` for other kinds.
fn dash_of(kind: &Kind) -> Option<&'static str> {
    match kind.name() {
        "date" | "yyyymmdd" => Some(""),
        "yyyy-mm-dd" => Some("-"),
        _ => None,
    }
}

/// The day that a builder writes this way, as `2027-01-02`.
fn day_of(text: &[u8], dash: &str) -> Option<String> {
    let digits: i32 = String::from_utf8_lossy(text).replace('-', "").parse().ok()?;
    let day =
        jiff::civil::Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8).ok()?;
    Some(day.to_string()).filter(|_| day.year() >= 1000 && day.to_string().replace('-', dash).as_bytes() == text)
}

struct Random(fastrand::Rng);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0.usize(..limit)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        *self.0.choice(items).unwrap()
    }

    /// A walk through the kind's automaton.
    fn value_of(&mut self, kind: &Kind) -> String {
        let alphabet: Vec<char> = (' '..='~').chain("é中甲乙一龥😀\n".chars()).collect();
        let step = |state, character: char| {
            character.to_string().bytes().try_fold(state, |state, byte| kind.automaton().step(state, byte))
        };
        let (mut value, mut state) = (String::new(), 0);
        while !(kind.automaton().is_accepting(state) && self.below(4) == 0) {
            let options: Vec<_> =
                alphabet.iter().filter_map(|&character| Some((character, step(state, character)?))).collect();
            if options.is_empty() {
                break;
            }
            let character;
            (character, state) = self.pick(&options);
            value.push(character);
        }
        value
    }

    fn spoiled(&mut self, text: &str) -> String {
        let mut characters: Vec<char> = text.chars().collect();
        let at = self.below(characters.len() + 1);
        let end = (at + self.below(2)).min(characters.len());
        let stray = self.pick(&['0', '9', 'g', 'F', ':', '-', '.', '@', '\n', '٣', 'é', SURROGATE]);
        characters.splice(at..end, (self.below(4) > 0).then_some(stray));
        characters.into_iter().collect()
    }
}

fn encoded(text: &str) -> String {
    let code = |character| if character == SURROGATE { 0xd83d } else { u32::from(character) }.to_string();
    text.chars().map(code).collect::<Vec<_>>().join(",")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The values in `key`, if the matcher gives it to this family and a builder could have made it.
fn values_in<'k>(
    schema: &Schema,
    classifier: &mut Classifier,
    family: usize,
    prefix: &str,
    key: &'k str,
) -> Option<Vec<&'k [u8]>> {
    let Verdict::Claimed { route, prefix_len } = classifier.classify(key.as_bytes()) else { return None };
    let (route, pattern) = (schema.routes[route as usize], &schema.families[family].pattern);
    let bare = key.strip_prefix(prefix)?;
    // What would be another env's key in one env is refused in all.
    let is_prefixed = schema.envs.iter().any(|env| !env.prefix.is_empty() && bare.starts_with(&env.prefix));
    let is_own = (route.family, route.form, usize::from(prefix_len)) == (family, Form::Current, prefix.len());
    let values = pattern.values(bare.as_bytes()).filter(|_| is_own && !is_prefixed && !key.contains(SURROGATE))?;
    let is_canonical = |digits: &str| digits.parse::<i64>().is_ok_and(|number| number.to_string() == digits);
    let fits = |(param, value): (&keyward_schema::Param, &&[u8])| match param.kind.name() {
        "int" => is_canonical(&String::from_utf8_lossy(value)),
        "tag" => true,
        _ if dash_of(&param.kind).is_some() => dash_of(&param.kind).and_then(|dash| day_of(value, dash)).is_some(),
        _ => !value.iter().any(|byte| b"{}".contains(byte)),
    };
    pattern.params().zip(&values).all(fits).then_some(values)
}

/// The old names of the key with these values: those that the matcher would give back to it.
fn old_keys(
    schema: &Schema,
    classifier: &mut Classifier,
    family: usize,
    prefix: &str,
    values: &[String],
) -> Vec<Vec<u8>> {
    let Family { pattern, was, .. } = &schema.families[family];
    let value = |name: &str| &values[pattern.param_index(name).unwrap()];
    let old_key = |(index, old): (usize, &OldName)| {
        let bare = old.pattern.build(|param| value(&param.name).as_bytes());
        let key = [prefix.as_bytes(), &bare].concat();
        let Verdict::Claimed { route, prefix_len } = classifier.classify(&key) else { return None };
        let is_own = schema.routes[route as usize] == Route { family, form: Form::Was(index) };
        let is_fixed = old.fixed.iter().all(|(name, fixed)| value(name) == fixed);
        let is_prefixed =
            schema.envs.iter().any(|env| !env.prefix.is_empty() && bare.starts_with(env.prefix.as_bytes()));
        (is_own && is_fixed && !is_prefixed && usize::from(prefix_len) == prefix.len()).then_some(key)
    };
    was.iter().enumerate().filter_map(old_key).collect()
}

pub fn of_family(schema: &Schema, family: usize) -> Vec<Case> {
    let (mut random, mut cases) = (Random(fastrand::Rng::with_seed(family as u64)), Vec::new());
    let pattern = &schema.families[family].pattern;
    let params: Vec<_> = pattern.params().collect();
    let envs: Vec<Option<&Env>> = schema.envs.iter().map(Some).chain([None]).collect();
    let mut classifier = Classifier::new(schema, None);
    for round in 0..1 + (TEXTS.len() + 150) * params.len() {
        let env = envs[round % envs.len()];
        let (name, prefix) = env.map_or(("", ""), |env| (&env.name, &env.prefix));
        let mut add = |action, arguments: Vec<String>, answer: Option<String>| {
            let (words, answer) = ([vec![encoded(name)], arguments].concat(), answer.unwrap_or(REFUSED.into()));
            cases.push(Case { action, family, words, answer });
        };
        let value = |(index, param): (usize, &&keyward_schema::Param)| {
            let is_tried = index == round % params.len();
            match TEXTS.get(round / params.len()) {
                _ if param.kind.is(BuiltIn::Int) => random.pick(if is_tried { &INTS } else { &[7] }).to_string(),
                _ if dash_of(&param.kind).is_some() => random.pick(&DATES[..if is_tried { 12 } else { 2 }]).to_owned(),
                Some(&text) if is_tried => text.to_owned(),
                None if is_tried && random.below(2) == 0 => {
                    let valid = random.value_of(&param.kind);
                    random.spoiled(&valid)
                }
                _ => random.value_of(&param.kind),
            }
        };
        let given: Vec<String> = params.iter().enumerate().map(value).collect();
        let spelled = |dash: fn(&str) -> &str| -> Vec<String> {
            let spell = |(param, value): (&&keyward_schema::Param, &String)| {
                dash_of(&param.kind).map_or(value.clone(), |own| value.replace('-', dash(own)))
            };
            params.iter().zip(&given).map(spell).collect()
        };
        let key_of = |values: &[String]| {
            let bare = pattern.build(|param| values[pattern.param_index(&param.name).unwrap()].as_bytes());
            prefix.to_owned() + str::from_utf8(&bare).unwrap()
        };
        let values = spelled(|own| own);
        let (key, misspelled) = (key_of(&values), key_of(&spelled(|own| if own.is_empty() { "-" } else { "" })));
        let found = values_in(schema, &mut classifier, family, prefix, &key);
        let is_built = found.is_some_and(|found| found.into_iter().eq(values.iter().map(String::as_bytes)));
        let word = |(param, value): (&&keyward_schema::Param, &String)| match dash_of(&param.kind) {
            Some(_) => format!("@{value}"),
            None if param.kind.is(BuiltIn::Int) => format!("#{value}"),
            None => encoded(value),
        };
        let words: Vec<_> = params.iter().zip(&given).map(word).collect();
        add(Action::Build, words.clone(), is_built.then(|| hex(key.as_bytes())));
        if !schema.families[family].was.is_empty() {
            let names = [vec![key.clone().into()], old_keys(schema, &mut classifier, family, prefix, &values)].concat();
            add(
                Action::Names,
                words,
                is_built.then(|| names.iter().map(|name| hex(name)).collect::<Vec<_>>().join(" ")),
            );
        }
        for key in BTreeSet::from([random.spoiled(&key), key, misspelled]).iter().filter(|_| !params.is_empty()) {
            let shown = |(param, value): (&&keyward_schema::Param, &[u8])| match dash_of(&param.kind) {
                Some(dash) => hex(day_of(value, dash).unwrap().as_bytes()),
                None => hex(value),
            };
            let found = values_in(schema, &mut classifier, family, prefix, key);
            add(
                Action::Parse,
                vec![encoded(key)],
                found.map(|found| params.iter().zip(found).map(shown).collect::<Vec<_>>().join(" ")),
            );
        }
        if round < 20 {
            add(Action::Scan, Vec::new(), Some(hex(&[escape_glob(prefix.as_bytes()), pattern.glob()].concat())));
            if schema.families[family].ttl.deadline_ms(0).is_some() {
                add(Action::Ttl, Vec::new(), Some(String::new()));
            }
        }
    }
    cases
}

/// The TTLs that are right for a call made between two moments. Midnight may pass between them.
pub fn right_ttls(family: &Family, start_ms: i64, end_ms: i64) -> [RangeInclusive<i64>; 2] {
    let jitter = family.jitter.as_millis() as i64;
    [start_ms, end_ms].map(|now| match (&family.ttl, family.ttl.deadline_ms(now).unwrap()) {
        (keyward_schema::TtlPolicy::Fixed(_), deadline) => deadline - now..=deadline - now + jitter,
        (_, midnight) => (midnight - end_ms).max(1000)..=midnight - start_ms + 1000 + jitter,
    })
}
