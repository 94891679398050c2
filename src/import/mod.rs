//! Turns Pinot table configs and Kannika manifests into this API's manifests, and names what it leaves behind.

mod client;
mod kannika;
mod output;
mod part;
mod pinot;

use serde_json::Value as Json;

use self::output::{Output, kubernetes_name};
use self::part::{Notes, Part};
use crate::error::{Result, invalid};

#[derive(clap::Args)]
pub struct Options {
    /// The Storage that is to hold Pinot's tables [default: archive]
    #[arg(long, value_name = "NAME", value_parser = kubernetes_name)]
    storage: Option<String>,
    /// Where an OFFLINE table's files are; `{table}` stands for its Pinot name
    #[arg(long, value_name = "URI")]
    input_dir: Option<String>,
    /// The format of those files: CSV, JSON, AVRO or PARQUET
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<String>,
    /// The namespace of every manifest
    #[arg(short, long, value_name = "NAME", value_parser = kubernetes_name)]
    namespace: Option<String>,
}

impl Options {
    fn storage(&self) -> &str {
        self.storage.as_deref().unwrap_or("archive")
    }
}

/// Takes each file's name and documents. Gives the manifests, and notes that never hold a secret.
pub fn convert(files: Vec<(String, Vec<Json>)>, options: &Options) -> Result<(Vec<Json>, Vec<String>)> {
    let notes = Notes::default();
    let mut output = Output { manifests: Vec::new(), namespace: options.namespace.clone() };
    let (mut tables, mut resources) = (pinot::Tables::default(), kannika::Resources::default());
    for (file, documents) in files {
        if documents.is_empty() {
            return Err(invalid!("{file}: it is empty"));
        }
        for document in documents {
            let is_resource = document.get("apiVersion").is_some();
            let part = Part::new(format!("{file}: "), document, &notes);
            if is_resource { resources.add(part)? } else { tables.add(part)? }
        }
    }
    resources.convert(&mut output)?;
    tables.convert(options, &mut output)?;

    let has_table =
        |field: &str| output.manifests.iter().any(|found| found["kind"] == "Table" && !found["spec"][field].is_null());
    let flags = [
        ("--storage", &options.storage, "storage", "Pinot table"),
        ("--input-dir", &options.input_dir, "input", "OFFLINE table"),
        ("--input-format", &options.input_format, "input", "OFFLINE table"),
    ];
    for (flag, value, field, user) in flags {
        if value.is_some() && !has_table(field) {
            notes.add(format!("{flag}: not used, because there is no {user}"));
        }
    }
    output.check(options.storage(), &notes)?;
    Ok((output.manifests, notes.all()))
}
