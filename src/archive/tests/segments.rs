//! The segment format.

use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::archive::testing::{APPENDS, TestTable, block_on, build, definition, record, seeded};
use crate::error::ErrorKind;
use crate::segment::{CutTrigger, Cutter, Recipe, SegmentWriter};
use crate::store::Spool;
use crate::table::decode::Decoder;
use crate::table::{Codec, Header, Projection, Record};

fn records() -> impl Strategy<Value = Vec<Record>> {
    let bytes = || vec(any::<u8>(), 0..6).prop_map(Bytes::from);
    let nullable = || proptest::option::of(bytes());
    let headers = vec(
        (bytes(), nullable()).prop_map(|(key, value)| Header { key, value }),
        0..4,
    );
    vec(
        (any::<i64>(), -1..2, nullable(), nullable(), headers),
        1..30,
    )
    .prop_map(|parts| {
        let numbered = parts.into_iter().zip((5..).step_by(3));
        numbered
            .map(
                |((timestamp, timestamp_type, key, value, headers), offset)| Record {
                    offset,
                    timestamp,
                    timestamp_type,
                    key,
                    value,
                    headers,
                },
            )
            .collect()
    })
}

fn indexed_table() -> crate::table::Definition {
    let fields = json!([{"name": "id", "dataType": "LONG"}, {"name": "tags", "dataType": "STRING", "singleValueField": false}]);
    let indexes = json!({"invertedIndexColumns": ["tags"], "rangeIndexColumns": ["id"], "bloomFilterColumns": ["id"], "createInvertedIndexDuringSegmentGeneration": true});
    definition(
        &json!({"dimensionFieldSpecs": fields}),
        &json!({"tableIndexConfig": indexes}),
    )
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_envelope_comes_back_exactly(records in records(), split: prop::sample::Index) {
        let (first, second) = records.split_at(split.index(records.len()));
        let groups: Vec<&[Record]> = [first, second].into_iter().filter(|group| !group.is_empty()).collect();
        let read = block_on(async {
            let test = TestTable::new().await;
            test.append(&groups).await;
            test.records().await
        });
        prop_assert_eq!(read, records);
    }

    /// So a rewrite keeps no trace of what it drops: not in a dictionary, a statistic, a filter or an index.
    #[test]
    fn dropping_rows_gives_the_bytes_of_a_segment_that_never_had_them(rows in vec((0..50_i64, vec("[a-c]", 0..3), any::<bool>()), 1..30)) {
        let records: Vec<Record> = rows.iter().zip(1..).map(|((id, tags, _), offset)| record(offset, &json!({"id": id, "tags": tags}))).collect();
        let keep: Vec<bool> = rows.iter().map(|(.., keep)| *keep).collect();
        let kept: Vec<Record> = records.iter().zip(&keep).filter(|(_, keep)| **keep).map(|(record, _)| record.clone()).collect();
        let untouched = [record(0, &json!({"id": 7}))];
        let (rewritten, fresh) = block_on(async {
            let test = TestTable::empty();
            test.define(indexed_table()).await;
            let reader = test.table.open(&test.append(&[&untouched, &records]).await).await.unwrap();
            let groups: Vec<_> = reader.read(&reader.all_groups(), &reader.all_leaves()).try_collect().await.unwrap();
            let mut writer = SegmentWriter::new(reader.layout(), &Spool::new().unwrap());
            writer.push(&groups[0].1).unwrap();
            writer.push(&groups[1].1.retain(&keep).unwrap()).unwrap();
            let groups: Vec<&[Record]> = [&untouched[..], &kept].into_iter().filter(|group| !group.is_empty()).collect();
            (writer.finish(None).unwrap().unwrap(), build(&test.recipe().await.0, &groups))
        });
        prop_assert_eq!(rewritten.summary, fresh.summary);
    }

    #[test]
    fn groups_copied_in_the_store_give_the_bytes_of_a_fresh_segment(groups in vec((vec((0..50_i64, vec("[a-c]", 0..3), any::<bool>()), 1..5), any::<bool>()), 1..6)) {
        let (mut offsets, mut old, mut new) = (0.., Vec::new(), Vec::new());
        for (rows, is_copied) in &groups {
            let records = Vec::from_iter(rows.iter().zip(&mut offsets).map(|((id, tags, _), offset)| record(offset, &json!({"id": id, "tags": tags, "note": format!("word{id}")}))));
            new.push(Vec::from_iter(records.iter().zip(rows).filter(|(_, row)| row.2 || *is_copied).map(|(record, _)| record.clone())));
            old.push(records);
        }
        let new = Vec::from_iter(new.iter().filter(|group| !group.is_empty()).map(Vec::as_slice));
        prop_assume!(!new.is_empty());
        block_on(async {
            let test = TestTable::empty();
            let mut table = indexed_table();
            let mut note = table.columns[1].clone();
            (note.name, note.multi, note.encoding.text) = ("note".into(), false, true);
            table.columns.push(note);
            test.define(table).await;
            let live = test.append(&Vec::from_iter(old.iter().map(Vec::as_slice))).await;
            let reader = test.table.open(&live).await.unwrap();
            let read: Vec<_> = reader.read(&reader.all_groups(), &reader.all_leaves()).try_collect().await.unwrap();
            let mut writer = SegmentWriter::new(reader.layout(), &Spool::new().unwrap());
            for ((number, group), (rows, is_copied)) in read.iter().zip(&groups) {
                match is_copied {
                    true => writer.copy(&reader, *number),
                    false => writer.push(&group.retain(&Vec::from_iter(rows.iter().map(|row| row.2))).unwrap()).unwrap(),
                }
            }
            let built = writer.finish_rewrite(&reader, None).await.unwrap().unwrap();
            let uploaded = test.table.upload(&built, APPENDS).await.unwrap().unwrap();
            let fresh = build(&test.recipe().await.0, &new);
            assert_eq!(built.summary, fresh.summary);
            assert_eq!(std::fs::read(test.folder.path().join("people/segments").join(uploaded.object)).unwrap(), fresh.body.read(0..fresh.body.len()).unwrap());
        });
    }

    #[test]
    fn a_full_segment_is_within_a_quarter_of_its_target(target in 6_000..120_000_u64, entropy in 0..400_usize, padding in 0..4000_usize, indexed: bool) {
        let projection = Arc::new(if indexed { Projection::new(indexed_table()).unwrap() } else { Projection::default() });
        let (recipe, decoder) = (Arc::new(Recipe::for_ingestion(projection, 1, Codec::default()).unwrap()), Decoder::default());
        let (mut cutter, mut cuts, mut random) = (Cutter::new(&Spool::new().unwrap(), target), Vec::new(), fastrand::Rng::with_seed(target));
        for offset in 0..1000 {
            // The data turns from compressible to random halfway, which no estimate foresees.
            let noise: String = (0..if offset < 500 { 0 } else { entropy }).map(|_| random.alphanumeric()).collect();
            cutter.push(&record(offset, &json!({"id": offset, "tags": [noise], "padding": " ".repeat(padding)})).borrowed(), &recipe);
            if offset % 97 == 0 {
                cutter.spill().unwrap();
            }
            let trigger = if offset == 999 { CutTrigger::Close } else { CutTrigger::Arrival };
            cuts.extend(std::iter::from_fn(|| cutter.advance(trigger, &recipe, &decoder).unwrap()));
        }
        let mut next = 0;
        for cut in &cuts {
            let summary = &cut.built.summary;
            prop_assert_eq!((summary.first_offset, summary.last_offset + 1), (next, next + summary.rows as i64));
            next = summary.last_offset + 1;
            prop_assert!(summary.bytes <= target + target / 4, "{} for {target}", summary.bytes);
            prop_assert_eq!(cut.full, summary.bytes >= target);
            prop_assert!(cut.full || next == 1000);
        }
        prop_assert_eq!(next, 1000);
    }
}

#[tokio::test]
async fn no_flipped_byte_gives_wrong_records_or_escapes_verify() {
    let test = TestTable::empty();
    test.define(indexed_table()).await;
    let records: Vec<Record> = (0..20)
        .map(|offset| record(offset, &json!({"id": offset, "tags": ["a"]})))
        .collect();
    let live = test.append(&[&records]).await;
    let path = test
        .folder
        .path()
        .join("people/segments")
        .join(&live.segment.object);
    let whole = std::fs::read(&path).unwrap();
    for position in (0..whole.len()).step_by(7) {
        let mut damaged = whole.clone();
        damaged[position] ^= 0x10;
        std::fs::write(&path, damaged).unwrap();
        let read = async {
            let reader = test.table.open(&live).await?;
            let groups: Vec<_> = reader
                .read(&reader.all_groups(), &reader.all_leaves())
                .try_collect()
                .await?;
            groups[0].1.records()
        };
        match read.await {
            Ok(read) => assert_eq!(read, records, "byte {position}"),
            Err(error) => assert_eq!(error.kind, ErrorKind::Damaged, "byte {position}"),
        }
        assert!(
            !test.table.verify(&|_| ()).await.unwrap().unwrap().ok,
            "byte {position}"
        );
    }
}
