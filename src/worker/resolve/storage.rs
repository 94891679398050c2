//! Where a Storage is.

use std::path::PathBuf;
use std::time::Duration;

use kube::ResourceExt;

use super::connection::{ConnectionKind, authority, check_url, secret, secret_pair};
use super::resolver::Resolver;
use crate::api::{AzureStorage, GcsStorage, S3Storage, Storage, StorageSpec};
use crate::archive::{Archive, IcebergSettings};
use crate::error::{At, Result, invalid};
use crate::store::{CloudSettings, DEFAULT_REGION, Location, Provider, S3Settings};
use crate::support::units::{parse_delay, parse_duration};

/// A claim is mounted in the folder of its name under this one.
pub const VOLUMES: &str = "/volumes";

impl ConnectionKind for Storage {
    fn check(&self, resolver: &Resolver) -> Result<String> {
        ArchiveSite::of(self, resolver).map(|_| self.spec.address())
    }
}

impl StorageSpec {
    fn address(&self) -> String {
        let uri = |scheme: &str, bucket: &str, prefix: &str| {
            format!("{scheme}://{bucket}/{}", prefix.trim_matches('/'))
        };
        match self {
            StorageSpec { s3: Some(s3), .. } => uri("s3", &s3.bucket, &s3.prefix),
            StorageSpec { gcs: Some(gcs), .. } => uri("gs", &gcs.bucket, &gcs.prefix),
            StorageSpec {
                azure: Some(azure), ..
            } => uri("az", &azure.container, &azure.prefix),
            StorageSpec {
                volume: Some(volume),
                ..
            } => format!("file://{VOLUMES}/{}", volume.claim_name),
            StorageSpec { directory, .. } => {
                let path = directory
                    .as_ref()
                    .and_then(|directory| std::path::absolute(&directory.path).ok());
                format!(
                    "file://{}",
                    path.unwrap_or_default()
                        .components()
                        .collect::<PathBuf>()
                        .display()
                )
            }
        }
    }

    /// What tells two buckets of one name apart.
    fn host(&self) -> Option<&str> {
        let host = match self {
            StorageSpec { s3: Some(s3), .. } => s3.endpoint.as_deref(),
            StorageSpec { gcs: Some(gcs), .. } => gcs.endpoint.as_deref(),
            StorageSpec { azure, .. } => azure.as_ref().map(|azure| azure.account.as_str()),
        };
        host.map(|host| host.trim_end_matches('/'))
    }

    /// Whether two Storages are one place, whatever their names and credentials.
    pub fn same_place(&self, other: &StorageSpec) -> bool {
        self.address() == other.address() && self.host() == other.host()
    }
}

fn check_place(field: &str, endpoint: &Option<String>, prefix: &str) -> Result<()> {
    endpoint
        .as_deref()
        .map(check_url)
        .transpose()
        .at(format_args!("{field}.endpoint"))?;
    let prefix = prefix.trim_matches('/');
    if prefix.contains("//") || prefix.split('/').any(|part| matches!(part, "." | "..")) {
        return Err(invalid!(
            "{field}.prefix: a folder's name cannot be empty, `.` or `..`"
        ));
    }
    Ok(())
}

fn s3_location(s3: &S3Storage, resolver: &Resolver) -> Result<Location> {
    check_place("s3", &s3.endpoint, &s3.prefix)?;
    if s3.bucket.is_empty() || s3.bucket.contains(['/', ':', ' ']) {
        return Err(invalid!(
            "s3.bucket: give only the bucket's name, and put any folder in s3.prefix"
        ));
    }
    let is_readable = |class: &String| {
        class
            .bytes()
            .all(|letter| letter.is_ascii_uppercase() || letter == b'_')
            && !matches!(class.as_str(), "" | "GLACIER" | "DEEP_ARCHIVE")
    };
    if !s3.storage_class.as_ref().is_none_or(is_readable) {
        return Err(invalid!(
            "s3.storageClass: it must be a class that can be read at once, such as STANDARD_IA or GLACIER_IR"
        ));
    }
    let names = "accessKeyIdFrom and secretAccessKeyFrom";
    Ok(Location::S3(S3Settings {
        bucket: s3.bucket.clone(),
        prefix: s3.prefix.clone(),
        region: s3.region.clone().unwrap_or(DEFAULT_REGION.into()),
        endpoint: s3.endpoint.clone(),
        force_path_style: s3.force_path_style,
        kms_key: s3.kms_key_id.clone(),
        storage_class: s3.storage_class.clone(),
        authority: authority(resolver, &s3.ca_certificate_from)?,
        keys: secret_pair(
            resolver,
            names,
            &s3.access_key_id_from,
            &s3.secret_access_key_from,
        )?,
    }))
}

