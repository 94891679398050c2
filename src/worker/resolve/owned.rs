//! The tasks that a Table's `taskTypeConfigsMap` asks for.

use kube::{Resource, ResourceExt};
use serde_json::{Value as Json, json};

use super::catalog::ResourceKey;
use crate::api::{
    InputFiles, MergeRollupTask, MergeRollupTaskSpec, RefreshSegmentTask, RefreshSegmentTaskSpec,
    SegmentPurgeTask, SegmentPurgeTaskSpec, Size, Table, Task, Timing,
};
use crate::error::Result;
use crate::table::pinot::{MergeSettings, PurgeSettings, RefreshSettings};

/// A task that a Table may own.
pub struct OwnedTask {
    pub key: ResourceKey,
    /// None if the Table does not ask for it.
    pub manifest: Option<Json>,
    pub timing: Option<Timing>,
}

/// Inline keys stay in the Table, where the worker reads them.
pub fn owned_tasks(table: &Table) -> Result<Vec<OwnedTask>> {
    let tasks = table.pinot()?.tasks;
    Ok(vec![
        owned(table, "refresh", |name| {
            Some(RefreshSegmentTask::new(
                name,
                refresh_spec(table, tasks.refresh?),
            ))
        }),
        owned(table, "purge", |name| {
            Some(SegmentPurgeTask::new(name, purge_spec(table, tasks.purge?)))
        }),
        owned(table, "merge", |name| {
            Some(MergeRollupTask::new(name, merge_spec(table, tasks.merge?)))
        }),
    ])
}

fn owned<T: Task>(table: &Table, suffix: &str, build: impl FnOnce(&str) -> Option<T>) -> OwnedTask {
    let name = format!("{}-{suffix}", table.name_any());
    let mut task = build(&name);
    if let Some(task) = &mut task {
        let mut owner = table.clone();
        owner.metadata.uid.get_or_insert_default();
        task.meta_mut().namespace = table.namespace();
        task.meta_mut().owner_references =
            Some(owner.controller_owner_ref(&()).into_iter().collect());
    }
    OwnedTask {
        key: ResourceKey::of::<T>(&name),
        timing: task.as_ref().and_then(|task| task.timing().cloned()),
        manifest: task.map(|task| json!(task)),
    }
}

fn refresh_spec(table: &Table, settings: RefreshSettings) -> RefreshSegmentTaskSpec {
    RefreshSegmentTaskSpec {
        table: table.name_any(),
        timing: Timing {
            schedule: settings.schedule,
            ..Timing::default()
        },
        table_max_num_tasks: settings.most_pods,
        pod: table.spec.pod.clone(),
        ..RefreshSegmentTaskSpec::default()
    }
}

fn merge_spec(table: &Table, settings: MergeSettings) -> MergeRollupTaskSpec {
    MergeRollupTaskSpec {
        table: Some(table.name_any()),
        bucket_time_period: settings.bucket,
        buffer_time_period: settings.buffer,
        timing: Timing {
            schedule: settings.schedule,
            ..Timing::default()
        },
        table_max_num_tasks: settings.most_pods,
        pod: table.spec.pod.clone(),
        ..MergeRollupTaskSpec::default()
    }
}

fn purge_spec(table: &Table, settings: PurgeSettings) -> SegmentPurgeTaskSpec {
    SegmentPurgeTaskSpec {
        table: Some(table.name_any()),
        input: InputFiles {
            encoding: None,
            input_dir_uri: Some(settings.input_dir),
            input_format: settings.input_format,
            delimiter: settings.delimiter,
            input_storage: None,
        },
        max_input_files: settings.most_files,
        max_input_size: settings.most_bytes.map(Size::Bytes),
        timing: Timing {
            schedule: settings.schedule,
            ..Timing::default()
        },
        table_max_num_tasks: settings.most_pods,
        pod: table.spec.pod.clone(),
        ..SegmentPurgeTaskSpec::default()
    }
}
