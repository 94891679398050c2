//! One topic with transactions, on which every kind of work runs at once. It may end with a lost or an older `HEAD`.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::archive::{Numbered, RequestState};
use crate::engine::Share;
use crate::engine::restore::OnPurge;
use crate::error::{ErrorKind, Result, failure};
use crate::simulation::actors::{Actor, BACKUP, Restart, TOPIC, World};
use crate::simulation::broker::Log;
use crate::simulation::checks::{check_snapshot, refresh_for_good, verdict, verify};
use crate::simulation::faults::{LONGEST_FREEZE, Pod, set_severity, up_to};
use crate::simulation::model::{Difference, Remedy, USER, USERS};
use crate::simulation::safeguards::Safeguard::{MergedId, MergedScan};
use crate::simulation::safeguards::{MERGE, REMOVED};
use crate::simulation::storm::{Storm, in_time, some_iceberg};
use crate::support::clock::now_millis;

const PARTITIONS: usize = 2;

pub async fn play() -> Vec<String> {
    // No safeguard that can be removed is about Iceberg, and without it a harm shows sooner.
    let world = World::new(
        TOPIC,
        &[TOPIC],
        some_iceberg().filter(|_| REMOVED.get().is_none()),
    );
    world
        .broker
        .lock()
        .topics
        .insert(TOPIC.into(), vec![Log::default(); PARTITIONS]);
    tokio::spawn(audit_receipts(world.clone()));
    let expires = fastrand::u8(..4) == 0;
    world.model().remedies = [(); 2].map(|()| {
        if fastrand::u8(..3) == 0 {
            Remedy::Redact
        } else {
            Remedy::Erase
        }
    });
    let outcome = async {
        weather_the_storm(&world, expires).await?;
        in_time(check_what_is_left(&world, expires)).await
    };
    verdict(&world, outcome.await).await
}

async fn weather_the_storm(world: &World, expires: bool) -> Result<()> {
    let mut storm = Storm::begin(world);
    storm.start_backup();
    for task in 0..2 {
        storm.start_purge(task);
        for file in 0..fastrand::u8(1..=2) {
            let name = format!("{task}-{file}.csv");
            storm
                .essential
                .spawn(drop_request(world.clone(), storm.length, task, name));
        }
    }
    storm.start_refresh(world);
    storm.repeat(world, "sweep", 3000, Actor::sweep);
    match fastrand::u8(..4) {
        // Most purges finish in the calm, where a merge must race them too.
        _ if matches!(REMOVED.get(), Some(MergedId | MergedScan)) => {
            keep_merging(&mut storm, world)
        }
        0 if REMOVED.get().is_none() => {}
        1 => keep_merging(&mut storm, world),
        _ => storm.repeat(world, MERGE, 1000, Actor::merge),
    }
    if world.iceberg.is_some() {
        storm.background.spawn(audit_snapshots(world.clone()));
    }
    storm.start_publishers(world, 2);
    if expires {
        storm.repeat(world, "retention", 2000, Actor::expire);
    }
    let restore = tokio::spawn(restore_during_the_storm(world.clone(), storm.length));
    produce(world, storm.began + storm.length).await;
    storm
        .calm_down(|| restore.is_finished() && world.model().all_processed())
        .await?;
    restore.await?
}

fn keep_merging(storm: &mut Storm, world: &World) {
    storm.essential.spawn(
        world
            .clone()
            .supervise(MERGE, Restart::Always(400), Actor::merge),
    );
}

async fn produce(world: &World, until: Instant) {
    while Instant::now() < until {
        let partition = fastrand::usize(..PARTITIONS);
        with_logs(world, |logs| {
            let log = &mut logs[partition];
            match fastrand::u8(..10) {
                0 => log.open_from = log.open_from.or(Some(log.entries.len())),
                1..5 => log.end_transaction(fastrand::u8(..3) > 0),
                _ => {}
            }
            log.entries.push(Some(
                world
                    .model()
                    .new_record((partition, log.entries.len() as i64)),
            ));
        });
        sleep(up_to(Duration::from_millis(300)).min(until - Instant::now())).await;
    }
    with_logs(world, |logs| {
        logs.iter_mut().for_each(|log| log.end_transaction(true))
    });
}