fn cloud_location(settings: CloudSettings) -> Result<Location> {
    check_place(
        settings.provider.field(),
        &settings.endpoint,
        &settings.prefix,
    )?;
    settings.check_names()?;
    Ok(Location::Cloud(settings))
}

fn gcs_location(gcs: &GcsStorage, resolver: &Resolver) -> Result<Location> {
    let GcsStorage {
        bucket,
        prefix,
        endpoint,
        service_account_key_from,
        permanent_deletes,
    } = gcs.clone();
    let provider = Provider::Gcs {
        service_account_key: secret(resolver, &service_account_key_from)?,
    };
    cloud_location(CloudSettings {
        provider,
        bucket,
        prefix,
        endpoint,
        permanent_deletes,
    })
}

fn azure_location(azure: &AzureStorage, resolver: &Resolver) -> Result<Location> {
    if azure.access_key_from.is_some() && azure.sas_token_from.is_some() {
        return Err(invalid!(
            "azure: set only one of accessKeyFrom and sasTokenFrom"
        ));
    }
    let access_key = secret(resolver, &azure.access_key_from)?;
    let sas_token = secret(resolver, &azure.sas_token_from)?;
    let AzureStorage {
        account,
        container: bucket,
        prefix,
        endpoint,
        permanent_deletes,
        ..
    } = azure.clone();
    let provider = Provider::Azure {
        account: Some(account),
        access_key,
        sas_token,
    };
    cloud_location(CloudSettings {
        provider,
        bucket,
        prefix,
        endpoint,
        permanent_deletes,
    })
}

pub fn location(storage: &Storage, resolver: &Resolver) -> Result<Location> {
    let spec = &storage.spec;
    let located = match (
        &spec.s3,
        &spec.gcs,
        &spec.azure,
        &spec.volume,
        &spec.directory,
    ) {
        (Some(s3), None, None, None, None) => s3_location(s3, resolver),
        (None, Some(gcs), None, None, None) => gcs_location(gcs, resolver),
        (None, None, Some(azure), None, None) => azure_location(azure, resolver),
        (None, None, None, Some(_), None) if !resolver.in_cluster() => Err(invalid!(
            "`volume` needs a cluster; under `segmentry run`, use `directory`"
        )),
        (None, None, None, Some(volume), None) => {
            resolver
                .dependencies
                .borrow_mut()
                .claims
                .insert(volume.claim_name.clone());
            Ok(Location::Directory(
                PathBuf::from(VOLUMES).join(&volume.claim_name),
            ))
        }
        (None, None, None, None, Some(_)) if resolver.in_cluster() => Err(invalid!(
            "`directory` is only for `segmentry run`; in a cluster, use `volume`"
        )),
        (None, None, None, None, Some(directory)) => {
            Ok(Location::Directory(directory.path.clone().into()))
        }
        _ => Err(invalid!(
            "set exactly one of s3, gcs, azure, volume and directory"
        )),
    };
    located.at(format_args!("Storage `{}`", storage.name_any()))
}

fn iceberg_settings(spec: &crate::api::Iceberg) -> Result<IcebergSettings> {
    let interval =
        parse_duration(spec.interval.as_deref().unwrap_or("60s")).at("iceberg.interval")?;
    if interval < Duration::from_secs(1) {
        return Err(invalid!("iceberg.interval: it must be at least `1s`"));
    }
    let keep = parse_delay(spec.keep_replaced_for.as_deref().unwrap_or("1h"))
        .at("iceberg.keepReplacedFor")?;
    Ok(IcebergSettings {
        interval: interval.as_millis() as i64,
        keep_replaced_for: keep.as_millis() as i64,
    })
}

/// Where an archive is, and what its Storage asks of those who write to it.
#[derive(Clone)]
pub struct ArchiveSite {
    pub location: Location,
    pub iceberg: Option<IcebergSettings>,
}

impl ArchiveSite {
    fn of(storage: &Storage, resolver: &Resolver) -> Result<ArchiveSite> {
        let iceberg = storage
            .spec
            .iceberg
            .as_ref()
            .map(iceberg_settings)
            .transpose();
        Ok(ArchiveSite {
            location: location(storage, resolver)?,
            iceberg: iceberg.at(format_args!("Storage `{}`", storage.name_any()))?,
        })
    }

    /// The Storage that holds a resource's archive.
    pub fn named(name: &str, resolver: &Resolver) -> Result<ArchiveSite> {
        let storage: Storage = resolver.get(name)?;
        resolver.dependencies.borrow_mut().service_account =
            storage.spec.service_account_name.clone();
        ArchiveSite::of(&storage, resolver)
    }

    pub async fn open(&self) -> Result<Archive> {
        Ok(Archive::new(self.location.open().await?).publishing(self.iceberg))
    }
}
