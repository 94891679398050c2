//! Writes archived topics back into Kafka, exactly once.
//!
//! Records and the position in the archive are committed in one Kafka transaction, under an id that every pod of the
//! Restore shares. So a killed pod repeats nothing, and a doubled one is shut out.

mod configs;
mod contents;
mod copy;
mod cursor;
mod plan;
mod prepare;
mod purges;
mod schemas;
mod settings;
mod spread;
mod summary;
mod targets;
mod topic;
mod writer;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::copy::{Copier, lock};
use self::plan::Planned;
use self::prepare::Preparer;
pub use self::settings::{
    Generations, OnPurge, OnUnjudged, OtherCount, RestoreState, SchemaMode, SchemaTarget, Settings,
    TopicChoice,
};
use self::targets::{Target, offsets_of};
use self::writer::Writer;
use crate::archive::Archive;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::kafka::{Admin, Position};
use crate::support::clock::Backoff;
use crate::support::cores::blocking;

/// How often a restore that has begun starts over from its cursors, as it must when a transaction is aborted.
const TRIES_IN_AN_OUTAGE: u32 = 5;

/// If the state that it last reported is `waiting_for` a purge, it is not finished.
pub async fn run(
    archive: &Archive,
    settings: &Settings,
    stop: &CancellationToken,
    report: &(dyn Fn(&RestoreState) + Sync),
) -> Result<()> {
    let has_begun = AtomicBool::new(false);
    let noting = |state: &RestoreState| {
        has_begun.store(state.partitions > 0, Ordering::Relaxed);
        report(state)
    };
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(8));
    for _ in 1..TRIES_IN_AN_OUTAGE {
        match attempt(archive, settings, stop, &noting).await {
            Err(error)
                if error.is(ErrorKind::BrokerUnavailable) && has_begun.load(Ordering::Relaxed) =>
            {
                tracing::warn!("going on from the last commit: {error}");
                stop.run_until_cancelled(backoff.wait())
                    .await
                    .ok_or_else(Error::interrupted)?;
            }
            outcome => return outcome,
        }
    }
    attempt(archive, settings, stop, report).await
}

async fn attempt(
    archive: &Archive,
    settings: &Settings,
    stop: &CancellationToken,
    report: &(dyn Fn(&RestoreState) + Sync),
) -> Result<()> {
    let admin = blocking(|| settings.kafka.admin())?;
    let brokers = blocking(|| admin.list())?.brokers;
    let topics = plan::topics(archive, settings).await?;
    let mut writer = blocking(|| {
        let spread = plan::widest_spread(&topics, &*admin)?;
        Writer::connect(settings, admin, spread, stop, report)
    })?;
    let plans = plan::pin(topics, settings, &mut writer, stop).await?;
    // Nothing is registered or created until every target has passed.
    blocking(|| check_targets(&plans, settings, &mut writer, brokers))?;
    let cut_short = plans
        .iter()
        .filter(|plan| plan.topic.ends_amid_compaction(settings));
    writer.cautions.cut_short = cut_short
        .map(|plan| format!("`{}`", plan.topic.choice.target))
        .collect();
    let preparers = prepare(archive, &plans, settings, &mut writer).await?;
    let writer = Mutex::new(writer);
    let copiers: Vec<Copier> = plans
        .iter()
        .zip(preparers)
        .map(|(plan, preparer)| Copier::new(&plan.topic, preparer, &writer, settings, stop, report))
        .collect();
    for copier in &copiers {
        if copier.await_purges().await?.is_break() {
            return Ok(());
        }
    }
    blocking(|| open_targets(&plans, settings, &mut lock(&writer), brokers))?;
    for copier in &copiers {
        if copier.copy().await?.is_break() {
            return Ok(());
        }
    }
    blocking(|| close_targets(&plans, &mut lock(&writer), brokers))
}

fn target<'a>(plan: &'a Planned, admin: &'a dyn Admin, brokers: usize) -> Target<'a> {
    Target {
        admin,
        topic: &plan.topic,
        contents: &plan.contents,
        brokers,
    }
}

