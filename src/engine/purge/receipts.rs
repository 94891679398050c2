//! Receipts: the ledgers' processed entries, put together by file for an auditor.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::archive::{FileVersion, FoundTable, Head, LedgerEntry};
use crate::error::Result;
use crate::support::clock::format_millis;

const NOT_ERASED: &str = "Only this archive was erased from. Kafka itself, the source files of OFFLINE tables, topics \
                          already restored and copies of the archive were not touched.";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub file: String,
    pub etag: String,
    pub modified_at: String,
    pub sha256: String,
    pub task: String,
    pub first_seen_at: String,
    pub processed_at: String,
    pub records_purged: u64,
    pub rows_skipped: u64,
    pub undecodable_records: u64,
    pub not_erased: &'static str,
    pub tables: Vec<TableReceipt>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TableReceipt {
    pub table: String,
    pub records_purged: u64,
    pub segments_rewritten: u64,
    pub undecodable_records: u64,
    pub missing_fields: Vec<String>,
    pub offsets: Vec<Covered>,
}

/// No record below this offset matches the request.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Covered {
    pub generation: usize,
    pub partition: usize,
    pub end_offset: i64,
}

/// A file has a receipt once each of these tables that took it on has processed it. Oldest first.
pub async fn read(tables: &[FoundTable], uri: Option<&str>) -> Result<Vec<Receipt>> {
    let mut by_file = BTreeMap::<FileVersion, BTreeMap<&str, Vec<LedgerEntry>>>::new();
    for FoundTable { table, head } in tables {
        let keep = |_: &Head, _, entry: LedgerEntry| {
            if uri.is_none_or(|uri| uri == entry.file.uri) {
                by_file
                    .entry(entry.file.clone())
                    .or_default()
                    .entry(&table.name)
                    .or_default()
                    .push(entry);
            }
        };
        table
            .walk(head, |head| &head.ledger, 0..u64::MAX, keep)
            .await?;
    }
    let mut receipts: Vec<(i64, Receipt)> = by_file.into_values().filter_map(receipt).collect();
    receipts.sort_by_key(|(processed_at, _)| *processed_at);
    Ok(receipts.into_iter().map(|(_, receipt)| receipt).collect())
}

fn receipt(by_table: BTreeMap<&str, Vec<LedgerEntry>>) -> Option<(i64, Receipt)> {
    let (mut tables, mut latest) = (Vec::new(), Vec::new());
    for (table, entries) in &by_table {
        // One that is being applied to later data, or fails there, keeps the receipt that it has.
        let processed = entries.iter().filter(|entry| entry.processed_at.is_some());
        let entry = processed.max_by_key(|entry| entry.processed_at)?;
        let partitions = |(generation, ends): (usize, &Vec<i64>)| {
            let covered = ends.iter().enumerate().map(|(partition, end)| Covered {
                generation: generation + 1,
                partition,
                end_offset: *end,
            });
            covered.collect::<Vec<_>>()
        };
        tables.push(TableReceipt {
            table: (*table).into(),
            records_purged: entries.iter().map(|entry| entry.records_purged).sum(),
            segments_rewritten: entries.iter().map(|entry| entry.segments_rewritten).sum(),
            undecodable_records: entry.undecodable_records,
            missing_fields: entry.missing_fields.clone(),
            offsets: entry
                .end_offsets
                .iter()
                .enumerate()
                .flat_map(partitions)
                .collect(),
        });
        latest.push(entry);
    }
    let first = latest.iter().min_by_key(|entry| entry.first_seen_at)?;
    let processed_at = latest.iter().filter_map(|entry| entry.processed_at).max()?;
    let tasks: BTreeSet<&str> = latest.iter().map(|entry| entry.task.as_str()).collect();
    let receipt = Receipt {
        file: first.file.uri.clone(),
        etag: first.file.etag.trim_matches('"').into(),
        modified_at: format_millis(first.file.modified_at),
        sha256: first.sha256.clone(),
        task: Vec::from_iter(tasks).join(", "),
        first_seen_at: format_millis(first.first_seen_at),
        processed_at: format_millis(processed_at),
        records_purged: tables.iter().map(|table| table.records_purged).sum(),
        rows_skipped: first.rows_skipped,
        undecodable_records: tables.iter().map(|table| table.undecodable_records).sum(),
        not_erased: NOT_ERASED,
        tables,
    };
    Some((processed_at, receipt))
}
