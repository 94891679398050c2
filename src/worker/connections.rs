//! From EventHub, Storage and the shared fields to the settings of the layers below.

use std::path::PathBuf;
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value as Json;

use super::Inputs;
use crate::api::{
    AzureStorage, Connection, EventHub, GcsStorage, InputFiles, Kind, NameMatcher, S3Storage, SecretSource, Storage,
    StorageSpec, TopicMatcher, TopicSelectors,
};
use crate::archive::Archive;
use crate::engine::{NamePattern, Selection};
use crate::error::{At, Result, failure, invalid};
use crate::input::{Format, InputDirectory};
use crate::kafka::{KafkaSettings, Registry, check_property};
use crate::store::{CloudSettings, DEFAULT_REGION, Location, Provider, S3Settings};

/// A claim is mounted in the folder of its name under this one.
pub const VOLUMES: &str = "/volumes";

/// A kind that only says where something is.
pub trait Connects: Kind<Progress = Connection> {
    /// Checks the spec, and gives where it points.
    fn check(&self, inputs: &Inputs) -> Result<String>;
}

impl Connects for EventHub {
    fn check(&self, inputs: &Inputs) -> Result<String> {
        registry(self, inputs)?;
        Ok(kafka(self, inputs)?.servers().into())
    }
}

impl Connects for Storage {
    fn check(&self, inputs: &Inputs) -> Result<String> {
        location(self, inputs).map(|_| self.spec.address())
    }
}

