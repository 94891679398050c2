//! Turns Pinot table configs and Kannika manifests into this API's manifests, and names what it leaves behind.

mod client;
mod kannika;
mod options;
mod output;
mod part;
mod pinot;

use serde_json::Value as Json;

pub use self::options::Options;
use self::output::Output;
use self::part::{Notes, Part};
use crate::error::{Result, invalid};

/// Takes each file's name and documents. Gives the manifests, and notes that never hold a secret.
pub fn convert(
    files: Vec<(String, Vec<Json>)>,
    options: &Options,
) -> Result<(Vec<Json>, Vec<String>)> {
    let notes = Notes::default();
    let mut output = Output {
        manifests: Vec::new(),
        namespace: options.namespace.clone(),
    };
    let (mut tables, mut resources) = (pinot::Tables::default(), kannika::Resources::default());
    for (file, documents) in files {
        if documents.is_empty() {
            return Err(invalid!("{file}: it is empty"));
        }
        for document in documents {
            let is_resource = document.get("apiVersion").is_some();
            let part = Part::new(format!("{file}: "), document, &notes);
            if is_resource {
                resources.add(part)?
            } else {
                tables.add(part)?
            }
        }
    }
    resources.convert(&mut output)?;
    tables.convert(options, &mut output)?;

    let has_table = |field: &str| {
        output
            .manifests
            .iter()
            .any(|found| found["kind"] == "Table" && !found["spec"][field].is_null())
    };
    let flags = [
        ("--storage", &options.storage, "storage", "Pinot table"),
        ("--input-dir", &options.input_dir, "input", "OFFLINE table"),
        (
            "--input-format",
            &options.input_format,
            "input",
            "OFFLINE table",
        ),
    ];
    for (flag, value, field, user) in flags {
        if value.is_some() && !has_table(field) {
            notes.add(format!("{flag}: not used, because there is no {user}"));
        }
    }
    output.check(options.storage(), &notes)?;
    Ok((output.manifests, notes.all()))
}
