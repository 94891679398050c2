//! A Table's place in an archive, and the definition that it wants there.

use std::sync::LazyLock;

use kube::{Resource, ResourceExt};

use super::resolver::Resolver;
use super::storage::ArchiveSite;
use crate::api::Table;
use crate::archive::{
    Archive, DefinitionProposal, FoundTable, Revision, TableType, check_table_name,
};
use crate::error::{At, Result, invalid};
use crate::input::Format;
use crate::table::pinot::{self, PinotTable, Source};

static FIRST_READ: LazyLock<i64> = LazyLock::new(crate::support::clock::now_millis);

#[derive(Clone)]
pub struct ResolvedTable {
    pub site: ArchiveSite,
    pub name: String,
    proposal: DefinitionProposal,
}

impl ResolvedTable {
    /// A task applies the definition itself, so that it never runs ahead of an edit that came before it.
    pub async fn define_in(&self, archive: &Archive) -> Result<FoundTable> {
        let table = archive.table(&self.name)?;
        Ok(FoundTable {
            head: table.define(&self.proposal).await?,
            table,
        })
    }
}

impl Table {
    pub fn pinot(&self) -> Result<PinotTable> {
        let source = match (&self.spec.topic, &self.spec.input) {
            (Some(_), None) => Source::Topic,
            (None, Some(input)) => {
                match Format::parse(
                    input.files.input_format.as_deref(),
                    input.files.delimiter.as_deref(),
                )
                .at("input")?
                {
                    Format::Csv(_) => Source::CsvFiles,
                    _ => Source::Files,
                }
            }
            _ => {
                return Err(invalid!(
                    "set exactly one of topic (REALTIME) and input (OFFLINE)"
                ));
            }
        };
        pinot::read(&self.spec.schema, &self.spec.table_config, source)
    }

    pub fn resolve_table(&self, resolver: &Resolver) -> Result<ResolvedTable> {
        let definition = self.pinot()?.projection.definition;
        let name = self.spec.topic.clone().unwrap_or_else(|| self.name_any());
        check_table_name(&name)?;
        let created_at = self
            .creation_timestamp()
            .map_or(0, |created| created.0.as_millisecond());
        let revision = match resolver.in_cluster() {
            true => Revision::Cluster {
                created_at,
                spec_version: self.meta().generation.unwrap_or(0),
            },
            false => Revision::Process {
                read_at: *FIRST_READ,
            },
        };
        let proposal = DefinitionProposal {
            resource: self.name_any(),
            take_over_from: self.spec.take_over_from.clone(),
            revision,
            table_type: if self.spec.input.is_some() {
                TableType::Offline
            } else {
                TableType::Realtime
            },
            definition,
        };
        Ok(ResolvedTable {
            site: ArchiveSite::named(&self.spec.storage, resolver)?,
            name,
            proposal,
        })
    }
}
