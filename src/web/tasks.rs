//! The read routes of Pinot's task API. What Pinot calls a task is a run here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::json;

use super::caller::{Access, Caller};
use super::reply::{Parameters, Refusal, Reply};
use crate::api::{Observed, Run, TASK_KINDS};
use crate::table::pinot::{base_name, unwrap_typed};
use crate::text::{list_some, suggest};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Within {
    pub namespace: Option<String>,
}

/// Which tasks a request is about.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub namespace: Option<&'a str>,
    pub table: Option<&'a str>,
    pub name: Option<&'a str>,
}

pub fn check_kind(kind: &str) -> Result<&'static str, Refusal> {
    let known = TASK_KINDS.into_iter().find(|known| *known == kind);
    known.ok_or_else(|| Refusal::not_found(format!("there is no task type `{kind}`{}", suggest(kind, TASK_KINDS))))
}

/// The chosen tasks of a kind on which the caller has a right.
pub async fn choose(
    caller: &Caller,
    verb: &str,
    kind: &str,
    choice: Choice<'_>,
) -> Result<Vec<Arc<DynamicObject>>, Refusal> {
    let Access { mut allowed, denied, any } = caller.access(verb, check_kind(kind)?, choice.namespace).await?;
    let tables: BTreeSet<_> = (caller.web.operator.cache.objects())
        .filter(|(kind, table)| *kind == "Table" && choice.table.is_some_and(|name| is_called(table, name)))
        .map(|(_, table)| (table.namespace(), table.name_any()))
        .collect();
    let is_chosen = |task: &Arc<DynamicObject>| {
        let table = task.data["spec"]["table"].as_str().unwrap_or_default().to_owned();
        (choice.table.is_none() || tables.contains(&(task.namespace(), table)))
            && choice.name.is_none_or(|name| task.name_any() == name)
    };
    allowed.retain(is_chosen);
    let namespaces: BTreeSet<_> = allowed.iter().filter_map(|task| task.namespace()).collect();
    let asked = match (choice.table, choice.name) {
        _ if !any => return Err(Access::forbidden(verb, kind)),
        (None, None) => return Ok(allowed),
        (_, Some(name)) => format!("named `{name}`"),
        (Some(table), None) => format!("for the table `{table}`"),
    };
    match namespaces.len() {
        0 if denied.iter().any(is_chosen) => Err(Access::forbidden(verb, kind)),
        0 => Err(Refusal::not_found(format!("there is no {kind} {asked}"))),
        1 => Ok(allowed),
        _ => Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("the namespaces {} each have a {kind} {asked}; add `namespace=`", list_some(namespaces, 10, ", ")),
        )),
    }
}

/// A suffix that names a type must be the table's own, so that the two halves of a hybrid table can be told apart.
fn is_called(table: &DynamicObject, name: &str) -> bool {
    let spec = &table.data["spec"];
    let pinot_name = spec["tableConfig"].as_object().and_then(|config| unwrap_typed(config).get("tableName")?.as_str());
    let other_type = if spec["topic"].is_null() { "_REALTIME" } else { "_OFFLINE" };
    let names = [Some(table.name_any()), pinot_name.map(|name| base_name(name).to_owned())];
    names.contains(&Some(base_name(name).to_owned())) && !name.ends_with(other_type)
}

/// Kubernetes names have no underscore, so this can be taken apart again.
pub fn run_name(task: &Observed, number: &str) -> String {
    format!("Task_{}_{}_{}_{number}", task.kind, task.namespace(), task.name())
}

pub fn is_number(request: &str) -> bool {
    request.parse::<u64>().is_ok()
}

