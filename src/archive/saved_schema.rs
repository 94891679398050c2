//! A writer schema in a table's list. An id means something only in one generation of the topic and one registry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::table::decode::WriterSchema;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedSchema {
    /// None if it was not recorded. [`SchemaOrigins`] then says what is known.
    #[serde(default)]
    pub generation: Option<usize>,
    /// The next segment's id when it was saved. A second schema for one id has no bearing on earlier segments.
    #[serde(default)]
    pub from_segment: u64,
    #[serde(flatten)]
    pub schema: WriterSchema,
}

/// Which generations the schemas that name none belong to.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SchemaOrigins {
    /// They are among this many of the first, and only the records can say more.
    Among(usize),
    /// By id. One that several generations use is left out, since any of them may be the one that it was fetched for.
    Known(BTreeMap<String, usize>),
}

impl Default for SchemaOrigins {
    fn default() -> SchemaOrigins {
        SchemaOrigins::Known(BTreeMap::new())
    }
}
