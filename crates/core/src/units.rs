//! Durations, times, sizes and counts, as people type and read them.

use std::time::Duration;

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
const MAX_DURATION_MS: u64 = 100 * 365 * DAY;
const DURATION_UNITS: [(u64, &str); 5] = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms")];

/// Splits `1.5 kb…` into the number, the unit and the rest.
fn quantity(text: &str) -> Option<(f64, &str, &str)> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_').unwrap_or(text.len());
    let number = text[..digits].replace('_', "").parse().ok()?;
    let rest = text[digits..].trim_start();
    let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
    Some((number, unit, rest.trim_start()))
}

/// `600`, `"600s"`, `"10 min"`, `"1h 30m"`, `"30 days"`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let invalid = || format!("`{text}` is not a duration; write one such as `90s`, `10m`, `1h30m` or `30d`");
    let mut total = 0.0;
    let mut rest = text;
    loop {
        let (number, unit, after) = quantity(rest).ok_or_else(invalid)?;
        let unit_ms = match &*unit.to_lowercase() {
            "m" if unit == "M" => {
                return Err(format!("`{text}` could mean minutes or months; write `{number}m` or a number of days"));
            }
            "" if rest == text && after.is_empty() => SECOND,
            "ms" | "msec" | "millis" | "millisecond" | "milliseconds" | "毫秒" => 1,
            "s" | "sec" | "secs" | "second" | "seconds" | "秒" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" | "分" | "分钟" => MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" | "小时" => HOUR,
            "d" | "day" | "days" | "天" => DAY,
            "w" | "wk" | "week" | "weeks" | "周" => 7 * DAY,
            "mo" | "month" | "months" | "y" | "yr" | "year" | "years" => {
                return Err(format!("months and years vary in length; write `{text}` as days, such as `30d`"));
            }
            _ => return Err(invalid()),
        };
        total += number * unit_ms as f64;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    if total > MAX_DURATION_MS as f64 {
        return Err(format!("`{text}` is longer than the limit of 100 years"));
    }
    Ok(Duration::from_millis(total.round() as u64))
}

/// Units mean what they mean in redis.conf: `1k` is 1,000 and `1kb` is 1,024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let invalid = || format!("`{text}` is not a size; write one such as `512`, `10kb` or `1MiB`");
    let (number, unit, _) = quantity(text).filter(|(.., rest)| rest.is_empty()).ok_or_else(invalid)?;
    let unit_bytes: u64 = match &*unit.to_lowercase() {
        "" | "b" | "byte" | "bytes" if number.fract() == 0.0 => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "kb" | "kib" => 1 << 10,
        "mb" | "mib" => 1 << 20,
        "gb" | "gib" => 1 << 30,
        _ => return Err(invalid()),
    };
    Ok((number * unit_bytes as f64).round() as u64)
}

/// `1h30m`: parses back to the same duration.
pub fn exact_duration(duration: Duration) -> String {
    let mut left = duration.as_millis() as u64;
    let mut text = String::new();
    for (unit_ms, unit) in DURATION_UNITS {
        if left >= unit_ms {
            text += &format!("{}{unit}", left / unit_ms);
            left %= unit_ms;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// `29d`, `1.5h`: two or three digits, for reading.
pub fn rough_duration(milliseconds: u64) -> String {
    let (unit_ms, unit) = DURATION_UNITS.into_iter().find(|&(unit_ms, _)| milliseconds >= unit_ms).unwrap_or((1, "s"));
    let amount = milliseconds as f64 / unit_ms as f64;
    let amount = if amount < 10.0 { (amount * 10.0).round() / 10.0 } else { amount.round() };
    format!("{amount}{unit}")
}

/// A Unix time, as `2027-01-02 06:15:00 UTC`.
pub fn moment(unix_ms: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(unix_ms);
    time.map_or_else(|_| format!("{unix_ms} ms"), |time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
}

/// `1.5 MiB`
pub fn size(bytes: u64) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(4);
    let amount = bytes as f64 / (1u64 << (10 * step)) as f64;
    let decimals = usize::from(step > 0 && amount < 99.95);
    format!("{amount:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB"][step as usize])
}

/// `1,234,567`
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// `1 key`, `2 families`, `1,200 keys`
pub fn counted(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix("ly")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}lies", count(number)),
        (_, None) => format!("{} {noun}s", count(number)),
    }
}

/// A TTL with its jitter, such as `10m + up to 2m`.
pub fn ttl_policy(policy: &str, jitter_ms: u64) -> String {
    match jitter_ms {
        0 => policy.into(),
        _ => format!("{policy} + up to {}", exact_duration(Duration::from_millis(jitter_ms))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_as_people_type_them() {
        for text in ["600", "600s", " 10 min ", "10 MINUTES", "9m 60s", "600_000ms", "10分钟"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(600)), "{text}");
        }
        assert_eq!(parse_duration("1.5d"), Ok(Duration::from_secs(36 * 3600)));
        for text in ["", "1M", "1 month", "1h 30", "-5s", "1,5h", "ten", "9999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_follow_redis_conf() {
        let parsed = ["10k", "10kb", "10 KiB", "1.5MB", "7"].map(|text| parse_size(text).unwrap());
        assert_eq!(parsed, [10_000, 10_240, 10_240, 1_572_864, 7]);
        assert!(parse_size("10,000").is_err() && parse_size("1.500").is_err() && parse_size("1kb 2").is_err());
    }

    #[test]
    fn figures_read_well() {
        assert_eq!(exact_duration(Duration::from_millis(5_400_001)), "1h30m1ms");
        assert_eq!([0, 90_000, 29 * DAY].map(rough_duration), ["0s", "1.5m", "29d"]);
        assert_eq!([0, 1536, 200 << 20].map(size), ["0 B", "1.5 KiB", "200 MiB"]);
        assert_eq!(
            [counted(1, "key"), counted(1_002_003, "key"), counted(2, "family")],
            ["1 key", "1,002,003 keys", "2 families"]
        );
    }
}
