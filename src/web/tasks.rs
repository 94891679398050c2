//! The read routes of Pinot's task API. What Pinot calls a task is a run here.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::Path;
use kube::api::DynamicObject;
use serde_json::json;

use super::caller::{Access, Caller};
use super::choice::{NamespaceFilter, TaskFilter, choose};
use super::reply::{Parameters, Refusal, Reply};
use crate::api::{ResourceView, Run, repeated_task_kinds};
use crate::error::Result;

/// Kubernetes names have no underscore, so this can be taken apart again.
pub fn run_name(task: &ResourceView, number: &str) -> String {
    format!(
        "Task_{}_{}_{}_{number}",
        task.kind,
        task.namespace(),
        task.name()
    )
}

pub fn is_number(request: &str) -> bool {
    request.parse::<u64>().is_ok()
}

fn run_states(kind: &str, tasks: &[Arc<DynamicObject>]) -> BTreeMap<String, &'static str> {
    let mut states = BTreeMap::new();
    for task in tasks.iter().map(|task| ResourceView::new(kind, task)) {
        for run in task.runs() {
            let number = run.request.clone().filter(|request| is_number(request));
            let state = match run {
                Run {
                    failure: Some(_), ..
                } => "FAILED",
                Run {
                    completion_time: Some(_),
                    ..
                } => "COMPLETED",
                _ => "IN_PROGRESS",
            };
            states.insert(
                run_name(&task, &number.unwrap_or(run.started_at().to_string())),
                state,
            );
        }
        let waiting = task.waiting_request().filter(|request| is_number(request));
        states.extend(waiting.map(|request| (run_name(&task, request), "NOT_STARTED")));
    }
    states
}

async fn read(
    caller: &Caller,
    kind: &str,
    table: Option<&str>,
    within: &NamespaceFilter,
) -> Result<Vec<Arc<DynamicObject>>, Refusal> {
    choose(
        caller,
        "get",
        kind,
        TaskFilter {
            namespace: within.namespace.as_deref(),
            table,
            name: None,
        },
    )
    .await
}

pub async fn types(caller: Caller, Parameters(within): Parameters<NamespaceFilter>) -> Reply {
    for kind in repeated_task_kinds() {
        if caller
            .access("get", kind, within.namespace.as_deref())
            .await?
            .any
        {
            return Ok(Json(repeated_task_kinds().collect()));
        }
    }
    Err(Access::forbidden("get", "task"))
}

pub async fn names(
    caller: Caller,
    Path(kind): Path<String>,
    Parameters(within): Parameters<NamespaceFilter>,
) -> Reply {
    Ok(Json(
        run_states(&kind, &read(&caller, &kind, None, &within).await?)
            .into_keys()
            .collect(),
    ))
}

pub async fn states(
    caller: Caller,
    Path(kind): Path<String>,
    Parameters(within): Parameters<NamespaceFilter>,
) -> Reply {
    Ok(Json(json!(run_states(
        &kind,
        &read(&caller, &kind, None, &within).await?
    ))))
}

pub async fn queue_state(
    caller: Caller,
    Path(kind): Path<String>,
    Parameters(within): Parameters<NamespaceFilter>,
) -> Reply {
    let tasks = read(&caller, &kind, None, &within).await?;
    let stopped = !tasks.is_empty()
        && tasks
            .iter()
            .all(|task| ResourceView::new(&kind, task).is_suspended());
    Ok(Json(json!(if stopped { "STOPPED" } else { "IN_PROGRESS" })))
}

pub async fn table_states(
    caller: Caller,
    Path((kind, table)): Path<(String, String)>,
    Parameters(within): Parameters<NamespaceFilter>,
) -> Reply {
    Ok(Json(json!(run_states(
        &kind,
        &read(&caller, &kind, Some(&table), &within).await?
    ))))
}

pub async fn run_state(
    caller: Caller,
    Path(run): Path<String>,
    Parameters(within): Parameters<NamespaceFilter>,
) -> Reply {
    let unknown = || {
        Refusal::not_found(format!(
            "`{run}` is not among the last ten runs of any task"
        ))
    };
    let ["Task", kind, namespace, name, _] = run.split('_').collect::<Vec<_>>()[..] else {
        return Err(unknown());
    };
    if within.namespace.is_some_and(|asked| asked != namespace) {
        return Err(unknown());
    }
    let choice = TaskFilter {
        namespace: Some(namespace),
        table: None,
        name: Some(name),
    };
    let tasks = choose(&caller, "get", kind, choice).await?;
    // The cache may not have a trigger that was accepted a moment ago, perhaps by another replica.
    let latest = caller
        .web
        .operator
        .read(kind, namespace, name)
        .await?
        .map_or(tasks, |task| vec![task.into()]);
    run_states(kind, &latest)
        .get(&run)
        .map(|state| Json(json!(state)))
        .ok_or_else(unknown)
}

pub async fn metadata(
    caller: Caller,
    Path((kind, table)): Path<(String, String)>,
    Parameters(within): Parameters<NamespaceFilter>,
) -> Reply {
    let tasks = read(&caller, &kind, Some(&table), &within).await?;
    let files = |field: &str| -> Vec<_> {
        tasks
            .iter()
            .filter_map(|task| task.data["status"][field].as_array())
            .flatten()
            .cloned()
            .collect()
    };
    let watermark = |task: &Arc<DynamicObject>| {
        let last_start = || {
            ResourceView::new(&kind, task)
                .status
                .run
                .as_ref()
                .map(Run::started_at)
        };
        task.data["status"]["watermarkStartTimeMs"]
            .as_i64()
            .or_else(last_start)
    };
    let lists = match kind.as_str() {
        "SegmentPurgeTask" => json!({
            "processed.input.files": files("processedInputFiles"),
            "processing.input.files": files("processingInputFiles"),
        }),
        _ => json!({}),
    };
    let simple = json!({"watermark.start.time.ms": tasks.iter().filter_map(watermark).max().unwrap_or(0).to_string()});
    Ok(Json(
        json!({"id": table, "simpleFields": simple, "listFields": lists, "mapFields": {}}),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_named_by_their_request_or_else_their_start() {
        let time = "2026-01-01T00:00:00Z";
        let run = |id: &str, more: serde_json::Value| {
            let mut run = json!({"id": id, "trigger": "spec", "startTime": time, "stage": "Plan", "summary": ""});
            run.as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            run
        };
        let failure = json!({"reason": "Damaged", "message": ""});
        let status = json!({
            "recentRuns": [
                run("1-a", json!({"completionTime": time, "request": "not a number"})),
                run("2-a", json!({"completionTime": time, "failure": failure})),
            ],
            "run": run("3-a", json!({"request": "30"})),
            "handled": {"trigger": "30"},
        });
        let metadata = json!({"name": "gdpr", "namespace": "shop", "annotations": {"segmentry.io/trigger": "40"}});
        let task = serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap();

        let expected = [
            ("1", "COMPLETED"),
            ("2", "FAILED"),
            ("30", "IN_PROGRESS"),
            ("40", "NOT_STARTED"),
        ];
        let expected = expected
            .map(|(number, state)| (format!("Task_SegmentPurgeTask_shop_gdpr_{number}"), state));
        assert_eq!(run_states("SegmentPurgeTask", &[task]), expected.into());
    }
}
