//! The flags of `segmentry import`.

use super::output::kubernetes_name;

#[derive(clap::Args)]
pub struct Options {
    /// The Storage that is to hold Pinot's tables [default: archive]
    #[arg(long, value_name = "NAME", value_parser = kubernetes_name)]
    pub(super) storage: Option<String>,
    /// Where an OFFLINE table's files are; `{table}` stands for its Pinot name
    #[arg(long, value_name = "URI")]
    pub(super) input_dir: Option<String>,
    /// The format of those files: CSV, JSON, AVRO or PARQUET
    #[arg(long, value_name = "FORMAT")]
    pub(super) input_format: Option<String>,
    /// The namespace of every manifest
    #[arg(short, long, value_name = "NAME", value_parser = kubernetes_name)]
    pub(super) namespace: Option<String>,
}

impl Options {
    pub(super) fn storage(&self) -> &str {
        self.storage.as_deref().unwrap_or("archive")
    }
}
