//! The worker of a Backup.

mod progress;

use crate::api::BackupRetention;
use crate::engine::retention::{Compacted, Retention};
use std::time::Duration;

use kube::ResourceExt;

use super::adapter::{Adapter, Host, WorkerContext};
use crate::api::{Algorithm, Backup, BackupProgress, BackupSpec, OnTopicRecreated, Size};
use crate::archive::{BackupIdentity, OnRecreated, Tenure};
use crate::engine::Share;
use crate::engine::backup::{self, BackupState, Settings};
use crate::error::{At, Error, Result, invalid};
use crate::store::Location;
use crate::support::units::{GIB, MIB, parse_duration};
use crate::table::Codec;
use crate::worker::resolve::{self, Resolver, archive_location, open_archive};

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

    fn codec(&self) -> Result<Codec> {
        let compression = self.compression.clone().unwrap_or_default();
        match (compression.algorithm, compression.quality) {
            (Algorithm::Zstd, quality) => Ok(Codec::Zstd(quality.unwrap_or(1))),
            (Algorithm::Gzip, quality @ (None | Some(..=9))) => {
                Ok(Codec::Gzip(quality.unwrap_or(6)))
            }
            (Algorithm::Gzip, _) => Err(invalid!("compression.quality: gzip takes 1 to 9")),
            (_, Some(_)) => Err(invalid!(
                "compression.quality: only zstd and gzip have one; remove it"
            )),
            (Algorithm::Lz4, None) => Ok(Codec::Lz4),
            (Algorithm::Snappy, None) => Ok(Codec::Snappy),
            (Algorithm::None, None) => Ok(Codec::None),
        }
    }
}

pub struct ResolvedBackup {
    location: Location,
    settings: Settings,
}

impl Adapter for Backup {
    type Resolved = ResolvedBackup;
    fn resolve(&self, resolver: &Resolver) -> Result<Self::Resolved> {
        let spec = &self.spec;
        let triggers = spec.segment_rollover_triggers.clone().unwrap_or_default();
        let segment_size = triggers
            .size
            .as_ref()
            .map_or(Ok(100 * MIB), Size::bytes)
            .at("segmentRolloverTriggers.size")?;
        let retention = spec
            .retention
            .as_ref()
            .map(retention)
            .transpose()
            .at("retention.deleteAfter")?;
        let (selection, codec, spool_limit) =
            (spec.selection()?, spec.codec()?, spec.spool_limit()?);
        let location = archive_location(&spec.sink, resolver)?;
        let hub = resolver.get(&spec.source)?;
        let settings = Settings {
            identity: BackupIdentity {
                name: self.name_any(),
                take_over_from: spec.take_over_from.clone(),
            },
            kafka: resolve::kafka(&hub, resolver)?,
            registry: resolve::registry(&hub, resolver)?,
            selection,
            segment_size,
            segment_timeout: triggers.timeout_seconds.map_or(DEFAULT_TIMEOUT, |seconds| {
                Duration::from_secs(seconds.into())
            }),
            codec,
            spool_limit,
            retention,
            on_recreated: match spec.on_topic_recreated {
                OnTopicRecreated::Fail => OnRecreated::Fail,
                OnTopicRecreated::NewGeneration => OnRecreated::NewGeneration,
            },
            worker: Share::WHOLE,
            tenure: Tenure::UntilStopped,
        };
        Ok(ResolvedBackup { location, settings })
    }

    async fn work(
        ResolvedBackup { location, settings }: Self::Resolved,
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
        backup::run(
            open_archive(&location).await?,
            settings,
            &context.stop,
            &tell,
        )
        .await?;
        if context.stop.is_cancelled() && context.host != Host::Following {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }
}
