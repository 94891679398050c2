//! The worker of a Backup.

mod fragments;
mod progress;

use std::time::Duration;

use kube::ResourceExt;

use super::adapter::{Adapter, Host, WorkerContext};
use crate::api::{
    Backup, BackupProgress, BackupRetention, BackupSpec, Compression, OnTopicRecreated, Override,
    Report, Size, TopicSelectors,
};
use crate::archive::{BackupIdentity, OnRecreated, Tenure};
use crate::engine::backup::{self, BackupState, Policy, Settings};
use crate::engine::retention::{Compacted, Retention};
use crate::engine::{Selection, Share};
use crate::error::{At, Error, Result, invalid};
use crate::support::units::{GIB, MIB, parse_duration};
use crate::table::Codec;
use crate::worker::resolve::{self, ArchiveSite, Catalog, Resolver};

/// So that a record is committed within the hour.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3500);

fn retention(asked: &BackupRetention) -> Result<Retention> {
    let compacted = if asked.include_compacted {
        Compacted::Expire
    } else {
        Compacted::Keep
    };
    Ok(Retention {
        age: parse_duration(&asked.age.delete_after)?,
        compacted,
    })
}

impl BackupSpec {
    fn spool_limit(&self) -> Result<u64> {
        let limit = self
            .spool
            .as_ref()
            .and_then(|spool| spool.size_limit.as_ref());
        match limit
            .map_or(Ok(4 * GIB), Size::bytes)
            .at("spool.sizeLimit")?
        {
            limit if limit < MIB => Err(invalid!("spool.sizeLimit: must be at least 1 MiB")),
            limit => Ok(limit),
        }
    }

    fn policies(&self) -> Result<(Policy, Vec<(Selection, Policy)>)> {
        let defaults = Policy {
            segment_size: 100 * MIB,
            segment_timeout: DEFAULT_TIMEOUT,
            codec: Codec::default(),
            retention: None,
        };
        let own = Override {
            topic_selectors: TopicSelectors::default(),
            segment_rollover_triggers: self.segment_rollover_triggers.clone(),
            retention: self.retention.clone(),
            compression: self.compression.clone(),
        };
        let policy = own.over(defaults)?;
        let resolve = |entry: &Override| {
            Ok((
                resolve::selection(&entry.topic_selectors)?,
                entry.over(policy)?,
            ))
        };
        let overrides =
            self.overrides.iter().enumerate().map(|(at, entry)| {
                Result::<_>::at(resolve(entry), format_args!("overrides[{at}]"))
            });
        Ok((policy, overrides.collect::<Result<_>>()?))
    }
}

impl Override {
    fn over(&self, base: Policy) -> Result<Policy> {
        let triggers = self.segment_rollover_triggers.clone().unwrap_or_default();
        Ok(Policy {
            segment_size: triggers
                .size
                .as_ref()
                .map_or(Ok(base.segment_size), Size::bytes)
                .at("segmentRolloverTriggers.size")?,
            segment_timeout: triggers
                .timeout_seconds
                .map_or(base.segment_timeout, |seconds| {
                    Duration::from_secs(seconds.into())
                }),
            codec: self
                .compression
                .as_ref()
                .map_or(Ok(base.codec), Compression::codec)?,
            retention: self
                .retention
                .as_ref()
                .map(retention)
                .transpose()
                .at("retention.deleteAfter")?
                .or(base.retention),
        })
    }
}

pub struct ResolvedBackup {
    site: ArchiveSite,
    settings: Settings,
}

impl Adapter for Backup {
    type Resolved = ResolvedBackup;
    fn resolve(&self, resolver: &Resolver) -> Result<Self::Resolved> {
        let spec = &self.spec;
        let ((policy, overrides), selection, spool_limit) =
            (spec.policies()?, spec.selection()?, spec.spool_limit()?);
        let site = ArchiveSite::named(&spec.sink, resolver)?;
        let hub = resolver.get(&spec.source)?;
        let settings = Settings {
            identity: BackupIdentity {
                name: self.name_any(),
                take_over_from: spec.take_over_from.clone(),
            },
            kafka: resolve::kafka(&hub, resolver)?,
            registry: resolve::registry(&hub, resolver)?,
            selection,
            policy,
            overrides,
            spool_limit,
            on_recreated: match spec.on_topic_recreated {
                OnTopicRecreated::Fail => OnRecreated::Fail,
                OnTopicRecreated::NewGeneration => OnRecreated::NewGeneration,
            },
            worker: Share::WHOLE,
            tenure: Tenure::UntilStopped,
        };
        Ok(ResolvedBackup { site, settings })
    }

    fn review(&self, catalog: &Catalog, report: &mut Report<BackupProgress>) {
        let topics = report
            .progress
            .as_ref()
            .map(|progress| &progress.fragmented_topics[..]);
        report
            .findings
            .extend(topics.map(|topics| fragments::finding(self, topics, catalog)));
    }

    async fn work(
        ResolvedBackup { site, settings }: Self::Resolved,
        context: &WorkerContext<BackupProgress>,
    ) -> Result<()> {
        let tenure = if context.host == Host::Once {
            Tenure::UntilCaughtUp
        } else {
            Tenure::UntilStopped
        };
        let settings = Settings {
            worker: context.share,
            tenure,
            ..settings
        };
        let shown = settings.clone();
        let tell = |state: &BackupState| {
            context
                .report
                .tell(|report| progress::describe(state, &shown, context, report))
        };
        backup::run(context.open(&site).await?, settings, &context.stop, &tell).await?;
        if context.stop.is_cancelled() && context.host != Host::Following {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }
}