fn with_logs<T>(world: &World, look: impl FnOnce(&mut [Log]) -> T) -> T {
    look(world.broker.lock().topics.get_mut(TOPIC).unwrap())
}

async fn drop_request(world: World, storm: Duration, task: usize, name: String) {
    sleep(Duration::from_secs(1) + up_to(storm - Duration::from_secs(2))).await;
    request(&world, task, &name);
}

fn request(world: &World, task: usize, name: &str) {
    let user = fastrand::u8(..USERS);
    with_logs(world, |logs| {
        world
            .model()
            .request(format!("simulated:///{name}"), task, user, logs)
    });
    world.inboxes[task]
        .lock()
        .put(name, format!("who\n{USER}{user}\n").into());
}

/// Sees each receipt in the instant that it is committed.
async fn audit_receipts(world: World) -> Result<()> {
    let table = world.observer().table()?;
    let changed = world.bucket.lock().head_changed.clone();
    let mut seen = Default::default();
    loop {
        changed.notified().await;
        let head = table.existing_head().await?;
        if std::mem::replace(&mut seen, head.ledger.clone()) == head.ledger {
            continue;
        }
        for Numbered { item: entry, .. } in
            table.items(&head, |head| &head.ledger, 0..u64::MAX).await?
        {
            if entry.state == RequestState::Processed {
                let marks = world.model().receipt(&entry);
                marks
                    .into_iter()
                    .for_each(|mark| world.bucket.lock().forbid(mark));
            }
        }
    }
}

/// Reads the Iceberg table in each instant in which it may have broken.
async fn audit_snapshots(world: World) {
    let changed = world.bucket.lock().view_changed.clone();
    loop {
        changed.notified().await;
        if let Err(error) = check_snapshot(&world).await {
            return world
                .model()
                .violations
                .push(format!("a snapshot is one commit: {error}"));
        }
    }
}

async fn restore_during_the_storm(world: World, storm: Duration) -> Result<()> {
    sleep(storm / 4 + up_to(storm / 2)).await;
    let head = world.observer().table()?.head().await?.unwrap_or_default();
    let waits = fastrand::bool();
    let on_purge = if waits { OnPurge::Wait } else { OnPurge::GoOn };
    world.model().restore_begins("early", &head);
    world
        .supervise("restore", Restart::OnFailure, |actor| {
            actor.restore("early", None, on_purge)
        })
        .await;
    Ok(())
}

fn compare(world: &World, target: &str) -> Difference {
    let topics = &world.broker.lock().topics;
    world
        .model()
        .check_restore(target, &topics[target], &topics[TOPIC])
}

async fn restore_and_compare(world: &World, target: &'static str) -> Result<Difference> {
    world.observer().publish().await?;
    verify(world).await?;
    check_snapshot(world).await?;
    let head = world.observer().table()?.existing_head().await?;
    let ends = head.generations[0]
        .partitions
        .iter()
        .map(|partition| partition.next as usize);
    if !with_logs(world, |logs| {
        logs.iter().map(|log| log.entries.len()).eq(ends)
    }) {
        return Err(failure!(Damaged, "the backup stopped short of Kafka's end"));
    }
    world.model().restore_begins(target, &head);
    world
        .observer()
        .restore(target, None, OnPurge::GoOn)
        .await?;
    Ok(compare(world, target))
}

