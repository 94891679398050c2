//! Writer schemas, as an archive keeps them.

use serde::{Deserialize, Serialize};

/// A schema from a registry, with all that it refers to, so that the archive needs no registry.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct WriterSchema {
    pub id: u32,
    /// AVRO, PROTOBUF or JSON.
    pub format: String,
    pub text: String,
    /// Each comes after those that it refers to.
    pub references: Vec<SchemaReference>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct SchemaReference {
    pub name: String,
    pub text: String,
}
