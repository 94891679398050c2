//! Says when small segments pile up, and nothing is there to merge them.

use kube::ResourceExt;

use crate::api::{Backup, Finding, MergeRollupTask, Table};
use crate::support::text::list_some;
use crate::worker::resolve::{Catalog, selection};

pub fn finding(backup: &Backup, fragmented: &[String], catalog: &Catalog) -> Finding {
    let tasks = if fragmented.is_empty() {
        Vec::new()
    } else {
        catalog.all::<MergeRollupTask>()
    };
    let covers = |task: &MergeRollupTask, topic: &String| {
        let spec = &task.spec;
        let is_chosen = spec
            .topic_selectors
            .as_ref()
            .is_none_or(|selectors| selection(selectors).is_ok_and(|chosen| chosen.chooses(topic)));
        let is_its_table = |name: &String| {
            catalog.get::<Table>(name).is_ok_and(|table| {
                table.spec.topic.as_ref() == Some(topic) && table.spec.storage == backup.spec.sink
            })
        };
        !spec.timing.suspend
            && ((spec.backup == Some(backup.name_any()) && is_chosen)
                || spec.table.as_ref().is_some_and(is_its_table))
    };
    let uncovered = fragmented
        .iter()
        .filter(|topic| !tasks.iter().any(|task| covers(task, topic)));
    let topics = Some(list_some(
        uncovered.map(|topic| format!("`{topic}`")),
        10,
        ", ",
    ))
    .filter(|topics| !topics.is_empty());
    let advice = |topics| {
        format!(
            "small segments pile up in {topics}, and each costs every restore and purge a request; add a MergeRollupTask with `backup: {}`",
            backup.name_any()
        )
    };
    Finding::warning("SmallSegments", topics.map(advice))
}
