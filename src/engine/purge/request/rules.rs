//! How a request file is to be read.

use std::collections::BTreeSet;
use std::fs::File;

use encoding_rs::Encoding;
use serde::Serialize;

use crate::archive::FileVersion;
use crate::input::{FolderField, Format};

pub struct RequestFile {
    pub version: FileVersion,
    pub content: File,
    pub folders: Vec<FolderField>,
    pub format: Format,
    pub encoding: &'static Encoding,
}

/// How the cells of a row name a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Combine {
    /// Only together.
    #[default]
    All,
    /// Each by itself.
    Any,
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Rules {
    pub combine: Combine,
    /// Field names, in lower case.
    pub ignore_case: BTreeSet<String>,
}

impl Rules {
    pub fn ignores_case(&self, field: &str) -> bool {
        self.ignore_case.contains(&field.to_lowercase())
    }
}
