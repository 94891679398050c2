//! Rebuilds stale segments under the current definition. The envelope is only ever copied, so no record can change.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::rebuild::{Rebuilder, Regressions};
use super::share::{Share, in_parallel, pods_for};
use crate::archive::{
    ArchiveTable, BuildInfo, Head, Landed, LiveSegment, Rewrite, RunTally, Schemas, Sweeper,
    TaskRun,
};
use crate::error::{Error, ErrorKind, Result};
use crate::segment::{Recipe, RowCounts, SegmentWriter};
use crate::store::Spool;
use crate::support::text::list_some;
use crate::table::{Codec, Projection};

const STAMPS_PER_COMMIT: usize = 1000;

#[derive(Clone, Default)]
pub struct RefreshState {
    pub head: Arc<Head>,
    pub tally: RunTally,
    /// Segments that were left as they were.
    pub failed: u64,
    regressions: Regressions,
    damage: Vec<String>,
}

impl RefreshState {
    pub fn failure(&self) -> Option<Error> {
        let columns = self
            .regressions
            .iter()
            .map(|(column, count)| format!("{count} in column `{column}`"));
        let conversions = (!self.regressions.is_empty()).then(|| {
            format!(
                "values that used to convert no longer do, or are no longer found: {}; mend the schema or the transform, or set ingestionConfig.continueOnError to give them up",
                list_some(columns, 10, ", ")
            )
        });
        let kind = if conversions.is_some() {
            ErrorKind::Invalid
        } else {
            ErrorKind::Damaged
        };
        let causes = list_some(conversions.iter().chain(&self.damage), 4, "; ");
        (self.failed > 0).then(|| {
            Error::new(
                kind,
                format!("{} segments were left as they were: {causes}", self.failed),
            )
        })
    }
}

pub struct Refresh {
    table: Arc<ArchiveTable>,
    run: TaskRun,
    /// The head at the start. An edit after it is for the next run.
    head: Arc<Head>,
    projection: Arc<Projection>,
    schemas: Schemas,
    spool: Arc<Spool>,
    stop: CancellationToken,
}

enum Rebuilt {
    Committed(Arc<Head>),
    /// Another writer has refreshed or removed it.
    Overtaken,
    Regressed(Regressions),
}

impl Refresh {
    pub async fn new(
        table: Arc<ArchiveTable>,
        task: &str,
        run: &str,
        stop: CancellationToken,
    ) -> Result<Arc<Refresh>> {
        let head = table.existing_head().await?;
        let (projection, schemas) = (head.projection()?, table.schemas(&head).await?);
        Ok(Arc::new(Refresh {
            table,
            run: TaskRun {
                task: format!("refresh/{task}"),
                id: run.into(),
            },
            head,
            projection,
            schemas,
            spool: Spool::new()?,
            stop,
        }))
    }

    fn is_stale(&self, live: &LiveSegment) -> bool {
        live.build.version <= self.head.version() && self.head.is_stale(&live.build)
    }

    pub async fn stale(&self, below: u64, share: Share) -> Result<Vec<LiveSegment>> {
        if self.head.stale_segments() == 0 {
            return Ok(Vec::new());
        }
        self.table
            .segments(&self.head, 0..below, |live| {
                share.contains(live.id) && self.is_stale(live)
            })
            .await
    }

    /// The build of a segment that is up to date. It does not depend on the codec.
    fn target(&self) -> Result<Arc<BuildInfo>> {
        let recipe = Recipe::for_refresh(
            self.projection.clone(),
            self.head.version(),
            Codec::default(),
        )?;
        Ok(Arc::new(BuildInfo::new(
            &recipe,
            RowCounts::default(),
            self.schemas.counts(),
        )))
    }

    /// Splits off those whose bytes no edit can have affected, from those that must be read.
    fn sort_out(&self, stale: Vec<LiveSegment>) -> Result<(Vec<LiveSegment>, Vec<LiveSegment>)> {
        let (target, schemas) = (self.target()?, self.schemas.counts());
        let same = |build: &BuildInfo| {
            (&build.shape, &build.derivations, &build.time)
                == (&target.shape, &target.derivations, &target.time)
        };
        Ok(stale.into_iter().partition(|live| {
            same(&live.build)
                && !live
                    .build
                    .misses_schemas(schemas.schema_count, schemas.rename_count)
        }))
    }

    pub fn pods(&self, stale: &[LiveSegment], most: u32) -> Result<u32> {
        let (_, to_read) = self.sort_out(stale.to_vec())?;
        Ok(pods_for(
            to_read.len() as u64,
            to_read.iter().map(|live| live.segment.summary.bytes).sum(),
            most,
        ))
    }

    pub fn state(&self) -> RefreshState {
        RefreshState {
            head: self.head.clone(),
            tally: self.head.tally(&self.run),
            ..RefreshState::default()
        }
    }

