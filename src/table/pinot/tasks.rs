//! `task.taskTypeConfigsMap`: the tasks that a Table owns.

use super::section::Section;
use crate::error::{At, Result, invalid};
use crate::support::units::{parse_delay, parse_duration};

#[derive(Default)]
pub struct Tasks {
    pub refresh: Option<RefreshSettings>,
    pub purge: Option<PurgeSettings>,
    pub merge: Option<MergeSettings>,
}

pub struct RefreshSettings {
    pub schedule: Option<String>,
    pub most_pods: Option<i32>,
}

pub struct MergeSettings {
    pub schedule: Option<String>,
    pub most_pods: Option<i32>,
    pub bucket: Option<String>,
    pub buffer: Option<String>,
}

pub struct PurgeSettings {
    pub schedule: Option<String>,
    pub most_pods: Option<i32>,
    pub input_dir: String,
    pub input_format: Option<String>,
    pub delimiter: Option<String>,
    pub most_files: Option<u32>,
    pub most_bytes: Option<u64>,
    pub store: InlineStore,
}

/// S3 settings written in the table config. Only the worker reads them, straight from the Table.
#[derive(Default)]
pub struct InlineStore {
    pub access_key: Option<String>,
    pub secret_key: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
}

pub fn read(config: &mut Section) -> Result<Tasks> {
    config.within("task", |task| {
        task.within("taskTypeConfigsMap", |types| {
            let mut tasks = Tasks::default();
            if types.has("RefreshSegmentTask") {
                tasks.refresh = Some(types.within("RefreshSegmentTask", read_common)?);
            }
            if types.has("SegmentPurgeTask") {
                tasks.purge = Some(types.within("SegmentPurgeTask", read_purge)?);
            }
            if types.has("MergeRollupTask") {
                tasks.merge = Some(types.within("MergeRollupTask", read_merge)?);
            }
            Ok(tasks)
        })
    })
}

fn read_common(task: &mut Section) -> Result<RefreshSettings> {
    let most_pods = task
        .number("tableMaxNumTasks")?
        .or(task.number("table.max.num.tasks")?);
    Ok(RefreshSettings {
        schedule: task.text("schedule")?,
        most_pods,
    })
}

/// Pinot merges in named levels, such as `1day.bucketTimePeriod`. Only the shortest is applied, since retention deletes
/// whole segments. Rollup and dedup are not, since a restore must stay exact.
fn read_merge(task: &mut Section) -> Result<MergeSettings> {
    let RefreshSettings {
        schedule,
        most_pods,
    } = read_common(task)?;
    let mut levels = Vec::new();
    for key in task.keys() {
        if key.ends_with("mergeType")
            && let Some(kind) = task
                .text(&key)?
                .filter(|kind| !kind.eq_ignore_ascii_case("concat"))
        {
            let name = ["rollup", "dedup"]
                .into_iter()
                .find(|name| kind.eq_ignore_ascii_case(name))
                .ok_or_else(|| invalid!("{}: must be concat, rollup or dedup", task.path(&key)))?;
            task.put_back(
                &format!("{key} ({name} is not applied; segments are concatenated)"),
                kind,
            );
        } else if let Some(level) = key.strip_suffix("bucketTimePeriod")
            && let Some(period) = task.text(&key)?
        {
            levels.push((
                parse_duration(&period).at(task.path(&key))?,
                level.to_owned(),
            ));
            task.put_back(&key, period);
        }
    }
    let level = levels
        .into_iter()
        .min()
        .map(|(_, level)| level)
        .unwrap_or_default();
    let key = format!("{level}bufferTimePeriod");
    let buffer = task.text(&key)?;
    buffer
        .as_deref()
        .map(parse_delay)
        .transpose()
        .at(task.path(&key))?;
    Ok(MergeSettings {
        schedule,
        most_pods,
        bucket: task.text(&format!("{level}bucketTimePeriod"))?,
        buffer,
    })
}

fn read_purge(task: &mut Section) -> Result<PurgeSettings> {
    let RefreshSettings {
        schedule,
        most_pods,
    } = read_common(task)?;
    // The scheme of the URI already says which store it is.
    if let Some(class) = task.text("input.fs.className")?
        && !["S3PinotFS", "LocalPinotFS"]
            .iter()
            .any(|known| class.ends_with(known))
    {
        task.put_back("input.fs.className", class);
    }
    Ok(PurgeSettings {
        schedule,
        most_pods,
        input_dir: task.required("inputDirURI")?,
        input_format: task.text("inputFormat")?,
        delimiter: task.text("recordReader.prop.delimiter")?,
        most_files: task
            .number::<std::num::NonZeroU32>("max.num.purge.input.files")?
            .map(u32::from),
        most_bytes: task
            .number::<std::num::NonZeroU64>("max.total.purge.input.file.size")?
            .map(u64::from),
        store: InlineStore {
            access_key: task.text("input.fs.prop.accessKey")?,
            secret_key: task.text("input.fs.prop.secretKey")?,
            region: task.text("input.fs.prop.region")?,
            endpoint: task.text("input.fs.prop.endpoint")?,
        },
    })
}
