//! Refresh and query, as properties over random tables and edits.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value as Json, json};

use super::query::Query;
use super::refresh::Refresh;
use super::share::Share;
use crate::archive::testing::{TestTable, block_on, definition, record, seeded};
use crate::table::{Definition, Record};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn payloads() -> impl Strategy<Value = Vec<Json>> {
    let values = json!([
        0,
        1,
        2,
        7,
        -3,
        2.5,
        4_000_000_000_i64,
        "1",
        "7",
        "x",
        "long text",
        "",
        true,
        null,
        [1, 2],
        ["x", "7"],
        []
    ]);
    let value = proptest::option::weighted(0.85, select(values.as_array().unwrap().clone()));
    let object = |values: Vec<Option<Json>>| {
        NAMES
            .iter()
            .zip(values)
            .filter_map(|(name, value)| Some((name.to_string(), value?)))
            .collect()
    };
    vec(
        vec(value, 3).prop_map(object).prop_map(Json::Object),
        12..24,
    )
}

fn definitions() -> impl Strategy<Value = Definition> {
    let types = select(
        &[
            "INT",
            "LONG",
            "FLOAT",
            "DOUBLE",
            "BIG_DECIMAL",
            "BOOLEAN",
            "TIMESTAMP",
            "STRING",
        ][..],
    );
    let column = (
        types,
        prop::bool::weighted(0.2),
        select(&[None, Some(1), Some(7)][..]),
        select(&[3, 512][..]),
        any::<[bool; 4]>(),
    );
    let transform = select(
        &[
            None,
            Some("a + 1"),
            Some("upper(b)"),
            Some("coalesce(c, a)"),
        ][..],
    );
    let filter = select(&[None, None, Some("a = 7"), Some("d > 1")][..]);
    (vec(proptest::option::weighted(0.8, column), 4), transform, filter, any::<[bool; 3]>()).prop_map(|(columns, transform, filter, [nulls, lenient, timed])| {
        let (mut fields, mut encodings) = (vec![json!({"name": "n", "dataType": "LONG"})], Vec::new());
        for (name, (data_type, multi, default, length, [inverted, range, bloom, raw])) in NAMES.iter().zip(columns).filter_map(|(name, column)| Some((name, column?))) {
            let default = default.filter(|_| data_type != "BOOLEAN");
            fields.push(json!({"name": name, "dataType": data_type, "singleValueField": !multi, "defaultNullValue": default, "maxLength": length}));
            let indexes = json!({"inverted": {"disabled": !inverted}, "range": {"disabled": !range}, "bloom": {"disabled": !bloom}});
            encodings.push(json!({"name": name, "indexes": indexes, "encodingType": if raw { "RAW" } else { "DICTIONARY" }, "compressionCodec": raw.then_some("LZ4")}));
        }
        let transforms: Vec<Json> = transform.iter().map(|text| json!({"columnName": "d", "transformFunction": text})).chain([json!({"columnName": "n", "transformFunction": "_offset * 2"})]).collect();
        let config = json!({
            "fieldConfigList": encodings,
            "segmentsConfig": {"timeColumnName": timed.then_some("n"), "timeType": "SECONDS"},
            "tableIndexConfig": {"nullHandlingEnabled": nulls, "createInvertedIndexDuringSegmentGeneration": true},
            "ingestionConfig": {"transformConfigs": transforms, "filterConfig": {"filterFunction": filter}, "continueOnError": lenient},
        });
        definition(&json!({"dimensionFieldSpecs": fields}), &config)
    })
}

fn predicates() -> impl Strategy<Value = String> {
    let tests = [
        "= 7",
        "= '7'",
        "= 2.5",
        "= 'x'",
        "!= 1",
        "< 2",
        ">= 'long'",
        "IN (0, 1, 'x')",
        "BETWEEN 1 AND 7",
        "IS NULL",
        "IS NOT NULL",
        "LIKE 'l%'",
        "= true",
    ];
    let test = (select(&NAMES[..]), select(tests.to_vec()))
        .prop_map(|(name, test)| format!("{name} {test}"));
    test.prop_recursive(2, 6, 2, |inner| {
        let joined = (inner.clone(), select(&["AND", "OR"][..]), inner.clone())
            .prop_map(|(left, word, right)| format!("({left} {word} {right})"));
        prop_oneof![3 => joined, 1 => inner.prop_map(|inner| format!("NOT ({inner})"))]
    })
}

/// Two segments, each of several row groups.
async fn filled(definition: &Definition, records: &[Record]) -> TestTable {
    let test = TestTable::empty();
    test.define(definition.clone()).await;
    for segment in records.chunks(records.len().div_ceil(2)) {
        test.append(&segment.chunks(3).collect::<Vec<_>>()).await;
    }
    test
}