async fn check_what_is_left(world: &World, expires: bool) -> Result<()> {
    compare(world, "early");
    check_snapshot(world).await?;
    world.observer().backup(Share::WHOLE, None).await?;
    let difference @ Difference { absent, redacted } = restore_and_compare(world, "late").await?;
    let table = world.observer().table()?;
    let ledger = table
        .items(
            &table.existing_head().await?,
            |head| &head.ledger,
            0..u64::MAX,
        )
        .await?;
    let counted: u64 = ledger.iter().map(|entry| entry.item.records_purged).sum();
    if !expires && counted != absent {
        return Err(failure!(
            Damaged,
            "the ledger counts {counted} purged records, and {absent} are gone"
        ));
    }
    // A record may have been redacted, and erased later.
    let counted: u64 = ledger.iter().map(|entry| entry.item.records_redacted).sum();
    if !(redacted..=redacted + absent).contains(&counted) {
        return Err(failure!(
            Damaged,
            "the ledger counts {counted} redacted records, and {redacted} are"
        ));
    }
    match fastrand::u8(..4) {
        0 => {
            refresh_for_good(world, Some(now_millis())).await?;
            world.observer().merge().await?;
            if restore_and_compare(world, "refreshed").await? != difference {
                world
                    .model()
                    .violations
                    .push("a refresh or a merge changed what a restore gives".into());
            }
        }
        1 => {
            world
                .observer()
                .archive()
                .store()
                .destroy(&format!("{TOPIC}/HEAD"))
                .await?;
            table.recover(Some(BACKUP)).await?;
            world.observer().backup(Share::WHOLE, None).await?;
            restore_and_compare(world, "recovered").await?;
        }
        2 => {
            put_an_older_head_back(world).await?;
            erase_after_an_older_head(world).await?;
            restore_and_compare(world, "put back").await?;
        }
        _ => {}
    }
    Ok(())
}

/// The backup that it forgets is killed at random, and so leaves uploads that were never committed beside those that were.
async fn put_an_older_head_back(world: &World) -> Result<()> {
    let key = format!("{TOPIC}/HEAD");
    let older = world.bucket.lock().get(&key).unwrap().bytes;
    set_severity(2.5);
    let backups = async {
        loop {
            let pod = Pod::new(BACKUP);
            let actor = Actor {
                world: world.clone(),
                pod: Some(pod.clone()),
            };
            pod.crashed
                .run_until_cancelled(actor.backup(Share::WHOLE, Some(Duration::from_millis(300))))
                .await;
            sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! { biased; () = produce(world, Instant::now() + Duration::from_secs(3)) => {}, () = backups => {} }
    set_severity(0.0);
    sleep(2 * LONGEST_FREEZE).await;

    let table = world.observer().table()?;
    let exists = |key: String| world.bucket.lock().get(&key).is_some();
    let mut committed = table.all_segments(&table.existing_head().await?).await?;
    // Until its marker has gone, a commit cannot be told from an upload.
    let uploads = format!("{TOPIC}/uploads/");
    let markers = world.bucket.lock().page(&uploads, &uploads, usize::MAX);
    committed.retain(|live| {
        let stamp = live.segment.object.split('.').nth(2).unwrap();
        !markers.iter().any(|(marker, _)| marker.key.contains(stamp))
    });
    world.bucket.lock().put(&key, older);
    for _ in 0..2 {
        unless_damaged(world.observer().sweep().await)?;
    }
    match committed
        .iter()
        .find(|live| !exists(format!("{TOPIC}/segments/{}", live.segment.object)))
    {
        Some(live) => Err(failure!(
            Damaged,
            "a sweep under an older HEAD deleted {}",
            live.segment.object
        )),
        None => Ok(()),
    }
}

/// Gives whether the work was done, rather than refused as needing a recovery.
fn unless_damaged(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is(ErrorKind::Damaged) => Ok(false),
        other => other.map(|()| true),
    }
}

/// The audit of receipts then finds anything that is left of the person, in a forgotten segment or an upload.
async fn erase_after_an_older_head(world: &World) -> Result<()> {
    request(world, 0, "late.csv");
    for _ in 0..4 {
        let purged = unless_damaged(world.observer().purge(0).await)?;
        let backed_up =
            purged && unless_damaged(world.observer().backup(Share::WHOLE, None).await)?;
        let (table, has_receipt) = (world.observer().table()?, world.model().all_processed());
        // Where segments were taken back, the receipt comes first, to show that it needs no recovery.
        if !backed_up || (has_receipt && table.existing_head().await?.was_put_back) {
            table.recover(Some(BACKUP)).await?;
        }
    }
    match world.model().all_processed() {
        true => Ok(()),
        false => Err(failure!(
            Environment,
            "a purge under an older HEAD never finished"
        )),
    }
}
