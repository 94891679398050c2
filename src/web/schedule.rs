//! `POST /tasks/schedule`: starts runs, by the same annotation that kubectl would set.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::caller::Caller;
use super::choice::{TaskFilter, check_kind, choose};
use super::reply::{Parameters, Refusal, Reply};
use super::tasks::{is_number, run_name};
use crate::api::{ResourceView, repeated_task_kinds, trigger_patch};
use crate::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScheduleQuery {
    task_type: Option<String>,
    table_name: Option<String>,
    task_name: Option<String>,
    namespace: Option<String>,
}

pub async fn serve(caller: Caller, Parameters(asked): Parameters<ScheduleQuery>) -> Reply {
    let choice = TaskFilter {
        namespace: asked.namespace.as_deref(),
        table: asked.table_name.as_deref(),
        name: asked.task_name.as_deref(),
    };
    let kinds = asked
        .task_type
        .as_deref()
        .map(check_kind)
        .transpose()?
        .map_or_else(|| repeated_task_kinds().collect(), |kind| vec![kind]);
    // Everything is chosen before anything is started, so that a refused request starts nothing.
    let (mut chosen, mut refusals) = (Vec::new(), Vec::new());
    for kind in kinds {
        match choose(&caller, "patch", kind, choice).await {
            Ok(tasks) => chosen.push((kind, tasks)),
            Err(refusal)
                if matches!(refusal.code, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) =>
            {
                refusals.push(refusal)
            }
            Err(refusal) => return Err(refusal),
        }
    }
    if let Some(refusal) = refusals
        .into_iter()
        .min_by_key(|refusal| refusal.code)
        .filter(|_| chosen.is_empty())
    {
        return Err(match choice.in_words() {
            Some(words) if asked.task_type.is_none() && refusal.code == StatusCode::NOT_FOUND => {
                Refusal::not_found(format!("there is no task {words}"))
            }
            _ => refusal,
        });
    }
    let (mut answer, mut errors) = (json!({}), Vec::new());
    for (kind, tasks) in chosen {
        let mut names = Vec::new();
        for task in tasks.iter().map(|task| ResourceView::new(kind, task)) {
            if task.is_suspended() && choice.table.or(choice.name).is_none() {
                continue;
            }
            match trigger(&caller, &task).await {
                Ok(name) => names.push(name),
                Err(refusal) => errors.push(format!(
                    "{}/{}: {}",
                    task.namespace(),
                    task.name(),
                    refusal.message
                )),
            }
        }
        answer[kind] = names.join(",").into();
    }
    (answer["generationErrors"], answer["schedulingErrors"]) =
        ("".into(), errors.join("; ").into());
    Ok(Json(answer))
}

async fn trigger(caller: &Caller, task: &ResourceView<'_>) -> Result<String, Refusal> {
    // A run that has yet to start answers this request too. A new value would take away its name.
    if let Some(latest) = caller
        .web
        .operator
        .read(task.kind, &task.namespace(), &task.name())
        .await?
        && let Some(waiting) = ResourceView::new(task.kind, &latest)
            .waiting_request()
            .filter(|value| is_number(value))
    {
        return Ok(run_name(task, waiting));
    }
    let (patch, request) = trigger_patch();
    caller.patch(task.kind, task.object, &patch).await?;
    Ok(run_name(task, &request))
}
