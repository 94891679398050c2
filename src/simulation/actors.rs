//! The real engines, as the pods that run them, and what restarts those pods.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::annals::Annals;
use super::broker::Broker;
use super::bucket::Bucket;
use super::faults::{Pod, up_to};
use super::model::{MARK, Model, REDACTED_PATHS, Remedy, USER};
use super::safeguards::MERGE;
use super::store::Connection;
use crate::archive::{
    Archive, ArchiveTable, BackupIdentity, DefinitionProposal, FoundTable, IcebergSettings,
    OnRecreated, Revision, Sweeper, TableType, TaskRun, Tenure,
};
use crate::engine::drill::{self, DrillReport};
use crate::engine::purge::{self, Purge, Requests, RunInfo, Scope, Step};
use crate::engine::refresh::Refresh;
use crate::engine::restore::{self, OnPurge, TopicChoice};
use crate::engine::{Selection, Share, backup, load, merge, retention};
use crate::error::{ErrorKind, Result};
use crate::input::{Format, InputDirectory};
use crate::store::Spool;
use crate::support::clock::now_millis;
use crate::table::{Codec, pinot};

pub const TOPIC: &str = "events";
pub const OFFLINE: &str = "files";
pub const BACKUP: &str = "backup";
const RETENTION: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct World {
    /// The one that refreshes, merges, sweeps and restores work on.
    pub table: &'static str,
    /// Those of the Backup.
    pub topics: &'static [&'static str],
    /// The OFFLINE table's input.
    pub files: Bucket,
    annals: Arc<Mutex<Annals>>,
    pub broker: Broker,
    pub bucket: Bucket,
    /// Each purge task's request files.
    pub inboxes: [Bucket; 2],
    model: Arc<Mutex<Model>>,
    pub iceberg: Option<IcebergSettings>,
    /// Ends every pod, as if killed.
    pub end: CancellationToken,
}

/// A run of an actor. With no pod, nothing goes wrong for it.
pub struct Actor {
    pub world: World,
    pub pod: Option<Arc<Pod>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Restart {
    OnFailure,
    /// After a rest of up to this many milliseconds.
    Always(u64),
}

impl World {
    pub fn new(
        table: &'static str,
        topics: &'static [&'static str],
        iceberg: Option<IcebergSettings>,
    ) -> World {
        World {
            table,
            topics,
            iceberg,
            ..World::default()
        }
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap()
    }

    pub fn annals(&self) -> MutexGuard<'_, Annals> {
        self.annals.lock().unwrap()
    }

    pub fn on(&self, table: &'static str) -> World {
        World {
            table,
            ..self.clone()
        }
    }

    fn selection(&self) -> Selection {
        Selection {
            named: self.topics.iter().map(|topic| (*topic).into()).collect(),
            ..Selection::default()
        }
    }

    pub fn observer(&self) -> Actor {
        Actor {
            world: self.clone(),
            pod: None,
        }
    }

    /// Like Kubernetes, it replaces a pod that hangs without making sure that it is dead.
    pub async fn supervise<F>(self, name: &'static str, restart: Restart, work: impl Fn(Actor) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        loop {
            let (pod, world) = (Pod::new(name), self.clone());
            let crashed = pod.crashed.clone();
            let work = work(Actor {
                world: self.clone(),
                pod: Some(pod.clone()),
            });
            let running = tokio::spawn(async move {
                let outcome = world
                    .end
                    .run_until_cancelled(crashed.run_until_cancelled(work))
                    .await
                    .flatten();
                outcome.is_some_and(|outcome| world.judge(name, outcome))
            });
            let succeeded = pod
                .given_up
                .run_until_cancelled(running)
                .await
                .is_some_and(|ended| ended.unwrap());
            match restart {
                Restart::OnFailure if succeeded => return,
                Restart::Always(rest) if succeeded => {
                    sleep(up_to(Duration::from_millis(rest))).await
                }
                _ => sleep(up_to(Duration::from_millis(300))).await,
            }
        }
    }

    /// Faults excuse an outage or a takeover. They never excuse damage, or a refusal.
    pub fn judge(&self, name: &str, outcome: Result<()>) -> bool {
        use ErrorKind::*;
        let Err(error) = outcome else { return true };
        tracing::trace!(time = now_millis(), "{name} ends: {error}");
        if error.message.contains(USER) || error.message.contains(MARK) {
            self.model()
                .violations
                .push(format!("nothing leaks: {name} says {error}"));
        } else if !matches!(
            error.kind,
            StorageUnavailable | BrokerUnavailable | Fenced | MissingReference
        ) {
            self.model()
                .violations
                .push(format!("all may run at once: {name} fails: {error}"));
        }
        false
    }
}

