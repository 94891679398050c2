//! Two topics that Kafka expires, cuts and re-creates, and an OFFLINE table whose files move, under one purge and a drill.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::engine::Share;
use crate::engine::restore::OnPurge;
use crate::error::{Result, failure};
use crate::simulation::actors::{Actor, OFFLINE, World};
use crate::simulation::annals::{Archived, Home};
use crate::simulation::broker::Log;
use crate::simulation::checks::{check_snapshot, refresh_for_good, verdict, verify};
use crate::simulation::faults::up_to;
use crate::simulation::model::{USER, USERS};
use crate::simulation::safeguards::MERGE;
use crate::simulation::storm::{Storm, in_time, some_iceberg};
use crate::support::clock::now_millis;
use crate::table::Record;

const TOPICS: &[&str] = &["orders", "users"];
const LONG_OUTAGE: Duration = Duration::from_secs(35);

pub async fn play() -> Vec<String> {
    let world = World::new(TOPICS[0], TOPICS, some_iceberg());
    let outcome = async {
        TOPICS.iter().for_each(|topic| create(&world, topic));
        world.on(OFFLINE).observer().define(0).await?;
        weather_the_storm(&world).await?;
        in_time(check_what_is_left(&world)).await
    };
    verdict(&world, outcome.await).await
}

async fn weather_the_storm(world: &World) -> Result<()> {
    let mut storm = Storm::begin(world);
    storm.start_backup();
    storm.start_purge(0);
    let tended = world.on([TOPICS[0], TOPICS[1], OFFLINE][fastrand::usize(..3)]);
    storm.start_refresh(&tended);
    storm.repeat(&tended, MERGE, 1500, Actor::merge);
    storm.repeat(&tended, "sweep", 3000, Actor::sweep);
    storm.start_publishers(&tended, 1);
    storm.repeat(&world.on(OFFLINE), "load", 1500, Actor::load);
    storm.repeat(world, "drill", 4000, async |actor| {
        drill(actor).await.map(drop)
    });

    let (mut requests, mut files) = (0, 0);
    while Instant::now() < storm.began + storm.length {
        let topic = TOPICS[fastrand::usize(..TOPICS.len())];
        match fastrand::u8(..60) {
            0..3 if has_lived(world, topic) => delete(world, topic),
            3..5 => recreate(world, topic),
            5..7 => expire(world, topic),
            7..10 => cut(world, topic),
            10..13 => add_file(world, &mut files),
            13..15 => move_file(world, files),
            15..17 => request(world, &mut requests),
            _ => produce(world, topic),
        }
        sleep(up_to(Duration::from_millis(200))).await;
    }
    if fastrand::u8(..12) == 0 {
        storm.background.shutdown().await;
        world.broker.lock().is_down = true;
        (0..4).for_each(|_| produce(world, TOPICS[0]));
        sleep(LONG_OUTAGE).await;
        recreate(world, TOPICS[0]);
        world.broker.lock().is_down = false;
    }
    // A partition that was cut is read again only once it has grown past the archive.
    for topic in TOPICS {
        create(world, topic);
        (0..4).for_each(|_| produce(world, topic));
    }
    request(world, &mut requests);
    storm.calm_down(|| world.annals().all_processed()).await
}

fn create(world: &World, topic: &str) {
    world
        .broker
        .lock()
        .topics
        .entry(topic.into())
        .or_insert_with(|| vec![Log::default(); fastrand::usize(1..=2)]);
}

/// The Backup takes it that no topic comes and goes within 3 seconds.
fn has_lived(world: &World, topic: &str) -> bool {
    let broker = world.broker.lock();
    let mut records = broker
        .topics
        .get(topic)
        .into_iter()
        .flatten()
        .flat_map(Log::committed);
    broker.topic_id(topic).ends_with("#0")
        || records.any(|record| record.timestamp <= now_millis() - 3000)
}

fn delete(world: &World, topic: &str) {
    let mut broker = world.broker.lock();
    world.annals().note_deletion(broker.topic_id(topic));
    tracing::trace!(
        time = now_millis(),
        "Kafka deletes {}",
        broker.topic_id(topic)
    );
    broker.delete(topic);
}

/// With enough records that a reader of the old one may go on in the new one.
fn recreate(world: &World, topic: &str) {
    delete(world, topic);
    (0..fastrand::u8(1..12)).for_each(|_| produce(world, topic));
}

fn with_a_log(world: &World, topic: &str, change: impl FnOnce(&mut Log, Home)) {
    let mut broker = world.broker.lock();
    let topic_id = broker.topic_id(topic);
    if let Some(logs) = broker.topics.get_mut(topic) {
        let partition = fastrand::usize(..logs.len());
        let (log, home) = (
            &mut logs[partition],
            Home::Log {
                topic_id,
                partition,
            },
        );
        change(log, home.clone());
        tracing::trace!(
            time = now_millis(),
            "Kafka has {}..{} in {home:?}, cut at {:?}",
            log.start,
            log.entries.len(),
            log.cut_at
        );
    }
}

