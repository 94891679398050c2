//! Which tasks a request is about, among those that its caller may see.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::StatusCode;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;

use super::caller::{Access, Caller};
use super::reply::Refusal;
use crate::api::repeated_task_kinds;
use crate::error::Result;
use crate::support::text::{list_some, suggest};
use crate::table::pinot::{base_name, unwrap_typed};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamespaceFilter {
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub struct TaskFilter<'a> {
    pub namespace: Option<&'a str>,
    pub table: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl TaskFilter<'_> {
    /// None if it chooses all the tasks of a namespace.
    pub fn in_words(&self) -> Option<String> {
        let named = self.name.map(|name| format!("named `{name}`"));
        named.or(self.table.map(|table| format!("for the table `{table}`")))
    }
}

pub fn check_kind(kind: &str) -> Result<&'static str, Refusal> {
    let known = repeated_task_kinds().find(|known| *known == kind);
    known.ok_or_else(|| {
        Refusal::not_found(format!(
            "there is no task type `{kind}`{}",
            suggest(kind, repeated_task_kinds())
        ))
    })
}

/// The chosen tasks of a kind on which the caller has a right.
pub async fn choose(
    caller: &Caller,
    verb: &str,
    kind: &str,
    choice: TaskFilter<'_>,
) -> Result<Vec<Arc<DynamicObject>>, Refusal> {
    let Access {
        mut allowed,
        denied,
        any,
    } = caller
        .access(verb, check_kind(kind)?, choice.namespace)
        .await?;
    let tables: BTreeSet<_> = (caller.web.operator.cache.objects())
        .filter(|(kind, table)| {
            *kind == "Table" && choice.table.is_some_and(|name| is_called(table, name))
        })
        .map(|(_, table)| (table.namespace(), table.name_any()))
        .collect();
    let is_chosen = |task: &Arc<DynamicObject>| {
        let table = task.data["spec"]["table"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        (choice.table.is_none() || tables.contains(&(task.namespace(), table)))
            && choice.name.is_none_or(|name| task.name_any() == name)
    };
    allowed.retain(is_chosen);
    let namespaces: BTreeSet<_> = allowed.iter().filter_map(|task| task.namespace()).collect();
    if !any {
        return Err(Access::forbidden(verb, kind));
    }
    let Some(asked) = choice.in_words() else {
        return Ok(allowed);
    };
    match namespaces.len() {
        0 if denied.iter().any(is_chosen) => Err(Access::forbidden(verb, kind)),
        0 => Err(Refusal::not_found(format!("there is no {kind} {asked}"))),
        1 => Ok(allowed),
        _ => Err(Refusal::new(
            StatusCode::CONFLICT,
            format!(
                "the namespaces {} each have a {kind} {asked}; add `namespace=`",
                list_some(namespaces, 10, ", ")
            ),
        )),
    }
}

/// A suffix that names a type must be the table's own, so that the two halves of a hybrid table can be told apart.
fn is_called(table: &DynamicObject, name: &str) -> bool {
    let spec = &table.data["spec"];
    let pinot_name = spec["tableConfig"]
        .as_object()
        .and_then(|config| unwrap_typed(config).get("tableName")?.as_str());
    let other_type = if spec["topic"].is_null() {
        "_REALTIME"
    } else {
        "_OFFLINE"
    };
    let names = [
        Some(table.name_any()),
        pinot_name.map(|name| base_name(name).to_owned()),
    ];
    names.contains(&Some(base_name(name).to_owned())) && !name.ends_with(other_type)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_answers_to_both_names_and_only_to_its_own_type() {
        let spec =
            json!({"topic": "t", "tableConfig": {"REALTIME": {"tableName": "orders_REALTIME"}}});
        let table =
            serde_json::from_value(json!({"metadata": {"name": "shop"}, "spec": spec})).unwrap();
        let names = ["shop", "orders", "orders_REALTIME", "orders_OFFLINE", "t"];
        assert_eq!(
            names.map(|name| is_called(&table, name)),
            [true, true, true, false, false]
        );
    }

    #[test]
    fn only_repeated_tasks_are_task_types() {
        assert_eq!(check_kind("SegmentPurgeTask").unwrap(), "SegmentPurgeTask");
        assert_eq!(
            check_kind("Restore").unwrap_err().code,
            StatusCode::NOT_FOUND
        );
        assert!(
            check_kind("SegmentPurgTask")
                .unwrap_err()
                .message
                .ends_with("is it `SegmentPurgeTask`?")
        );
    }
}