impl Actor {
    pub fn archive(&self) -> Archive {
        Archive::new(Connection::new(&self.world.bucket, self.pod.clone()))
            .publishing(self.world.iceberg)
    }

    pub fn table(&self) -> Result<Arc<ArchiveTable>> {
        self.archive().table(self.world.table)
    }

    pub async fn publish(self) -> Result<()> {
        self.table()?.publish().await
    }

    pub async fn backup(self, worker: Share, timeout: Option<Duration>) -> Result<()> {
        let settings = backup::Settings {
            identity: BackupIdentity {
                name: BACKUP.into(),
                take_over_from: None,
            },
            kafka: Arc::new(self.world.broker.clone()),
            registry: None,
            selection: self.world.selection(),
            policy: backup::Policy {
                segment_size: 4 << 10,
                segment_timeout: timeout.unwrap_or(Duration::MAX),
                codec: Codec::None,
                retention: None,
            },
            overrides: Vec::new(),
            spool_limit: 1 << 30,
            on_recreated: OnRecreated::NewGeneration,
            worker,
            tenure: if self.pod.is_some() {
                Tenure::UntilStopped
            } else {
                Tenure::UntilCaughtUp
            },
        };
        let report = |state: &backup::BackupState| {
            state
                .failures
                .iter()
                .for_each(|error| _ = self.world.judge(BACKUP, Err(error.clone())));
        };
        backup::run(self.archive(), settings, &CancellationToken::new(), &report).await
    }

    /// As on a cluster: a plan, then pods that each start when they will, then one to finish.
    pub async fn purge(self, task: usize) -> Result<()> {
        let patience = Duration::from_secs(3);
        let Some(pods) = self
            .purge_pod(task)?
            .cycle(Step::Plan {
                most_pods: fastrand::u32(1..=3),
                patience,
            })
            .await?
        else {
            return Ok(());
        };
        let scan = async |index| {
            sleep(up_to(Duration::from_millis(800))).await;
            self.purge_pod(task)?
                .cycle(Step::Scan(Share { index, of: pods }))
                .await
        };
        futures::future::try_join_all((0..pods).map(scan)).await?;
        self.purge_pod(task)?
            .cycle(Step::Complete { patience })
            .await
            .map(drop)
    }

    pub async fn merge(self) -> Result<()> {
        in_shares(|share| self.merge_share(share)).await
    }

    async fn merge_share(&self, share: Share) -> Result<()> {
        let table = self.table()?;
        let context = Arc::new(merge::Context {
            settings: merge::Settings {
                target_size: 32 << 10,
                buffer: 0,
                bucket: fastrand::i64(500..4000),
                codec: None,
                compact_keys_after: None,
            },
            run: TaskRun {
                task: MERGE.into(),
                id: now_millis().to_string(),
            },
            now: now_millis(),
            spool: Spool::new()?,
            stop: CancellationToken::new(),
            report: Box::new(|_, _| ()),
        });
        let left = context
            .merge(
                FoundTable {
                    head: table.existing_head().await?,
                    table,
                },
                share,
            )
            .await?;
        left.damage.into_iter().next().map_or(Ok(()), Err)
    }

    fn purge_pod(&self, task: usize) -> Result<Purge> {
        let requests = Requests::Files(self.directory(&self.world.inboxes[task]));
        let scope = match self.world.topics {
            [only] => Scope::Table((*only).into()),
            _ => Scope::Storage { narrowed: None },
        };
        let mut settings = purge::Settings {
            backups: Vec::from_iter(
                (!self.world.topics.is_empty()).then(|| self.world.selection()),
            ),
            ..purge::Settings::new(scope, requests)
        };
        if self.world.model().remedies[task] == Remedy::Redact {
            settings
                .redactions
                .insert(TOPIC.into(), REDACTED_PATHS.map(str::to_owned).into());
        }
        let run = RunInfo {
            task: format!("purge-{task}"),
            id: now_millis().to_string(),
            started_at: now_millis(),
            stop: CancellationToken::new(),
        };
        let world = self.world.clone();
        let report = move |state: &purge::PurgeState| {
            let marks = world.annals().note_processed(&state.processed);
            marks
                .into_iter()
                .for_each(|mark| world.bucket.lock().forbid(mark));
        };
        Purge::new(self.archive(), settings, run, Box::new(report))
    }

