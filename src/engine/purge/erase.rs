//! Scans segments, and rewrites those that hold a match.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;

use super::matcher::{Matcher, Suspects, Verdict};
use super::target::Target;
use crate::archive::{Head, LiveSegment, Rewrite};
use crate::engine::share::in_parallel;
use crate::error::{Error, ErrorKind, Result};
use crate::segment::{Group, SegmentWriter};
use crate::table::Row;

pub struct Scan {
    pub target: Arc<Target>,
    pub matcher: Matcher,
    /// The ledger entry of each of the matcher's requests. None for a dry run, which writes nothing.
    pub entries: Option<Vec<u64>>,
}

#[derive(Default)]
pub struct Scanned {
    /// By request.
    pub undecodable: BTreeMap<usize, u64>,
    /// For a dry run: segment ids and offsets.
    pub matched: Vec<(u64, i64)>,
    /// A segment that could not be read. The others were still erased from.
    pub damage: Option<Error>,
}

#[derive(Default)]
struct Findings {
    /// Which rows stay, for the groups that lose any.
    keep: BTreeMap<usize, Vec<bool>>,
    offsets: Vec<i64>,
    by_request: BTreeMap<usize, u64>,
    /// By test.
    undecided: BTreeMap<usize, u64>,
    /// The head after the rewrite, if there was one.
    head: Option<Arc<Head>>,
}

impl Scan {
    pub async fn run(
        self,
        segments: Vec<LiveSegment>,
        committed: &(dyn Fn(&Head) + Sync),
    ) -> Result<Scanned> {
        let scan = Arc::new(self);
        let mut scanned = Scanned::default();
        let mut undecided = BTreeMap::<usize, u64>::new();
        let work = |live: LiveSegment| {
            let scan = scan.clone();
            async move { (live.id, scan.erase_latest(live).await) }
        };
        let done = |(id, found): (u64, Result<Findings>)| {
            match found {
                Ok(found) => {
                    found.head.iter().for_each(|head| committed(head));
                    found
                        .undecided
                        .into_iter()
                        .for_each(|(test, count)| *undecided.entry(test).or_default() += count);
                    scanned.matched.extend(
                        found
                            .offsets
                            .into_iter()
                            .filter(|_| scan.entries.is_none())
                            .map(|offset| (id, offset)),
                    );
                }
                Err(error) if error.is(ErrorKind::Damaged) => scanned.damage = Some(error),
                Err(error) => return Err(error),
            }
            Ok(())
        };
        in_parallel(
            if scan.matcher.is_empty() {
                Vec::new()
            } else {
                segments
            },
            work,
            done,
        )
        .await?;
        for (test, count) in undecided {
            scanned.undecodable.extend(
                scan.matcher
                    .requests_of(test)
                    .iter()
                    .map(|request| (*request, count)),
            );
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
        let suspects = self
            .matcher
            .suspects(live, &reader, &target.decoder)
            .await?;
        let mut found = Findings::default();
        // After the first match the whole segment is read anyway, so the other groups are judged on that pass.
        let mut unjudged = suspects.groups.clone();
        let mut groups = reader.read(&suspects.groups, &suspects.leaves);
        while (self.entries.is_none() || found.keep.is_empty())
            && let Some((number, group)) = groups.try_next().await?
        {
            target.check_running()?;
            self.judge(&suspects, number, &group, &mut found)?;
            unjudged.remove(&number);
        }
        drop(groups);
        let Some(entries) = self.entries.as_ref().filter(|_| !found.keep.is_empty()) else {
            return Ok(Some(found));
        };

        let mut writer = SegmentWriter::new(reader.layout(), &target.spool);
        let leaves = reader.all_leaves();
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while let Some((number, group)) = groups.try_next().await? {
            target.check_running()?;
            if unjudged.contains(&number) {
                self.judge(&suspects, number, &group, &mut found)?;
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
            .map(|(request, records)| (entries[*request], *records))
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
        suspects: &Suspects,
        number: usize,
        group: &Group,
        found: &mut Findings,
    ) -> Result<()> {
        let (matcher, chosen) = (&self.matcher, suspects.rows(group)?);
        let rows = (0..group.rows).filter(|row| chosen[*row]);
        for (row, record) in rows.zip(&group.pick(&chosen, &matcher.leaves)?) {
            match matcher.judge(&Row::new(record, &self.target.decoder, &matcher.wanted)) {
                Verdict::Matches(request) => {
                    found
                        .keep
                        .entry(number)
                        .or_insert_with(|| vec![true; group.rows])[row] = false;
                    found.offsets.push(record.offset);
                    *found.by_request.entry(request).or_default() += 1;
                }
                Verdict::Stays(tests) => tests
                    .into_iter()
                    .for_each(|test| *found.undecided.entry(test).or_default() += 1),
            }
        }
        Ok(())
    }
}