fn check_targets(
    plans: &[Planned],
    settings: &Settings,
    writer: &mut Writer,
    brokers: usize,
) -> Result<()> {
    for plan in plans.iter().filter(|plan| !plan.is_resumed) {
        if let Err(refusal) = target(plan, &*writer.admin, brokers).check(settings) {
            // While this pod hung, its replacement may have filled the target.
            let cursors = writer.resume(&plan.topic.written(), &plan.topic.digest(settings));
            return Err(match cursors {
                Ok(cursors) if !cursors.is_empty() => {
                    failure!(Fenced, "another pod has taken over this restore")
                }
                _ => refusal,
            });
        }
    }
    Ok(())
}

async fn prepare(
    archive: &Archive,
    plans: &[Planned],
    settings: &Settings,
    writer: &mut Writer<'_>,
) -> Result<Vec<Preparer>> {
    let mut preparers: Vec<Preparer> = plans
        .iter()
        .map(|plan| Preparer {
            filter: plan.filter.clone(),
            new_ids: None,
        })
        .collect();
    let Some(registry) = settings.schemas.as_ref().filter(|_| !plans.is_empty()) else {
        return Ok(preparers);
    };
    let topics: Vec<_> = plans.iter().map(|plan| &plan.topic).collect();
    let all_ids = schemas::write(archive, &topics, registry).await?;
    for ((topic, new_ids), preparer) in topics.into_iter().zip(all_ids).zip(&mut preparers) {
        let (name, wanted) = (
            &topic.choice.target,
            topic
                .ends
                .keys()
                .flat_map(|number| &topic.head.generations[*number].wanted_schemas),
        );
        writer
            .cautions
            .missing_schemas
            .extend(wanted.map(|id| format!("{id} of `{name}`")));
        if new_ids.as_ref().is_some_and(|ids| ids.changes_keys())
            && topic.spread().is_none()
            && topic.target_count() > 1
        {
            writer.cautions.rehashed.push(format!("`{name}`"));
        }
        preparer.new_ids = new_ids;
    }
    Ok(preparers)
}

/// Targets are checked again, since a purge may have kept the restore waiting.
fn open_targets(
    plans: &[Planned],
    settings: &Settings,
    writer: &mut Writer,
    brokers: usize,
) -> Result<()> {
    check_targets(plans, settings, writer, brokers)?;
    for plan in plans.iter().filter(|plan| !plan.new_cursors.is_empty()) {
        let created = if plan.is_resumed {
            writer.created(&plan.topic)
        } else {
            target(plan, &*writer.admin, brokers).create()?
        };
        let mut cursors = plan.new_cursors.clone();
        let ends = offsets_of(
            &*writer.admin,
            &plan.topic.written(),
            Position::HighWatermark,
        )?;
        for (key, cursor) in &mut cursors {
            cursor.created = created.clone();
            cursor.tally.iter_mut().for_each(|tally| {
                tally.target_start = if cursor.spread.is_some() {
                    ends.values().sum()
                } else {
                    ends[key]
                }
            });
        }
        writer.begin(cursors);
    }
    // The cursors say which topics are this restore's to reconfigure, so they come first.
    if !plans.is_empty() {
        writer.commit()?;
    }
    for plan in plans {
        target(plan, &*writer.admin, brokers).open(writer.created(&plan.topic).as_ref())?;
    }
    Ok(())
}

fn close_targets(plans: &[Planned], writer: &mut Writer, brokers: usize) -> Result<()> {
    if !plans.is_empty() {
        writer.commit()?;
    }
    let mut closed = Vec::new();
    for plan in plans {
        let (keys, target) = (plan.topic.keys(), target(plan, &*writer.admin, brokers));
        let changed = target.close(writer.created(&plan.topic).as_ref())?;
        let losses = target.losses()?;
        writer.check_target(&plan.topic, &losses)?;
        writer.cautions.short_retention.extend(losses);
        closed.push((keys, changed));
    }
    writer.move_groups()?;
    closed
        .into_iter()
        .for_each(|(keys, changed)| writer.finish_topic(&keys, changed));
    writer.commit()
}