fn append(world: &World, log: &mut Log, home: &Home) {
    log.entries.push(Some(
        world.annals().new_record(home.clone(), log.entries.len()),
    ));
}

fn produce(world: &World, topic: &str) {
    create(world, topic);
    with_a_log(world, topic, |log, home| append(world, log, &home));
}

fn expire(world: &World, topic: &str) {
    with_a_log(world, topic, |log, _| {
        log.start = fastrand::usize(log.start..=log.entries.len())
    });
}

fn cut(world: &World, topic: &str) {
    with_a_log(world, topic, |log, home| {
        if log.cut_at.is_none() {
            let end = *log
                .cut_at
                .insert(fastrand::usize(log.start..=log.entries.len()));
            world.annals().note_cut(log.entries.drain(end..).flatten());
            (0..fastrand::u8(..6)).for_each(|_| append(world, log, &home));
        }
    });
}

fn add_file(world: &World, count: &mut usize) {
    let name = format!("/{count}.csv");
    let rows = (0..4).map(|_| {
        world
            .annals()
            .new_record(Home::File { name: name.clone() }, 0)
            .value
            .unwrap()
    });
    let content: Vec<u8> = ["who,what,amount\n".into()]
        .into_iter()
        .chain(rows)
        .flatten()
        .collect();
    world
        .files
        .lock()
        .put(&format!("new{name}"), content.into());
    *count += 1;
}

fn move_file(world: &World, count: usize) {
    let (name, mut files) = (
        format!("{}.csv", fastrand::usize(..=count)),
        world.files.lock(),
    );
    if let Some(file) = files.get(&format!("new/{name}")) {
        files.put(&format!("done/{name}"), file.bytes);
        files.delete(&format!("new/{name}"), Some(file.tag));
    }
}

/// Two users are never asked for, so that some records are always due.
fn request(world: &World, count: &mut usize) {
    let (name, user) = (format!("{count}.csv"), fastrand::u8(..USERS - 2));
    world.annals().request(format!("simulated:///{name}"), user);
    world.inboxes[0]
        .lock()
        .put(&name, format!("who\n{USER}{user}\n").into());
    *count += 1;
}

/// Gives how many records it compared. Faults may keep it from proving anything, but never make it find harm.
async fn drill(actor: Actor) -> Result<u64> {
    let report = actor.drill().await?;
    match report
        .problems()
        .into_iter()
        .find(|problem| !problem.contains("kept replacing"))
    {
        Some(problem) => Err(failure!(Damaged, "{problem}")),
        None => Ok(report.sum(|topic| topic.records_compared)),
    }
}

async fn check_what_is_left(world: &World) -> Result<()> {
    world.observer().backup(Share::WHOLE, None).await?;
    world.on(OFFLINE).observer().load().await?;
    let mut rows = 0;
    for name in TOPICS.iter().chain([&OFFLINE]) {
        let world = &world.on(name);
        if fastrand::u8(..4) == 0 {
            refresh_for_good(world, Some(now_millis())).await?;
        }
        world.observer().publish().await?;
        verify(world).await?;
        check_snapshot(world).await?;
        rows += restore_and_compare(world).await?;
    }
    if rows > 0 && drill(world.observer()).await? != rows {
        return Err(failure!(
            Damaged,
            "a drill succeeded, and did not compare all {rows} records"
        ));
    }
    Ok(())
}

/// Gives how many records of topics it restored.
async fn restore_and_compare(world: &World) -> Result<u64> {
    let table = world.observer().table()?;
    let head = table.existing_head().await?;
    let gaps = table.items(&head, |head| &head.gaps, 0..u64::MAX).await?;
    let live = world.broker.lock().topic_id(world.table);
    if !head.is_offline()
        && !head
            .generations
            .last()
            .is_some_and(|latest| latest.has_topic_id(&live))
    {
        return Err(failure!(Damaged, "a backup succeeded, and lacks {live}"));
    }
    tracing::trace!(
        "`{}` has the gaps {:?}",
        world.table,
        Vec::from_iter(gaps.iter().map(|gap| &gap.item))
    );
    for (number, generation) in head.generations.iter().enumerate() {
        let target = format!("{}-{number}", world.table);
        world
            .observer()
            .restore(&target, Some(number), OnPurge::GoOn)
            .await?;
        let logs = world.broker.lock().topics[&target].clone();
        for (index, partition) in generation.numbered() {
            let restored: Vec<&Record> = logs[index as usize].committed().collect();
            tracing::trace!("generation {number} has {partition:?}");
            let own = gaps
                .iter()
                .map(|gap| &gap.item)
                .filter(|gap| (gap.generation, gap.partition) == (number, index));
            let checked = match &generation.topic {
                None => world.annals().check_files(&restored),
                Some(topic) => {
                    let home = Home::Log {
                        topic_id: topic.topic_id.clone(),
                        partition: index as usize,
                    };
                    let archived = Archived {
                        home,
                        partition,
                        gaps: own.collect(),
                    };
                    world.annals().check_log(&archived, &restored)
                }
            };
            world.model().violations.extend(checked.err());
        }
    }
    Ok(if head.is_offline() { 0 } else { head.rows })
}
