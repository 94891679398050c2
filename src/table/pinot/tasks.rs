//! `task.taskTypeConfigsMap`: the tasks that a Table owns.

use super::section::Section;
use crate::error::Result;

#[derive(Default)]
pub struct Tasks {
    pub refresh: Option<RefreshSettings>,
    pub purge: Option<PurgeSettings>,
}

pub struct RefreshSettings {
    pub schedule: Option<String>,
    pub most_pods: Option<i32>,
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