fn run_states(kind: &str, tasks: &[Arc<DynamicObject>]) -> BTreeMap<String, &'static str> {
    let mut states = BTreeMap::new();
    for task in tasks.iter().map(|task| Observed::new(kind, task)) {
        for run in task.runs() {
            let number = run.request.clone().filter(|request| is_number(request));
            let state = match run {
                Run { failure: Some(_), .. } => "FAILED",
                Run { completion_time: Some(_), .. } => "COMPLETED",
                _ => "IN_PROGRESS",
            };
            states.insert(run_name(&task, &number.unwrap_or(run.started_at().to_string())), state);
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
    within: &Within,
) -> Result<Vec<Arc<DynamicObject>>, Refusal> {
    choose(caller, "get", kind, Choice { namespace: within.namespace.as_deref(), table, name: None }).await
}

pub async fn types(caller: Caller, Parameters(within): Parameters<Within>) -> Reply {
    for kind in TASK_KINDS {
        if caller.access("get", kind, within.namespace.as_deref()).await?.any {
            return Ok(Json(json!(TASK_KINDS)));
        }
    }
    Err(Access::forbidden("get", "task"))
}

pub async fn names(caller: Caller, Path(kind): Path<String>, Parameters(within): Parameters<Within>) -> Reply {
    Ok(Json(run_states(&kind, &read(&caller, &kind, None, &within).await?).into_keys().collect()))
}

pub async fn states(caller: Caller, Path(kind): Path<String>, Parameters(within): Parameters<Within>) -> Reply {
    Ok(Json(json!(run_states(&kind, &read(&caller, &kind, None, &within).await?))))
}

pub async fn queue_state(caller: Caller, Path(kind): Path<String>, Parameters(within): Parameters<Within>) -> Reply {
    let tasks = read(&caller, &kind, None, &within).await?;
    let stopped = !tasks.is_empty() && tasks.iter().all(|task| Observed::new(&kind, task).is_suspended());
    Ok(Json(json!(if stopped { "STOPPED" } else { "IN_PROGRESS" })))
}

pub async fn table_states(
    caller: Caller,
    Path((kind, table)): Path<(String, String)>,
    Parameters(within): Parameters<Within>,
) -> Reply {
    Ok(Json(json!(run_states(&kind, &read(&caller, &kind, Some(&table), &within).await?))))
}

pub async fn run_state(caller: Caller, Path(run): Path<String>, Parameters(within): Parameters<Within>) -> Reply {
    let unknown = || Refusal::not_found(format!("`{run}` is not among the last ten runs of any task"));
    let ["Task", kind, namespace, name, _] = run.split('_').collect::<Vec<_>>()[..] else { return Err(unknown()) };
    if within.namespace.is_some_and(|asked| asked != namespace) {
        return Err(unknown());
    }
    let choice = Choice { namespace: Some(namespace), table: None, name: Some(name) };
    let tasks = choose(&caller, "get", kind, choice).await?;
    // The cache may not have a trigger that was accepted a moment ago, perhaps by another replica.
    let latest = caller.web.operator.read(kind, namespace, name).await?.map_or(tasks, |task| vec![task.into()]);
    run_states(kind, &latest).get(&run).map(|state| Json(json!(state))).ok_or_else(unknown)
}

pub async fn metadata(
    caller: Caller,
    Path((kind, table)): Path<(String, String)>,
    Parameters(within): Parameters<Within>,
) -> Reply {
    let tasks = read(&caller, &kind, Some(&table), &within).await?;
    let files = |field: &str| -> Vec<_> {
        tasks.iter().filter_map(|task| task.data["status"][field].as_array()).flatten().cloned().collect()
    };
    let watermark = |task: &Arc<DynamicObject>| {
        let last_start = || Observed::new(&kind, task).status.run.as_ref().map(Run::started_at);
        task.data["status"]["watermarkStartTimeMs"].as_i64().or_else(last_start)
    };
    let lists = match kind.as_str() {
        "SegmentPurgeTask" => json!({
            "processed.input.files": files("processedInputFiles"),
            "processing.input.files": files("processingInputFiles"),
        }),
        _ => json!({}),
    };
    let simple = json!({"watermark.start.time.ms": tasks.iter().filter_map(watermark).max().unwrap_or(0).to_string()});
    Ok(Json(json!({"id": table, "simpleFields": simple, "listFields": lists, "mapFields": {}})))
}