    /// Goes on until the run has refreshed `most` segments. One that fails does not count, so it cannot starve the rest.
    pub async fn refresh(
        self: &Arc<Self>,
        mut stale: Vec<LiveSegment>,
        most: u64,
        report: &(dyn Fn(&RefreshState) + Sync),
    ) -> Result<RefreshState> {
        let mut state = self.state();
        loop {
            let count = most
                .saturating_sub(state.tally.rewritten + state.tally.unchanged)
                .min(stale.len() as u64);
            if count == 0 {
                return Ok(state);
            }
            state = self
                .refresh_all(stale.drain(..count as usize).collect(), state, report)
                .await?;
        }
    }

    async fn refresh_all(
        self: &Arc<Self>,
        stale: Vec<LiveSegment>,
        mut state: RefreshState,
        report: &(dyn Fn(&RefreshState) + Sync),
    ) -> Result<RefreshState> {
        let note = |state: &mut RefreshState, head: Arc<Head>| {
            if head.commit > state.head.commit {
                (state.tally, state.head) = (head.tally(&self.run), head);
            }
        };
        let (unaffected, mut to_read) = self.sort_out(stale)?;
        for batch in unaffected.chunks(STAMPS_PER_COMMIT) {
            let Landed {
                output: overtaken,
                head,
            } = self
                .table
                .restamp(batch, &*self.target()?, &self.run)
                .await?;
            to_read.extend(overtaken);
            note(&mut state, head);
            report(&state);
        }
        let done = |rebuilt: Result<Rebuilt>| {
            match rebuilt {
                Ok(Rebuilt::Committed(head)) => note(&mut state, head),
                Ok(Rebuilt::Overtaken) => {}
                Ok(Rebuilt::Regressed(columns)) => {
                    state.failed += 1;
                    columns.into_iter().for_each(|(column, count)| {
                        *state.regressions.entry(column).or_default() += count
                    });
                }
                Err(error) if error.is(ErrorKind::Damaged) => {
                    state.failed += 1;
                    state.damage.push(error.message);
                }
                Err(error) => return Err(error),
            }
            report(&state);
            Ok(())
        };
        in_parallel(to_read, |live| self.clone().rebuild_latest(live), done).await?;
        Ok(state)
    }

    /// Gives what stays for now. A head that has forgotten segments fails the run, since they are not refreshed.
    pub async fn sweep(&self) -> Result<Option<Error>> {
        match Sweeper::default().finish(&self.table).await {
            Err(error) if error.is(ErrorKind::Damaged) => Err(error),
            swept => Ok(swept.err()),
        }
    }

    pub fn table(&self) -> &ArchiveTable {
        &self.table
    }

    async fn rebuild_latest(self: Arc<Self>, listed: LiveSegment) -> Result<Rebuilt> {
        let mut next = Some(listed);
        while let Some(live) = next.filter(|live| self.is_stale(live)) {
            next = match self.rebuild(&live).await {
                Ok(Rebuilt::Overtaken) => self.table.current(live.id).await?,
                Ok(done) => return Ok(done),
                Err(error) => self.table.successor(&live, error).await?,
            };
        }
        Ok(Rebuilt::Overtaken)
    }

    async fn rebuild(&self, live: &LiveSegment) -> Result<Rebuilt> {
        let reader = self.table.open(live).await?;
        let recipe = Recipe::for_refresh(
            self.projection.clone(),
            self.head.version(),
            reader.layout().codec,
        )?;
        let mut rebuilder =
            Rebuilder::new(&recipe, &live.build, reader.layout(), self.schemas.of(live));
        let mut writer = SegmentWriter::new(&recipe.layout, &self.spool);
        let leaves = reader.all_leaves();
        let only_indexes =
            rebuilder.derives_nothing() && recipe.layout.same_groups(reader.layout());
        let copied = if only_indexes {
            reader.worth_copying(&reader.all_groups())
        } else {
            BTreeSet::new()
        };
        copied
            .iter()
            .for_each(|number| writer.copy(&reader, *number));
        let mut groups = reader.read(&(&reader.all_groups() - &copied), &leaves);
        while let Some((_, old)) = groups.try_next().await? {
            if self.stop.is_cancelled() {
                return Err(Error::interrupted());
            }
            writer.push(&rebuilder.rebuild(&old)?)?;
        }
        let mut regressions = rebuilder.emptied();
        regressions.append(&mut rebuilder.regressions);
        if !regressions.is_empty() {
            return Ok(Rebuilt::Regressed(regressions));
        }

        let built = writer
            .finish_rewrite(&reader, self.projection.definition.time.as_ref())
            .await?;
        let mut build = BuildInfo::new(&recipe, rebuilder.counts, self.schemas.of(live));
        if rebuilder.only_copies_columns() {
            build.short_of_schemas = live.build.short_of_schemas;
        }
        let rewrite = Rewrite::Refresh {
            build: build.into(),
            rows: rebuilder.counts,
        };
        Ok(self
            .table
            .replace(live, built.as_ref(), &rewrite, &self.run)
            .await?
            .map_or(Rebuilt::Overtaken, Rebuilt::Committed))
    }
}
