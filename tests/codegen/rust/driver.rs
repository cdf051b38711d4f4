//! Answers the cases on standard input; tests/codegen/builders.rs describes them, and writes dispatch.rs.

mod keys;

/// A parameter's type. `None` is a value that the type can't hold.
trait Value<'t>: Sized {
    fn read(text: &'t str) -> Option<Self>;
    fn text(self) -> String;
}

macro_rules! value {
    ($type:ty, $read:expr, $text:expr) => {
        impl<'t> Value<'t> for $type {
            fn read(text: &'t str) -> Option<Self> {
                $read(text)
            }
            fn text(self) -> String {
                $text(self).to_string()
            }
        }
    };
}

value!(&'t str, Some, String::from);
value!(u64, |text: &str| text.parse().ok(), u64::from);
value!(keys::等级Kind, Self::parse, Self::as_str);
value!(keys::Country, Self::parse, Self::as_str);
value!(keys::StringKind, Self::parse, Self::as_str);
value!(keys::CalendarDate, read_date, write_date);

fn read_date(text: &str) -> Option<keys::CalendarDate> {
    let mut parts = text.split('-');
    let year = parts.next()?.parse().ok()?;
    let [month, day] = [(); 2].map(|()| parts.next().unwrap().parse().unwrap());
    Some(keys::CalendarDate { year, month, day })
}

fn write_date(date: keys::CalendarDate) -> String {
    format!("{}-{:02}-{:02}", date.year, date.month, date.day)
}

fn decode(word: &str) -> Option<String> {
    let codes = word.split(',').filter(|code| !code.is_empty());
    let text = codes.map(|code| char::from_u32(code.parse().ok()?));
    let plain = word.strip_prefix(['#', '@']);
    plain.map(String::from).or(text.collect())
}

fn hex(text: String) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn answer(words: &[&str]) -> Option<String> {
    let keys = keys::Keys::for_env(&decode(words[2])?).unwrap_or_default();
    let values = words[3..].iter().map(|word| decode(word));
    let values: Vec<String> = values.collect::<Option<_>>()?;
    Some(include!("dispatch.rs"))
}

fn main() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let words: Vec<_> = line.split('\t').collect();
        println!("{}", answer(&words).unwrap_or("refused".into()));
    }
}
