//! Where a store is, and how to sign in to it.

use std::path::PathBuf;
use std::sync::Arc;

use super::cloud::{Cloud, CloudSettings, Provider};
use super::directory::Directory;
use super::interface::Store;
use super::s3::{S3, S3Settings};
use crate::error::Result;

pub const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone)]
pub enum Location {
    Directory(PathBuf),
    S3(S3Settings),
    Cloud(CloudSettings),
}

impl Location {
    /// An `s3://`, `gs://` or `az://` URI. It is reached as `base` is if that is of the same kind, or else as the
    /// environment says.
    pub fn of_bucket(uri: &str, base: Option<&Location>) -> Option<Location> {
        let (scheme, path) = uri.split_once("://")?;
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty() {
            return None;
        }
        let (bucket, prefix) = (bucket.to_owned(), prefix.to_owned());
        let provider = match (scheme, base) {
            ("s3" | "s3a", Some(Location::S3(base))) => {
                return Some(Location::S3(S3Settings {
                    bucket,
                    prefix,
                    ..base.clone()
                }));
            }
            ("s3" | "s3a", _) => {
                let region = ["AWS_REGION", "AWS_DEFAULT_REGION"]
                    .iter()
                    .find_map(|name| std::env::var(name).ok());
                let region = region.unwrap_or(DEFAULT_REGION.into());
                return Some(Location::S3(S3Settings {
                    bucket,
                    prefix,
                    region,
                    ..S3Settings::default()
                }));
            }
            (_, Some(Location::Cloud(base))) if base.provider.scheme() == scheme => {
                return Some(Location::Cloud(CloudSettings {
                    bucket,
                    prefix,
                    ..base.clone()
                }));
            }
            ("gs", _) => Provider::Gcs {
                service_account_key: None,
            },
            ("az", _) => Provider::Azure {
                account: None,
                access_key: None,
                sas_token: None,
            },
            _ => return None,
        };
        Some(Location::Cloud(CloudSettings {
            provider,
            bucket,
            prefix,
            endpoint: None,
            permanent_deletes: false,
        }))
    }

    /// For telling whether one folder is within another.
    pub fn as_path(&self) -> PathBuf {
        match self {
            Location::Directory(path) => path.clone(),
            Location::S3(s3) => format!("s3:/{}/{}", s3.bucket, s3.prefix).into(),
            Location::Cloud(cloud) => format!(
                "{}:/{}/{}",
                cloud.provider.scheme(),
                cloud.bucket,
                cloud.prefix
            )
            .into(),
        }
    }

    pub async fn open(&self) -> Result<Arc<dyn Store>> {
        Ok(match self {
            Location::Directory(path) => Arc::new(Directory::new(path)?),
            Location::S3(settings) => Arc::new(S3::connect(settings).await?),
            Location::Cloud(settings) => Arc::new(Cloud::connect(settings)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_borrows_the_endpoint_only_of_its_own_kind_of_store() {
        let base = Location::S3(S3Settings {
            endpoint: Some("http://minio".into()),
            ..S3Settings::default()
        });
        let Some(Location::S3(s3)) = Location::of_bucket("s3a://in/a/b", Some(&base)) else {
            panic!("not S3")
        };
        assert_eq!(
            [s3.bucket, s3.prefix, s3.endpoint.unwrap()],
            ["in", "a/b", "http://minio"]
        );
        let Some(Location::Cloud(gcs)) = Location::of_bucket("gs://in", Some(&base)) else {
            panic!("not GCS")
        };
        assert_eq!((gcs.provider.field(), gcs.endpoint), ("gcs", None));
    }

    #[test]
    fn other_text_is_no_bucket() {
        for uri in [
            "s3://",
            "s3:///prefix",
            "ftp://host/x",
            "file:///tmp",
            "archive",
        ] {
            assert!(Location::of_bucket(uri, None).is_none(), "{uri}");
        }
    }
}
