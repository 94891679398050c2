//! A table on a temporary directory, and short ways to fill and read it.

pub mod faulty;

use std::sync::Arc;

use futures::TryStreamExt;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use self::faulty::Faulty;
use super::changes::{DefinitionProposal, TableType};
use super::definition::Revision;
use super::entry::{BuildInfo, LiveSegment};
use super::root::Archive;
use super::table::ArchiveTable;
use super::transaction::Transaction;
use super::upload::Precondition;
use crate::segment::{BuiltSegment, Recipe, RowCounts, SegmentWriter};
use crate::store::{Directory, Spool};
use crate::table::decode::Decoder;
use crate::table::pinot::{self, Source};
use crate::table::{Codec, Definition, Record};

pub(super) const APPENDS: Precondition = Precondition::Appends {
    generation: 0,
    partition: 0,
    epoch: 0,
    from: i64::MAX,
    after: 0,
};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(future)
}

pub fn definition(schema: &Json, config: &Json) -> Definition {
    pinot::read(
        schema.as_object().unwrap(),
        config.as_object().unwrap(),
        Source::Files,
    )
    .unwrap()
    .projection
    .definition
}

pub fn record(offset: i64, payload: &Json) -> Record {
    Record {
        offset,
        timestamp: 1000 + offset,
        value: Some(payload.to_string().into()),
        ..Record::default()
    }
}

pub fn people(offsets: std::ops::Range<i64>) -> Vec<Record> {
    offsets
        .map(|offset| record(offset, &json!({"id": offset})))
        .collect()
}

/// One row group for each list of records.
pub fn build(recipe: &Recipe, groups: &[&[Record]]) -> BuiltSegment {
    let mut writer = SegmentWriter::new(&recipe.layout, &Spool::new().unwrap());
    for records in groups {
        writer
            .push(&recipe.encode(records, &Decoder::default()).unwrap().0)
            .unwrap();
    }
    writer
        .finish(recipe.projection.definition.time.as_ref())
        .unwrap()
        .unwrap()
}

pub struct TestTable {
    pub folder: tempfile::TempDir,
    pub store: Arc<Faulty>,
    pub table: Arc<ArchiveTable>,
}

impl TestTable {
    pub fn empty() -> TestTable {
        let folder = tempfile::tempdir().unwrap();
        let store = Arc::new(Faulty::new(Directory::new(folder.path()).unwrap()));
        TestTable {
            table: Archive::new(store.clone()).table("people").unwrap(),
            folder,
            store,
        }
    }

    pub async fn new() -> TestTable {
        let test = TestTable::empty();
        test.define(definition(
            &json!({"dimensionFieldSpecs": [{"name": "id", "dataType": "LONG"}]}),
            &json!({}),
        ))
        .await;
        test
    }

    /// As another process would see the table.
    pub fn other_handle(&self) -> Arc<ArchiveTable> {
        Archive::new(self.store.clone()).table("people").unwrap()
    }

    pub async fn define(&self, definition: Definition) {
        let proposal = DefinitionProposal {
            resource: "people".into(),
            take_over_from: None,
            revision: Revision::Process { read_at: 0 },
            table_type: TableType::Offline,
            definition,
        };
        self.table.define(&proposal).await.unwrap();
    }

    pub async fn recipe(&self) -> (Recipe, Arc<BuildInfo>) {
        let head = self.table.existing_head().await.unwrap();
        let recipe =
            Recipe::for_ingestion(head.projection().unwrap(), head.version(), Codec::default())
                .unwrap();
        let build = BuildInfo::new(&recipe, RowCounts::default(), &Decoder::default());
        (recipe, build.into())
    }

    pub async fn append(&self, groups: &[&[Record]]) -> LiveSegment {
        let (recipe, how) = self.recipe().await;
        let uploaded = self
            .table
            .upload(&build(&recipe, groups), APPENDS)
            .await
            .unwrap()
            .unwrap();
        let append = |transaction: &mut Transaction| {
            transaction.head.partition_mut(0, 0)?.next = uploaded.summary.last_offset + 1;
            Ok(transaction.add_segment(0, 0, &uploaded, &how))
        };
        let id = self.table.update(append).await.unwrap().output;
        self.table.current(id).await.unwrap().unwrap()
    }

    pub async fn segments(&self) -> Vec<LiveSegment> {
        self.table
            .all_segments(&self.table.existing_head().await.unwrap())
            .await
            .unwrap()
    }

    pub async fn records(&self) -> Vec<Record> {
        let mut records = Vec::new();
        for live in self.segments().await {
            let reader = self.table.open(&live).await.unwrap();
            let groups: Vec<_> = reader
                .read(&reader.all_groups(), &reader.all_leaves())
                .try_collect()
                .await
                .unwrap();
            records.extend(
                groups
                    .iter()
                    .flat_map(|(_, group)| group.records().unwrap()),
            );
        }
        records
    }

    /// The names of the files in one of the table's folders.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path().join("people").join(folder))
            .into_iter()
            .flatten();
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}
