//! `s3://BUCKET/KEY`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

const SCHEME: &str = "s3://";

/// An object, or a prefix of objects. The key is taken as it is written, with no percent-decoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The bucket's name.
    pub bucket: String,
    /// What follows the bucket and its slash. It may be empty.
    pub key: String,
}

impl Location {
    /// Whether this text is meant as one, and not as a file or a server.
    pub fn is_meant(text: &str) -> bool {
        text.starts_with(SCHEME)
    }

    /// Whether it can only be a prefix.
    pub fn is_prefix(&self) -> bool {
        self.key.is_empty() || self.key.ends_with('/')
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rest = text.strip_prefix(SCHEME).context("an S3 location starts with s3://")?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        // The text is not shown: people do put a secret key before the bucket.
        ensure!(
            bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
                && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
            "an S3 location must start with a bucket's name; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
        // A URL would drop these, and lead to another object.
        ensure!(!key.split('/').any(|part| matches!(part, "." | "..")), "{text} has `.` or `..` between slashes");
        Ok(Self { bucket: bucket.into(), key: key.into() })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_reads_back_and_a_bad_one_shows_no_secret() {
        let text = "s3://backups/a b/%41+键?.rdb";
        assert_eq!(text.parse::<Location>().unwrap().to_string(), text);
        for bad in ["s3://", "s3:///a", "s3://id:secret@bucket/a", "s3://bucket/a/../b", "s3://../a"] {
            assert!(!bad.parse::<Location>().unwrap_err().to_string().contains("secret"), "{bad}");
        }
    }
}
