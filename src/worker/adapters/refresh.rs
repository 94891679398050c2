//! The worker of a RefreshSegmentTask.

use kube::ResourceExt;
use serde::Deserialize;

use super::adapter::{Adapter, Host, WorkerContext, most_pods, snapshot};
use super::findings::upkeep_findings;
use crate::api::{
    LastRun, Plan, RefreshCounts, RefreshProgress, RefreshSegmentTask, RefreshStatus, Stage, Table,
    TableProgress,
};
use crate::engine::refresh::{Refresh, RefreshState};
use crate::error::{At, Result};
use crate::worker::resolve::{Catalog, ResolvedTable, Resolver, ResourceKey, schedule_of};

pub struct ResolvedRefresh {
    name: String,
    table: ResolvedTable,
    most_pods: u32,
    most_segments: Option<u64>,
}

impl Adapter for RefreshSegmentTask {
    type Resolved = ResolvedRefresh;
    fn resolve(&self, resolver: &Resolver) -> Result<ResolvedRefresh> {
        let spec = &self.spec;
        schedule_of(Some(&spec.timing))?;
        Ok(ResolvedRefresh {
            name: self.name_any(),
            table: resolver
                .get::<Table>(&spec.table)?
                .resolve_table(resolver)
                .at(format_args!("Table `{}`", spec.table))?,
            most_pods: most_pods(spec.table_max_num_tasks, 20),
            most_segments: spec.max_segments_per_run.map(u64::from),
        })
    }

    fn observe(&self, catalog: &Catalog, status: &mut RefreshStatus) -> bool {
        let table = catalog.find(&ResourceKey::of::<Table>(&self.spec.table));
        if let Some(Ok(mut table)) =
            table.map(|table| TableProgress::deserialize(&table.data["status"]))
        {
            // The Table hears of this task's work a little later than the task does.
            status
                .workers
                .values()
                .flat_map(|report| &report.tables)
                .for_each(|own| table.observe(own));
            status.progress.stale_segments = table.archive.stale_segments;
        }
        true
    }

    async fn work(task: ResolvedRefresh, context: &WorkerContext<RefreshProgress>) -> Result<()> {
        let run = &context.run;
        let table = task
            .table
            .define_in(&context.open(&task.table.site).await?)
            .await?
            .table;
        let refresh = Refresh::new(table, &task.name, &run.id, context.stop.clone()).await?;
        let tell = |state: &RefreshState| {
            context.report.tell(|report| {
                (report.progress, report.tables) =
                    (Some(progress(state)), vec![snapshot(&state.head)])
            });
        };
        tell(&refresh.state());
        // Under a limit, the last pod may look further, in place of the segments that failed.
        let planned = run
            .plan
            .filter(|_| run.stage == Stage::Work || task.most_segments.is_none());
        let stale = refresh
            .stale(
                planned.map_or(u64::MAX, |plan| plan.segments_below),
                context.share,
            )
            .await?;
        let most = task
            .most_segments
            .filter(|_| run.stage != Stage::Work)
            .unwrap_or(u64::MAX);
        let taken = &stale[..(stale.len() as u64).min(most) as usize];
        let pods = if run.stage == Stage::Plan && context.host == Host::Pod {
            refresh.pods(taken, task.most_pods)?
        } else {
            1
        };
        if let Some(last) = taken.last().filter(|_| pods > 1) {
            context.report.tell(|report| {
                report.plan = Some(Plan {
                    pods,
                    segments_below: last.id + 1,
                })
            });
            return Ok(());
        }
        let worked = !stale.is_empty() || run.stage == Stage::Finish;
        let state = refresh.refresh(stale, most, &tell).await?;
        // The last pod tries whatever is still stale, and so reports every failure once.
        if run.stage == Stage::Work {
            return Ok(());
        }
        let table = refresh.table();
        let swept = if worked {
            refresh.sweep().await
        } else {
            table.check_not_behind().await.map(|()| None)
        };
        let errors = Vec::from_iter(swept.clone().unwrap_or_else(Some));
        context.report.tell(|report| {
            report.findings =
                upkeep_findings([(table.name.as_str(), &*state.head)].into_iter(), &errors).into()
        });
        state.failure().map_or(swept.map(drop), Err)
    }
}

fn progress(
    RefreshState {
        head,
        tally,
        failed,
        ..
    }: &RefreshState,
) -> RefreshProgress {
    let counts = RefreshCounts {
        segments_stale: tally.rewritten + tally.unchanged + head.stale_segments(),
        segments_refreshed: tally.rewritten,
        segments_unchanged: tally.unchanged,
        segments_failed: *failed,
        incomplete_rows: tally.rows.incomplete,
        dropped_rows: tally.rows.dropped,
        sanitized_rows: tally.rows.sanitized,
    };
    RefreshProgress {
        stale_segments: head.stale_segments(),
        last_run: LastRun::of(counts),
        next_run_time: None,
    }
}
