//! `segmentry crds`.

use std::path::PathBuf;

use super::output::print;
use crate::error::{At, Result, failure};

#[derive(clap::Args)]
pub struct Crds {
    /// Write a file for each kind into this directory instead
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Print the API reference, as Markdown, instead
    #[arg(long, conflicts_with = "dir")]
    reference: bool,
}

impl Crds {
    pub fn execute(self) -> Result<()> {
        if self.reference {
            return print(crate::api::reference().trim_end());
        }
        for crd in crate::api::crds() {
            let yaml =
                serde_saphyr::to_string(&crd).map_err(|error| failure!(Environment, "{error}"))?;
            match &self.dir {
                Some(dir) => {
                    let path = dir.join(format!("{}.yaml", crd.spec.names.plural));
                    std::fs::create_dir_all(dir)
                        .and_then(|()| std::fs::write(&path, yaml))
                        .at(path.display())?;
                }
                None => print(format_args!("---\n{}", yaml.trim_end()))?,
            }
        }
        Ok(())
    }
}
