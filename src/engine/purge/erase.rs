//! Scans segments, and rewrites those that hold a match.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;

use super::judging::{Change, Findings, Scan};
use super::matching::{About, Subject, Suspects};
use super::target::Effect;
use crate::archive::{Doubts, Head, LiveSegment, Rewrite};
use crate::engine::share::in_parallel;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::segment::{ENVELOPE_LEAVES, SegmentReader, SegmentWriter};

/// The matching records of one segment.
pub struct Hits {
    pub segment: LiveSegment,
    pub offsets: Vec<i64>,
}

#[derive(Default)]
pub struct Scanned {
    /// By request.
    pub doubts: BTreeMap<usize, Doubts>,
    /// For a dry run: the offsets that would go or change, by segment id.
    pub matched: BTreeMap<u64, Hits>,
    /// How many records matched in an element of a list.
    pub shared: u64,
    /// A segment that could not be read. The others were still erased from.
    pub damage: Option<Error>,
}

/// What became of one segment.
#[derive(Default)]
struct Outcome {
    found: Findings,
    /// The head after the rewrite, if there was one.
    head: Option<Arc<Head>>,
}

fn is_dense(changed_groups: usize, judged_groups: usize) -> bool {
    /// A redaction holds its new records in memory.
    const MOST_HELD: usize = 16;
    changed_groups >= MOST_HELD || (changed_groups >= 2 && 4 * changed_groups >= judged_groups)
}

impl Scan {
    pub async fn run(
        self,
        mut segments: Vec<LiveSegment>,
        committed: &(dyn Fn(&Head) + Sync),
    ) -> Result<Scanned> {
        segments.retain(|live| self.matcher.concerns(live) || self.tracer.concerns(live));
        let scan = Arc::new(self);
        let (mut scanned, mut doubts) = (Scanned::default(), BTreeMap::<About, Doubts>::new());
        let work = |live: LiveSegment| {
            let scan = scan.clone();
            async move { (live.clone(), scan.erase_latest(live).await) }
        };
        let done = |(segment, found): (LiveSegment, Result<Outcome>)| {
            let Outcome { found, head } = match found {
                Err(error) if error.is(ErrorKind::Damaged) => {
                    scanned.damage = Some(error);
                    return Ok(());
                }
                found => found?,
            };
            head.iter().for_each(|head| committed(head));
            scanned.shared += found.shared;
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
                scanned.matched.insert(
                    segment.id,
                    Hits {
                        segment,
                        offsets: found.offsets,
                    },
                );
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

    async fn erase_latest(&self, listed: LiveSegment) -> Result<Outcome> {
        let table = &self.target.table;
        let mut next = Some(listed);
        while let Some(live) = next {
            next = match self.erase(&live).await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => table.current(live.id).await?,
                Err(error) => table.successor(&live, error).await?,
            };
            // What is merged while a request is open gets a new id, and is for a later pass. A dry run has none.
            next.take_if(|now| now.id != live.id && self.target.effect == Effect::Erase);
        }
        Ok(Outcome::default())
    }

    /// None if another writer replaced the segment first.
    async fn erase(&self, live: &LiveSegment) -> Result<Option<Outcome>> {
        let target = &self.target;
        target.check_running()?;
        let subject = Subject {
            live,
            projection: &target.projection,
            decoder: self.schemas.of(live),
        };
        if !(self.tracer.concerns(live) || self.matcher.may_match(subject)) {
            return Ok(Some(Outcome::default()));
        }
        let reader = target.table.open(live).await?;
        let mut suspects = self.matcher.suspects(subject, &reader).await?;
        if self.tracer.concerns(live) {
            suspects.groups = reader.all_groups();
        }
        suspects.groups = &suspects.groups & &reader.groups_within(&live.offsets);
        if self.tracer.concerns(live) || !target.meaning.redacted_paths.is_empty() {
            suspects.record_leaves.extend(0..ENVELOPE_LEAVES);
        }
        let (mut found, mut changes, leaves) =
            (Findings::default(), BTreeMap::new(), suspects.leaves());
        let mut groups = reader.read(&suspects.groups.clone(), &leaves);
        // Where matches are many, the other groups are judged as they are rewritten, and so unpacked only once.
        let mut judged = 0;
        while !is_dense(changes.len(), judged)
            && let Some((number, group)) = groups.try_next().await?
        {
            target.check_running()?;
            let change = self.judge(live, &suspects, &group, &mut found)?;
            changes.extend(
                change
                    .filter(|_| target.effect == Effect::Erase)
                    .map(|change| (number, change)),
            );
            suspects.groups.remove(&number);
            judged += 1;
        }
        drop(groups);
        if changes.is_empty() {
            return Ok(Some(Outcome { found, head: None }));
        }
        self.rewrite(live, &reader, &suspects, changes, found).await
    }

    async fn rewrite(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        unjudged: &Suspects<'_>,
        mut changes: BTreeMap<usize, Change>,
        mut found: Findings,
    ) -> Result<Option<Outcome>> {
        let (target, decoder, columns) = (
            &self.target,
            self.schemas.of(live),
            &reader.layout().columns,
        );
        // How a column of an earlier definition was derived is not known, so a redacted row has null there.
        let derivation_of = |name: &str| {
            target
                .projection
                .columns
                .iter()
                .find(|own| own.column.name == name && live.build.stores(own, decoder))
        };
        let derivations: Vec<_> = columns
            .iter()
            .map(|column| derivation_of(&column.name))
            .collect();
        let (mut writer, mut build, leaves) = (
            SegmentWriter::new(reader.layout(), &target.spool),
            live.build.clone(),
            reader.all_leaves(),
        );
        let unchanged =
            &(&reader.all_groups() - &unjudged.groups) - &changes.keys().copied().collect();
        let copied = reader.worth_copying(&unchanged);
        let mut groups = reader.read(&(&reader.all_groups() - &copied), &leaves);
        for number in reader.all_groups() {
            target.check_running()?;
            if copied.contains(&number) {
                writer.copy(reader, number);
                continue;
            }
            let (_, group) = groups
                .try_next()
                .await?
                .ok_or_else(|| failure!(Damaged, "{} lacks a row group", live.describe()))?;
            let change = match unjudged.groups.contains(&number) {
                true => self.judge(live, unjudged, &group, &mut found)?,
                false => changes.remove(&number),
            };
            writer.push(&match change {
                Some(Change::Erase(keep)) => group.retain(&keep)?,
                Some(Change::Redact(records)) => {
                    group.with_records(&records, &derivations, decoder)?
                }
                None => group,
            })?;
        }
        if !target.meaning.redacted_paths.is_empty() {
            let lost: Vec<&str> = columns
                .iter()
                .map(|column| &column.name[..])
                .filter(|name| derivation_of(name).is_none())
                .collect();
            build = build.without(&lost).into();
        }
        let built = writer
            .finish_rewrite(reader, live.build.time.as_ref())
            .await?;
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
                &Rewrite::Purge { erased, build },
                &target.task_run(),
            )
            .await?;
        Ok(head.is_some().then_some(Outcome { found, head }))
    }
}
