//! Scans segments, and rewrites those that hold a match.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;

use super::matching::{About, Cause, Matcher, Suspects, Verdict};
use super::target::{Effect, Target};
use crate::archive::{Doubts, Erased, Head, LiveSegment, Rewrite, Schemas};
use crate::engine::share::in_parallel;
use crate::error::{Error, ErrorKind, Result};
use crate::segment::{Group, SegmentReader, SegmentWriter};
use crate::table::Row;

pub struct Scan {
    pub target: Arc<Target>,
    pub schemas: Arc<Schemas>,
    pub matcher: Matcher,
    /// The ledger id of each of the matcher's requests.
    pub entries: Vec<u64>,
}

#[derive(Default)]
pub struct Scanned {
    /// By request.
    pub doubts: BTreeMap<usize, Doubts>,
    /// For a dry run: the offsets that would go, by segment id.
    pub matched: BTreeMap<u64, Vec<i64>>,
    /// A segment that could not be read. The others were still erased from.
    pub damage: Option<Error>,
}

/// In one segment.
#[derive(Default)]
struct Findings {
    /// Which rows stay, for the groups that lose any.
    keep: BTreeMap<usize, Vec<bool>>,
    offsets: Vec<i64>,
    by_request: BTreeMap<usize, Erased>,
    doubts: BTreeMap<About, Doubts>,
    /// The head after the rewrite, if there was one.
    head: Option<Arc<Head>>,
}

impl Scan {
    pub async fn run(
        self,
        mut segments: Vec<LiveSegment>,
        committed: &(dyn Fn(&Head) + Sync),
    ) -> Result<Scanned> {
        segments.retain(|live| self.matcher.concerns(live));
        let scan = Arc::new(self);
        let (mut scanned, mut doubts) = (Scanned::default(), BTreeMap::<About, Doubts>::new());
        let work = |live: LiveSegment| {
            let scan = scan.clone();
            async move { (live.id, scan.erase_latest(live).await) }
        };
        let done = |(id, found): (u64, Result<Findings>)| {
            let found = match found {
                Err(error) if error.is(ErrorKind::Damaged) => {
                    scanned.damage = Some(error);
                    return Ok(());
                }
                found => found?,
            };
            found.head.iter().for_each(|head| committed(head));
            found
                .doubts
                .iter()
                .for_each(|(about, more)| doubts.entry(*about).or_default().add(more));
            for (request, erased) in &found.by_request {
                doubts
                    .entry(About::Request(*request))
                    .or_default()
                    .explain(&erased.explains);
            }
            if scan.target.effect == Effect::DryRun && !found.offsets.is_empty() {
                scanned.matched.insert(id, found.offsets);
            }
            Ok(())
        };
        in_parallel(segments, work, done).await?;
        for (about, more) in &doubts {
            let requests = match about {
                About::Request(request) => std::slice::from_ref(request),
                About::Test(test) => scan.matcher.requests_of(*test),
            };
            requests
                .iter()
                .for_each(|request| scanned.doubts.entry(*request).or_default().add(more));
        }
        Ok(scanned)
    }

    async fn erase_latest(&self, listed: LiveSegment) -> Result<Findings> {
        let table = &self.target.table;
        let mut next = Some(listed);
        while let Some(live) = next {
            next = match self.erase(&live).await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => table.current(live.id).await?,
                Err(error) => table.successor(&live, error).await?,
            };
        }
        Ok(Findings::default())
    }

    /// None if another writer replaced the segment first.
    async fn erase(&self, live: &LiveSegment) -> Result<Option<Findings>> {
        let target = &self.target;
        target.check_running()?;
        let reader = target.table.open(live).await?;
        let mut suspects = self
            .matcher
            .suspects(live, &reader, &target.projection, self.schemas.of(live))
            .await?;
        let (mut found, leaves) = (Findings::default(), suspects.leaves());
        let must_rewrite =
            |found: &Findings| target.effect == Effect::Erase && !found.keep.is_empty();
        let mut groups = reader.read(&suspects.groups.clone(), &leaves);
        // After the first match the whole segment is read anyway, so the other groups are judged on that pass.
        while !must_rewrite(&found)
            && let Some((number, group)) = groups.try_next().await?
        {
            target.check_running()?;
            self.judge(live, &suspects, number, &group, &mut found)?;
            suspects.groups.remove(&number);
        }
        drop(groups);
        if must_rewrite(&found) {
            self.rewrite(live, &reader, &suspects, found).await
        } else {
            Ok(Some(found))
        }
    }

    async fn rewrite(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        unjudged: &Suspects<'_>,
        mut found: Findings,
    ) -> Result<Option<Findings>> {
        let target = &self.target;
        let mut writer = SegmentWriter::new(reader.layout(), &target.spool);
        let leaves = reader.all_leaves();
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while let Some((number, group)) = groups.try_next().await? {
            target.check_running()?;
            if unjudged.groups.contains(&number) {
                self.judge(live, unjudged, number, &group, &mut found)?;
            }
            writer.push(&match found.keep.get(&number) {
                Some(keep) => group.retain(keep)?,
                None => group,
            })?;
        }
        let built = writer.finish(live.build.time.as_ref())?;
        let erased = found
            .by_request
            .iter()
            .map(|(request, erased)| (self.entries[*request], erased.clone()))
            .collect();
        let head = target
            .table
            .replace(
                live,
                built.as_ref(),
                &Rewrite::Purge { erased },
                &target.task_run(),
            )
            .await?;
        Ok(head.is_some().then_some(Findings { head, ..found }))
    }

    fn judge(
        &self,
        live: &LiveSegment,
        suspects: &Suspects,
        number: usize,
        group: &Group,
        found: &mut Findings,
    ) -> Result<()> {
        let (matcher, decoder, chosen) =
            (&self.matcher, self.schemas.of(live), suspects.rows(group)?);
        let rows = (0..group.rows).filter(|row| chosen[*row]);
        for (row, record) in rows.zip(&group.pick(&chosen, &suspects.record_leaves)?) {
            match matcher.judge(live, &Row::new(record, decoder, &matcher.wanted)) {
                Verdict::SomeoneElse => {}
                Verdict::ThisPerson(matched) => {
                    found
                        .keep
                        .entry(number)
                        .or_insert_with(|| vec![true; group.rows])[row] = false;
                    found.offsets.push(record.offset);
                    found.by_request.entry(matched.request).or_default().records += 1;
                    for (request, row) in matched.rows {
                        found
                            .by_request
                            .entry(request)
                            .or_default()
                            .explains
                            .insert(row);
                    }
                }
                Verdict::CannotTell(doubts) => {
                    for doubt in doubts {
                        let counts = found.doubts.entry(doubt.about).or_default();
                        match doubt.cause {
                            Cause::Obstacle(obstacle) => counts.count(obstacle, 1),
                            Cause::NearMiss(row) => counts.count_near(row, 1),
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
