//! `segmentry import`.

use std::path::PathBuf;

use super::output::print;
use super::run::read_text;
use crate::error::{At, Result, failure, invalid};
use crate::import::{Options, convert};
use crate::worker::documents;

#[derive(clap::Args)]
pub struct Import {
    /// Pinot schemas and table configs, or Kannika manifests; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

impl Import {
    pub fn execute(self) -> Result<()> {
        let mut files = Vec::new();
        for path in &self.files {
            let found = read_text(path)
                .and_then(|text| documents(&text))
                .at(path.display())?;
            files.push((path.display().to_string(), found));
        }
        let (manifests, notes) = convert(files, &self.options)?;
        notes.iter().for_each(|note| eprintln!("note: {note}"));
        if manifests.is_empty() {
            return Err(invalid!("the files hold nothing that can be imported"));
        }
        for manifest in manifests {
            // Quotes keep a password exact, where a block would depend on the white space after it.
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            let yaml = serde_saphyr::to_string_with_options(&manifest, options)
                .map_err(|error| failure!(Environment, "{error}"))?;
            print(format_args!("---\n{}", yaml.trim_end_matches('\n')))?;
        }
        Ok(())
    }
}
