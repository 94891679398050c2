//! Where a load's or a purge's files are.

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::resolver::Resolver;
use super::storage::{VOLUMES, location};
use crate::api::InputFiles;
use crate::error::{At, Result, failure, invalid};
use crate::input::{Format, InputDirectory, encoding_named};
use crate::store::Location;

#[derive(Clone)]
pub struct InputSettings {
    pub location: Location,
    pub format: Format,
    pub encoding: &'static Encoding,
}

impl InputSettings {
    pub fn resolve(
        files: &InputFiles,
        archive: &Location,
        resolver: &Resolver,
    ) -> Result<InputSettings> {
        let uri = files
            .input_dir_uri
            .as_deref()
            .ok_or_else(|| invalid!("inputDirURI: is required"))?
            .trim();
        let own = files
            .input_storage
            .as_deref()
            .map(|name| location(&resolver.get(name)?, resolver))
            .transpose()
            .at("inputStorage")?;
        let base = own.as_ref().unwrap_or(archive);
        let path = uri
            .strip_prefix("file://")
            .or(uri.strip_prefix("file:"))
            .or((!uri.contains(':') && !uri.is_empty()).then_some(uri));
        let location = match (Location::of_bucket(uri, Some(base)), path, base) {
            (Some(bucket), ..) => bucket,
            (_, Some(path), _) if !resolver.in_cluster() => Location::Directory(path.into()),
            (_, Some(path), Location::Directory(mount))
                if PathBuf::from(path).starts_with(mount) =>
            {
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
        let format = Format::parse(files.input_format.as_deref(), files.delimiter.as_deref())?;
        Ok(InputSettings {
            location,
            format,
            encoding: encoding_named(files.encoding.as_deref(), format)?,
        })
    }

    pub async fn open(&self) -> Result<InputDirectory> {
        if let Location::Directory(path) = &self.location
            && !path.is_dir()
        {
            return Err(failure!(
                MissingReference,
                "inputDirURI: {} is not a directory",
                path.display()
            ));
        }
        Ok(InputDirectory {
            store: self.location.open().await?,
            format: self.format,
            encoding: self.encoding,
        })
    }
}
