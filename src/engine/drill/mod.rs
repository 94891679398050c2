//! Rehearses a restore: a sample of each topic goes into scratch topics, is read back, and is compared with the archive.

mod compare;
mod report;
mod sample;
mod scratch;

use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::compare::{Comparer, OFFSET_HEADER};
pub use self::report::DrillReport;
use self::report::TopicReport;
use self::sample::{Positions, Sample};
use self::scratch::Scratch;
use super::Selection;
use super::restore::{self, OnPurge, RestoreState};
use crate::archive::{Archive, ArchiveTable, Head, Owner, Shelf};
use crate::error::{Error, Result, failure};
use crate::kafka::Cluster;
use crate::support::clock::{format_millis, now_millis};
use crate::support::cores::blocking;
use crate::support::signing::SigningKey;

/// A purge or a merge may replace sampled segments before they are compared.
const TRIES_WHILE_IT_CHANGES: u32 = 3;

pub struct Settings {
    pub name: String,
    /// The same for every run of one drill, and for no other.
    pub identity: String,
    pub kafka: Arc<dyn Cluster>,
    pub selection: Option<Selection>,
    pub most_bytes: u64,
    pub topic_prefix: String,
    pub signing_key: Option<SigningKey>,
}

struct Drill<'a> {
    archive: &'a Archive,
    settings: &'a Settings,
    scratch: Scratch,
    stop: &'a CancellationToken,
    /// When the run before it began.
    earlier_start: Option<i64>,
}

/// Gives the report's URI, also where the report has problems.
pub async fn run(
    archive: &Archive,
    settings: &Settings,
    stop: &CancellationToken,
    tell: &(dyn Fn(&DrillReport) + Sync),
) -> Result<String> {
    let (number, earlier) = DrillReport::latest(archive, &settings.name).await?;
    let earlier_start = earlier
        .started_at
        .parse()
        .ok()
        .map(jiff::Timestamp::as_millisecond);
    let mut report = DrillReport {
        drill: settings.name.clone(),
        archive: archive.store().uri(""),
        started_at: format_millis(now_millis()),
        topics: Vec::new(),
        ..earlier
    };
    tell(&report);
    let drill = Drill {
        archive,
        settings,
        scratch: blocking(|| {
            Scratch::connect(&*settings.kafka, &settings.topic_prefix, &settings.identity)
        })?,
        stop,
        earlier_start,
    };
    blocking(|| drill.scratch.clear())?;
    let is_chosen = |name: &String| {
        settings
            .selection
            .as_ref()
            .is_none_or(|chosen| chosen.chooses(name))
    };
    for name in archive.folders().await?.into_iter().filter(is_chosen) {
        let positions = report.positions.entry(name.clone()).or_default();
        let outcome = drill.topic(&name, positions).await;
        let cleared = blocking(|| drill.scratch.clear());
        match outcome {
            Ok(topic) => report.topics.extend(topic),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => report.topics.push(TopicReport {
                problems: vec![error.message],
                topic: name,
                ..TopicReport::default()
            }),
        }
        tell(&report);
        cleared?;
    }
    if report.problems().is_empty() && report.sum(|topic| topic.records_compared) == 0 {
        return Err(failure!(
            MissingReference,
            "{} has no record in a chosen topic, so nothing is proved",
            report.archive
        ));
    }
    report.finish(now_millis());
    let write = |number| report.encode(number, settings.signing_key.as_ref());
    let number = archive
        .add_document(Shelf::Drills, &settings.name, number, write)
        .await?;
    tell(&report);
    Ok(archive.document_uri(Shelf::Drills, &settings.name, number))
}

impl Drill<'_> {
    /// None if it is no topic. The positions move on only past what is proved, so a problem fails each run until it is mended.
    async fn topic(&self, name: &str, positions: &mut Positions) -> Result<Option<TopicReport>> {
        let (table, mut tries) = (self.archive.table(name)?, 0);
        loop {
            let head = table.checked_head().await?;
            let Some(head) = head.filter(|head| matches!(head.owner, Some(Owner::Backup(_))))
            else {
                return Ok(None);
            };
            let (mut report, next) = self.try_topic(&table, &head, positions).await?;
            tries += 1;
            if report.problems.is_empty() {
                if report.segments_replaced == 0 {
                    *positions = next;
                } else if tries < TRIES_WHILE_IT_CHANGES {
                    continue;
                } else if report.records_compared == 0 {
                    report.problems.push(
                        "other work kept replacing its sample, so nothing of it is proved".into(),
                    );
                }
            }
            return Ok(Some(report));
        }
    }

    async fn try_topic(
        &self,
        table: &ArchiveTable,
        head: &Arc<Head>,
        positions: &Positions,
    ) -> Result<(TopicReport, Positions)> {
        let (segments, schemas) = (table.all_segments(head).await?, table.schemas(head).await?);
        for generation in &head.generations {
            table.saved_registry(head, generation).await?;
        }
        let sample = Sample::after(positions, &segments, self.settings.most_bytes);
        let mut report = TopicReport {
            topic: table.name.clone(),
            bytes_archived: head.bytes,
            bytes_sampled: sample.bytes,
            bytes_added: segments
                .iter()
                .filter(|live| {
                    self.earlier_start
                        .is_some_and(|then| live.segment.created_at > then)
                })
                .map(|live| live.segment.summary.bytes)
                .sum(),
            newest_record_at: segments
                .iter()
                .map(|live| live.segment.summary.timestamps.most)
                .max()
                .filter(|time| *time >= 0),
            ..TopicReport::default()
        };
        for (generation, ranges) in &sample.ranges {
            let (choice, began) = (
                self.scratch.choice(&table.name, *generation, ranges),
                Instant::now(),
            );
            let (target, state) = (choice.target.clone(), Mutex::new(RestoreState::default()));
            let settings = restore::Settings {
                topics: vec![choice],
                // Its topics live for moments, and a purge that waits for its Backup is no reason to prove nothing.
                on_purge: OnPurge::GoOn,
                offset_header: Some(OFFSET_HEADER.into()),
                ..restore::Settings::new(
                    format!("drill-{}", self.settings.identity),
                    self.settings.kafka.clone(),
                )
            };
            let note = |now: &RestoreState| {
                *state.lock().unwrap_or_else(PoisonError::into_inner) = now.clone()
            };
            let restored = Box::pin(restore::run(self.archive, &settings, self.stop, &note)).await;
            report.restore_millis += began.elapsed().as_millis() as u64;
            report.offsets_lost += state
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)
                .offsets_lost;
            match restored {
                Ok(()) => {
                    let comparer = Comparer {
                        table,
                        schemas: &schemas,
                        segments: &segments,
                        generation: *generation,
                        stop: self.stop,
                    };
                    comparer
                        .compare(&*self.settings.kafka, &target, ranges, &mut report)
                        .await?;
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(Error { message, .. }) => report.problems.push(message),
            }
        }
        Ok((report, sample.next))
    }
}
