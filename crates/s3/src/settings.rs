//! Where a bucket is and who we are, from the variables and files of the AWS CLI.

use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use rusty_s3::{Bucket, Credentials, UrlStyle};

use crate::profile::Profile;

/// Services that want the bucket in the host's name. Others, which users host themselves, want it in the path.
const VIRTUAL_HOSTS: [&str; 5] =
    [".amazonaws.com", ".amazonaws.com.cn", ".aliyuncs.com", ".myqcloud.com", ".myhuaweicloud.com"];

/// How to reach a bucket, and the keys that sign requests to it.
pub fn find(bucket: &str) -> Result<(Bucket, Credentials)> {
    let profile = read_profile()?;
    let from_profile = || {
        let (id, secret) = (profile.get("aws_access_key_id")?, profile.get("aws_secret_access_key")?);
        Some(match profile.get("aws_session_token") {
            Some(token) => Credentials::new_with_token(id, secret, token),
            None => Credentials::new(id, secret),
        })
    };
    let credentials = Credentials::from_env().or_else(from_profile).context(
        "no keys for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For a role or SSO, \
         `aws configure export-credentials --format env` gives them",
    )?;
    let region = variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION")).or(profile.get("region"));
    let endpoint = variable("AWS_ENDPOINT_URL_S3").or(variable("AWS_ENDPOINT_URL")).or(profile.get("endpoint_url"));
    Ok((locate(bucket, region, endpoint, profile.get("addressing_style").as_deref())?, credentials))
}

fn locate(bucket: &str, region: Option<String>, endpoint: Option<String>, style: Option<&str>) -> Result<Bucket> {
    const BAD_ENDPOINT: &str = "the S3 endpoint must be a URL such as https://oss-cn-hangzhou.aliyuncs.com";
    let region = region.unwrap_or("us-east-1".into());
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com{country}"));
    // A certificate for `*.HOST` does not cover a bucket with a dot.
    let prefers_host =
        !bucket.contains('.') && VIRTUAL_HOSTS.iter().any(|host| endpoint.trim_end_matches('/').ends_with(host));
    let style = match style {
        Some("virtual") => UrlStyle::VirtualHost,
        None | Some("auto") if prefers_host => UrlStyle::VirtualHost,
        _ => UrlStyle::Path,
    };
    Bucket::new(endpoint.parse().ok().context(BAD_ENDPOINT)?, style, bucket.to_owned(), region)
        .ok()
        .context(BAD_ENDPOINT)
}

fn read_profile() -> Result<Profile> {
    let (mut profile, name) = (Profile::default(), variable("AWS_PROFILE").unwrap_or("default".into()));
    for (path, usual) in [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")] {
        let Some(path) = variable(path).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual))) else {
            continue;
        };
        match fs::read_to_string(&path) {
            Ok(text) => profile.add(&text, &name),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => bail!("can't read {}: {error}", path.display()),
        }
    }
    Ok(profile)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_goes_where_each_service_wants_it() {
        for (bucket, region, endpoint, url) in [
            ("b", "eu-west-1", None, "https://b.s3.eu-west-1.amazonaws.com/k"),
            ("b.c", "cn-north-1", None, "https://s3.cn-north-1.amazonaws.com.cn/b.c/k"),
            ("b", "x", Some("https://oss-cn-hangzhou.aliyuncs.com"), "https://b.oss-cn-hangzhou.aliyuncs.com/k"),
            ("b", "x", Some("http://minio:9000"), "http://minio:9000/b/k"),
        ] {
            let bucket = locate(bucket, Some(region.into()), endpoint.map(Into::into), None).unwrap();
            assert_eq!(bucket.object_url("k").as_str(), url);
        }
        assert!(locate("b", None, Some("minio:9000".into()), None).is_err());
    }
}