    /// Each edition has other columns and indexes.
    pub async fn define(&self, edition: i64) -> Result<()> {
        let is_offline = self.world.table == OFFLINE;
        let columns = [("who", "STRING"), ("what", "STRING"), ("amount", "LONG")]
            .map(|(name, kind)| json!({"name": name, "dataType": kind}));
        let schema = json!({"dimensionFieldSpecs": columns[..1 + edition as usize % 3]});
        let index = ["invertedIndexColumns", "bloomFilterColumns"][edition as usize % 2];
        let config = json!({"tableIndexConfig": {index: ["who"]}});
        let read = pinot::read(
            schema.as_object().unwrap(),
            config.as_object().unwrap(),
            if is_offline {
                pinot::Source::Files
            } else {
                pinot::Source::Topic
            },
        )?;
        let proposal = DefinitionProposal {
            resource: self.world.table.into(),
            take_over_from: None,
            revision: Revision::Cluster {
                created_at: 0,
                spec_version: edition,
            },
            table_type: if is_offline {
                TableType::Offline
            } else {
                TableType::Realtime
            },
            definition: read.projection.definition,
        };
        self.table()?.define(&proposal).await.map(drop)
    }

    /// With no edition, the definition stays.
    pub async fn refresh(self, edition: Option<i64>) -> Result<()> {
        if let Some(edition) = edition {
            self.define(edition).await?;
        }
        let run = &now_millis().to_string();
        in_shares(|share| self.refresh_share(run, share)).await
    }

    async fn refresh_share(&self, run: &str, share: Share) -> Result<()> {
        let refresh = Refresh::new(self.table()?, "refresh", run, CancellationToken::new()).await?;
        let state = refresh
            .refresh(refresh.stale(u64::MAX, share).await?, u64::MAX, &|_| ())
            .await?;
        state.failure().map_or(Ok(()), Err)
    }

    pub async fn load(self) -> Result<()> {
        let input = load::Input {
            directory: self.directory(&self.world.files),
            separator: None,
            on_deleted: load::OnDeleted::Keep,
        };
        let state = load::run(
            &*self.table()?,
            Some(&input),
            &CancellationToken::new(),
            &|_| (),
        )
        .await?;
        self.world.annals().note_loaded(&state.loaded);
        Ok(())
    }

    fn directory(&self, bucket: &Bucket) -> InputDirectory {
        InputDirectory {
            store: Connection::new(bucket, self.pod.clone()),
            format: Format::Csv(None),
            encoding: encoding_rs::UTF_8,
        }
    }

    /// Gives its report. Each run has scratch topics of its own, since the simulated Kafka cannot delete one that is in use.
    pub async fn drill(self) -> Result<DrillReport> {
        let settings = drill::Settings {
            name: "drill".into(),
            identity: format!("{:x}", fastrand::u32(..)),
            kafka: Arc::new(self.world.broker.clone()),
            selection: None,
            most_bytes: u64::MAX,
            topic_prefix: "__drill-".into(),
            signing_key: None,
        };
        let latest = Mutex::new(DrillReport::default());
        let tell = |report: &DrillReport| *latest.lock().unwrap() = report.clone();
        drill::run(&self.archive(), &settings, &CancellationToken::new(), &tell).await?;
        Ok(latest.into_inner().unwrap())
    }

    pub async fn expire(self) -> Result<()> {
        // It reads the clock once it has the head, however long that takes.
        struct NoteTime(World);
        impl Drop for NoteTime {
            fn drop(&mut self) {
                self.0.model().expirable_before = now_millis() - RETENTION.as_millis() as i64;
            }
        }
        let _at_the_end = NoteTime(self.world.clone());
        retention::expire(
            &*self.table()?,
            retention::Retention {
                age: RETENTION,
                compacted: retention::Compacted::Keep,
            },
        )
        .await
        .map(drop)
    }

    pub async fn sweep(self) -> Result<()> {
        let (table, mut sweeper) = (self.table()?, Sweeper::default());
        sweeper.pass(&table).await?;
        sleep(up_to(Duration::from_millis(200))).await;
        sweeper.pass(&table).await
    }

    pub async fn restore(
        self,
        target: &str,
        generation: Option<usize>,
        on_purge: OnPurge,
    ) -> Result<()> {
        let settings = restore::Settings {
            topics: vec![TopicChoice {
                source: self.world.table.into(),
                target: target.into(),
                generation,
                ..TopicChoice::default()
            }],
            on_purge,
            ..restore::Settings::new(target.into(), Arc::new(self.world.broker.clone()))
        };
        restore::run(
            &self.archive(),
            &settings,
            &CancellationToken::new(),
            &|_| (),
        )
        .await
    }
}

/// As the pods of a task's work stage.
async fn in_shares<F: Future<Output = Result<()>>>(work: impl Fn(Share) -> F) -> Result<()> {
    let of = if fastrand::u8(..3) == 0 { 2 } else { 1 };
    futures::future::try_join_all((0..of).map(|index| work(Share { index, of })))
        .await
        .map(drop)
}
