//! `segmentry run`.

use std::io::Read;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::output::{Exit, Output, print_json, print_table, progress};
use crate::api::Phase;
use crate::error::{At, Result, invalid};
use crate::support::units::format_size;
use crate::worker::host::{LocalRun, ResourceResult};
use crate::worker::{Host, LARGEST_MANIFEST, Manifests};

#[derive(clap::Args)]
pub struct Run {
    /// YAML or JSON manifests, Secrets included: files, directories, or `-` for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Keep Backups and schedules going until a signal
    #[arg(long)]
    follow: bool,
    /// Also run this task or load, though it is suspended, or a Table's own: `<table>-refresh`, `-purge` or `-merge`
    #[arg(long = "task", value_name = "NAME")]
    tasks: Vec<String>,
    /// The form of the statuses that are printed at the end
    #[arg(short, long, default_value = "text")]
    output: Output,
}

impl Run {
    pub async fn execute(self, stop: CancellationToken) -> Result<Exit> {
        let host = if self.follow {
            Host::Following
        } else {
            Host::Once
        };
        let results = match self.read() {
            Ok(manifests) => run_with_progress(&manifests, host, &self.tasks, stop).await,
            Err(error) => Err(error),
        };
        if self.output == Output::Json {
            print_json(&results.as_deref().unwrap_or_default())?;
        }
        let results = results?;
        if self.output == Output::Text {
            print_results(&results)?;
        }
        // A task that is still waiting has not done its duty, and a script must not take it that it has.
        let unfinished = |result: &&ResourceResult| {
            result.phase() == Phase::Failed
                || (!self.follow
                    && !result.is_suspended()
                    && matches!(result.phase(), Phase::Running | Phase::Pending))
        };
        let failures = results
            .iter()
            .filter(unfinished)
            .inspect(|result| eprintln!("error: {}: {}", result.label(), message(result)));
        Ok(if failures.count() == 0 {
            Exit::Success
        } else {
            Exit::Failure
        })
    }

    fn read(&self) -> Result<Manifests> {
        let mut manifests = Manifests::default();
        for given in &self.files {
            let mut paths = vec![given.clone()];
            if given.is_dir() {
                paths = std::fs::read_dir(given)
                    .at(given.display())?
                    .flatten()
                    .map(|entry| entry.path())
                    .collect();
                paths.retain(|path| {
                    path.extension().is_some_and(|extension| {
                        ["yaml", "yml", "json"]
                            .iter()
                            .any(|known| extension.eq_ignore_ascii_case(known))
                    })
                });
                paths.sort();
            }
            paths.iter().try_for_each(|path| {
                read_text(path)
                    .and_then(|text| manifests.add_text(&text))
                    .at(path.display())
            })?;
        }
        if manifests.order.is_empty() {
            Err(invalid!("the files hold no Segmentry resource"))
        } else {
            Ok(manifests)
        }
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    if source.take(LARGEST_MANIFEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST_MANIFEST {
        return Err(invalid!(
            "it is larger than {}",
            format_size(LARGEST_MANIFEST)
        ));
    }
    String::from_utf8(bytes).map_err(|_| invalid!("it is not UTF-8; save it as UTF-8"))
}

fn message(result: &ResourceResult) -> &str {
    result.status["message"].as_str().unwrap_or_default()
}

pub async fn run_with_progress(
    manifests: &Manifests,
    host: Host,
    tasks: &[String],
    stop: CancellationToken,
) -> Result<Vec<ResourceResult>> {
    let bar = progress("{spinner} {elapsed} {wide_msg}");
    let observe = |result: &ResourceResult| {
        bar.set_message(format!("{}: {}", result.label(), message(result)))
    };
    LocalRun::new(manifests, host, stop, &observe)
        .run(tasks)
        .await
}

pub fn print_results(results: &[ResourceResult]) -> Result<()> {
    let mut rows = vec![["RESOURCE", "PHASE", "MESSAGE"].map(str::to_owned).to_vec()];
    for result in results {
        rows.push(vec![
            result.label(),
            format!("{:?}", result.phase()),
            message(result).into(),
        ]);
        for condition in result.status["conditions"].as_array().into_iter().flatten() {
            let text = |field: &str| condition[field].as_str().unwrap_or_default();
            if !["Ready", "Complete", "Failed"].contains(&text("type"))
                && !text("message").is_empty()
            {
                rows.push(vec![
                    String::new(),
                    String::new(),
                    format!("{}: {}", text("reason"), text("message")),
                ]);
            }
        }
    }
    print_table(&rows)
}