impl StorageSpec {
    fn address(&self) -> String {
        let uri =
            |scheme: &str, bucket: &str, prefix: &str| format!("{scheme}://{bucket}/{}", prefix.trim_matches('/'));
        match self {
            StorageSpec { s3: Some(s3), .. } => uri("s3", &s3.bucket, &s3.prefix),
            StorageSpec { gcs: Some(gcs), .. } => uri("gs", &gcs.bucket, &gcs.prefix),
            StorageSpec { azure: Some(azure), .. } => uri("az", &azure.container, &azure.prefix),
            StorageSpec { volume: Some(volume), .. } => format!("file://{VOLUMES}/{}", volume.claim_name),
            StorageSpec { directory, .. } => {
                let path = directory.as_ref().and_then(|directory| std::path::absolute(&directory.path).ok());
                format!("file://{}", path.unwrap_or_default().components().collect::<PathBuf>().display())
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
    pub(super) fn same_place(&self, other: &StorageSpec) -> bool {
        self.address() == other.address() && self.host() == other.host()
    }
}

fn secret(inputs: &Inputs, source: &Option<SecretSource>) -> Result<Option<String>> {
    source.as_ref().map_or(Ok(None), |source| inputs.secret(&source.secret_key_ref))
}

fn secret_pair(
    inputs: &Inputs,
    names: &str,
    first: &Option<SecretSource>,
    second: &Option<SecretSource>,
) -> Result<Option<(String, String)>> {
    match (first, second) {
        (Some(first), Some(second)) => {
            Ok(inputs.secret(&first.secret_key_ref)?.zip(inputs.secret(&second.secret_key_ref)?))
        }
        (None, None) => Ok(None),
        _ => Err(invalid!("set both {names}, or neither")),
    }
}

fn check_url(url: &str) -> Result<()> {
    match url.split_once("://") {
        Some(("http" | "https", rest)) if rest.split('/').next().is_some_and(|host| host.contains('@')) => {
            Err(invalid!("put the login in a Secret, not in the URL"))
        }
        Some(("http" | "https", rest)) if !rest.is_empty() => Ok(()),
        _ => Err(invalid!("`{url}` must start with http:// or https://")),
    }
}

pub(super) fn kafka(hub: &EventHub, inputs: &Inputs) -> Result<Arc<KafkaSettings>> {
    let (spec, place) = (&hub.spec.kafka, format!("EventHub `{}`", hub.name_any()));
    let mut settings =
        KafkaSettings { msk_region: spec.msk_iam.as_ref().map(|msk| msk.region.clone()), ..KafkaSettings::default() };
    for (name, value) in &spec.properties {
        let value = match value {
            Json::String(text) => text.clone(),
            Json::Bool(_) | Json::Number(_) => value.to_string(),
            _ => return Err(invalid!("{place}: kafka.properties: `{name}` must be text, a number, or true or false")),
        };
        check_property(name, Some(&value)).at(format_args!("{place}: kafka.properties"))?;
        settings.properties.insert(name.clone(), value);
    }
    for property in &spec.properties_from {
        check_property(&property.name, None).at(format_args!("{place}: kafka.propertiesFrom"))?;
        let value = inputs.secret(&property.secret_key_ref).at(&place)?.unwrap_or("(in a Secret)".into());
        if settings.properties.insert(property.name.clone(), value).is_some() {
            return Err(invalid!("{place}: `{}` is set twice", property.name));
        }
    }
    if settings.servers().trim().is_empty() {
        return Err(invalid!("{place}: kafka.properties needs `bootstrap.servers`"));
    }
    Ok(Arc::new(settings))
}

pub(super) fn registry(hub: &EventHub, inputs: &Inputs) -> Result<Option<Registry>> {
    let Some(registry) = &hub.spec.schema_registry else { return Ok(None) };
    let login = check_url(&registry.url).and_then(|()| {
        secret_pair(inputs, "usernameFrom and passwordFrom", &registry.username_from, &registry.password_from)
    });
    Ok(Some(Registry::new(&registry.url, login.at(format_args!("EventHub `{}`: schemaRegistry", hub.name_any()))?)))
}

fn check_place(field: &str, endpoint: &Option<String>, prefix: &str) -> Result<()> {
    endpoint.as_deref().map(check_url).transpose().at(format_args!("{field}.endpoint"))?;
    let prefix = prefix.trim_matches('/');
    if prefix.contains("//") || prefix.split('/').any(|part| matches!(part, "." | "..")) {
        return Err(invalid!("{field}.prefix: a folder's name cannot be empty, `.` or `..`"));
    }
    Ok(())
}

fn s3_location(s3: &S3Storage, inputs: &Inputs) -> Result<Location> {
    check_place("s3", &s3.endpoint, &s3.prefix)?;
    if s3.bucket.is_empty() || s3.bucket.contains(['/', ':', ' ']) {
        return Err(invalid!("s3.bucket: give only the bucket's name, and put any folder in s3.prefix"));
    }
    let names = "accessKeyIdFrom and secretAccessKeyFrom";
    Ok(Location::S3(S3Settings {
        bucket: s3.bucket.clone(),
        prefix: s3.prefix.clone(),
        region: s3.region.clone().unwrap_or(DEFAULT_REGION.into()),
        endpoint: s3.endpoint.clone(),
        force_path_style: s3.force_path_style,
        keys: secret_pair(inputs, names, &s3.access_key_id_from, &s3.secret_access_key_from)?,
    }))
}

fn cloud_location(settings: CloudSettings) -> Result<Location> {
    check_place(settings.provider.field(), &settings.endpoint, &settings.prefix)?;
    settings.check_names()?;
    Ok(Location::Cloud(settings))
}

fn gcs_location(gcs: &GcsStorage, inputs: &Inputs) -> Result<Location> {
    let GcsStorage { bucket, prefix, endpoint, service_account_key_from, permanent_deletes } = gcs.clone();
    let provider = Provider::Gcs { service_account_key: secret(inputs, &service_account_key_from)? };
    cloud_location(CloudSettings { provider, bucket, prefix, endpoint, permanent_deletes })
}

fn azure_location(azure: &AzureStorage, inputs: &Inputs) -> Result<Location> {
    if azure.access_key_from.is_some() && azure.sas_token_from.is_some() {
        return Err(invalid!("azure: set only one of accessKeyFrom and sasTokenFrom"));
    }
    let (access_key, sas_token) = (secret(inputs, &azure.access_key_from)?, secret(inputs, &azure.sas_token_from)?);
    let AzureStorage { account, container: bucket, prefix, endpoint, permanent_deletes, .. } = azure.clone();
    let provider = Provider::Azure { account: Some(account), access_key, sas_token };
    cloud_location(CloudSettings { provider, bucket, prefix, endpoint, permanent_deletes })
}

fn location(storage: &Storage, inputs: &Inputs) -> Result<Location> {
    let spec = &storage.spec;
    let located = match (&spec.s3, &spec.gcs, &spec.azure, &spec.volume, &spec.directory) {
        (Some(s3), None, None, None, None) => s3_location(s3, inputs),
        (None, Some(gcs), None, None, None) => gcs_location(gcs, inputs),
        (None, None, Some(azure), None, None) => azure_location(azure, inputs),
        (None, None, None, Some(_), None) if !inputs.in_cluster() => {
            Err(invalid!("`volume` needs a cluster; under `segmentry run`, use `directory`"))
        }
        (None, None, None, Some(volume), None) => {
            inputs.used.borrow_mut().claims.insert(volume.claim_name.clone());
            Ok(Location::Directory(PathBuf::from(VOLUMES).join(&volume.claim_name)))
        }
        (None, None, None, None, Some(_)) if inputs.in_cluster() => {
            Err(invalid!("`directory` is only for `segmentry run`; in a cluster, use `volume`"))
        }
        (None, None, None, None, Some(directory)) => Ok(Location::Directory(directory.path.clone().into())),
        _ => Err(invalid!("set exactly one of s3, gcs, azure, volume and directory")),
    };
    located.at(format_args!("Storage `{}`", storage.name_any()))
}

/// The Storage that holds a resource's archive.
pub(super) fn archive_location(name: &str, inputs: &Inputs) -> Result<Location> {
    let storage: Storage = inputs.get(name)?;
    inputs.used.borrow_mut().service_account = storage.spec.service_account_name.clone();
    location(&storage, inputs)
}

pub(super) async fn open_archive(location: &Location) -> Result<Archive> {
    location.open().await.map(Archive::new)
}

#[derive(Clone)]
pub struct InputSettings {
    pub location: Location,
    pub format: Format,
}

impl InputSettings {
    pub(super) fn resolve(files: &InputFiles, archive: &Location, inputs: &Inputs) -> Result<InputSettings> {
        let uri = files.input_dir_uri.as_deref().ok_or_else(|| invalid!("inputDirURI: is required"))?.trim();
        let own = files
            .input_storage
            .as_deref()
            .map(|name| location(&inputs.get(name)?, inputs))
            .transpose()
            .at("inputStorage")?;
        let base = own.as_ref().unwrap_or(archive);
        let path = uri
            .strip_prefix("file://")
            .or(uri.strip_prefix("file:"))
            .or((!uri.contains(':') && !uri.is_empty()).then_some(uri));
        let location = match (Location::of_bucket(uri, Some(base)), path, base) {
            (Some(bucket), ..) => bucket,
            (_, Some(path), _) if !inputs.in_cluster() => Location::Directory(path.into()),
            (_, Some(path), Location::Directory(mount)) if PathBuf::from(path).starts_with(mount) => {
                Location::Directory(path.into())
            }
            (_, Some(_), _) => {
                return Err(invalid!(
                    "inputDirURI: a pod sees files only on a `volume` Storage, under file://{VOLUMES}/<claimName>/"
                ));
            }
            _ => {
                return Err(invalid!(
                    "inputDirURI: `{uri}` must start with s3://bucket/, gs://bucket/, az://container/ or file:///"
                ));
            }
        };
        Ok(InputSettings {
            location,
            format: Format::parse(files.input_format.as_deref(), files.delimiter.as_deref())?,
        })
    }

    pub(super) async fn open(&self) -> Result<InputDirectory> {
        if let Location::Directory(path) = &self.location
            && !path.is_dir()
        {
            return Err(failure!(MissingReference, "inputDirURI: {} is not a directory", path.display()));
        }
        Ok(InputDirectory { store: self.location.open().await?, format: self.format })
    }
}

pub(super) fn selection(selectors: &TopicSelectors) -> Result<Selection> {
    let pattern = |matcher: &TopicMatcher| match &matcher.name {
        NameMatcher { literal: Some(name), glob: None, regex: None } => Ok(NamePattern::Literal(name.clone())),
        NameMatcher { literal: None, glob: Some(glob), regex: None } => NamePattern::glob(glob).at("glob"),
        NameMatcher { literal: None, glob: None, regex: Some(regex) } => NamePattern::regex(regex).at("regex"),
        _ => Err(invalid!("set exactly one of literal, glob and regex")),
    };
    let patterns =
        |matchers: &[TopicMatcher]| matchers.iter().map(pattern).collect::<Result<Vec<_>>>().at("topicSelectors");
    let (patterns, exclusions) = (patterns(&selectors.matchers)?, patterns(&selectors.exclude_matchers)?);
    Ok(Selection { everything: patterns.is_empty(), patterns, exclusions, ..Selection::default() })
}