fn numbered(payloads: &[Json]) -> Vec<Record> {
    payloads
        .iter()
        .zip(0..)
        .map(|(payload, offset)| record(offset, payload))
        .collect()
}

/// Refreshes the first `most` stale segments, and gives whether that succeeded.
async fn refresh(test: &TestTable, most: usize) -> bool {
    let refresh = Refresh::new(test.table.clone(), "task", "run", Default::default())
        .await
        .unwrap();
    let stale = refresh.stale(u64::MAX, Share::WHOLE).await.unwrap();
    refresh
        .refresh(stale, most as u64, &|_| ())
        .await
        .unwrap()
        .failure()
        .is_none()
}

/// None if the predicate names a column that the table lacks, or has a literal that does not fit its column.
async fn rows(test: &TestTable, predicate: &str, use_indexes: bool) -> Option<Vec<String>> {
    let mut query = match Query::new(&test.table, Some(predicate), None).await {
        Err(error)
            if ["has no column", "is compared with text"]
                .iter()
                .any(|cause| error.message.contains(cause)) =>
        {
            return None;
        }
        query => query.unwrap(),
    };
    query.use_indexes = use_indexes;
    let mut rows = Vec::new();
    let mut emit = |row| {
        rows.push(format!("{row:?}"));
        Ok(())
    };
    match query.run(&mut emit).await {
        Ok(explanation) => assert!(use_indexes || explanation.indexes.is_empty()),
        // The rows that could be judged are still given.
        Err(error) => assert!(error.message.contains("cannot be compared"), "{error}"),
    }
    Some(rows)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn edits_and_refreshes_end_in_the_bytes_of_a_fresh_build(
        payloads in payloads(),
        first in definitions(),
        edits in vec((definitions(), 0..3_usize), 1..5),
    ) {
        let records = numbered(&payloads);
        block_on(async {
            let test = filled(&first, &records).await;
            let mut last = first.clone();
            for (edit, segments_to_refresh) in &edits {
                last = edit.clone();
                test.define(last.clone()).await;
                refresh(&test, *segments_to_refresh).await;
                assert_eq!(test.records().await, records);
            }
            if !refresh(&test, usize::MAX).await {
                assert!(!last.continue_on_error);
                last.continue_on_error = true;
                test.define(last.clone()).await;
                assert!(refresh(&test, usize::MAX).await);
            }
            let summaries = async |test: &TestTable| test.segments().await.into_iter().map(|live| live.segment.summary).collect::<Vec<_>>();
            assert_eq!(summaries(&test).await, summaries(&filled(&last, &records).await).await);
            assert_eq!(test.table.existing_head().await.unwrap().stale_segments(), 0);
            assert_eq!(test.files("segments").len(), 2);
        });
    }

    #[test]
    fn indexed_queries_equal_full_scans_even_when_half_refreshed(
        payloads in payloads(),
        old in definitions(),
        new in definitions(),
        predicates in vec(predicates(), 16),
    ) {
        let records = numbered(&payloads);
        block_on(async {
            let (half, fresh) = (filled(&old, &records).await, filled(&new, &records).await);
            half.define(new.clone()).await;
            refresh(&half, 1).await;
            for predicate in &predicates {
                let scanned = rows(&fresh, predicate, false).await;
                assert_eq!(rows(&fresh, predicate, true).await, scanned, "{predicate}");
                assert_eq!(rows(&half, predicate, true).await, scanned, "{predicate}");
            }
        });
    }
}

/// The property above would also hold if no index were ever used, or no row ever found.
#[tokio::test]
async fn each_kind_of_index_finds_its_rows_and_rules_row_groups_out() {
    let records = numbered(
        &(0..12)
            .map(|number| json!({"a": number}))
            .collect::<Vec<_>>(),
    );
    let schema = json!({"dimensionFieldSpecs": [{"name": "a", "dataType": "LONG"}]});
    for kind in ["inverted", "range", "bloom"] {
        let test = filled(&definition(&schema, &json!({})), &records).await;
        test.define(definition(
            &schema,
            &json!({"fieldConfigList": [{"name": "a", "indexes": {kind: {}}}]}),
        ))
        .await;
        assert!(refresh(&test, usize::MAX).await);
        let query = Query::new(&test.table, Some("a = 7"), None).await.unwrap();
        let found = query.run(&mut |_| Ok(())).await.unwrap();
        assert_eq!(
            found
                .indexes
                .iter()
                .map(|index| &index.r#type)
                .collect::<Vec<_>>(),
            [kind]
        );
        assert_eq!(
            (found.rows, found.row_groups.read, found.row_groups.total),
            (1, 1, 4),
            "{kind}"
        );
    }
}
