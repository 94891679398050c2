//! Receipts: the ledgers' processed entries, put together by file for an auditor.

use crate::archive::RequestState;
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

    pub modified_at: String,

    pub task: String,
    pub first_seen_at: String,
    pub state: RequestState,
    /// The first time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processed_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_processed_at: Option<String>,
    /// The version of the matching rules, in the table where it is lowest.
    pub matcher: u32,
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

/// A file's entries, by table and oldest first.
type Entries<'a> = BTreeMap<&'a str, Vec<LedgerEntry>>;

/// Every request, oldest first. One is a receipt once each table that took it on has processed it.
pub async fn read(tables: &[FoundTable], uri: Option<&str>) -> Result<Vec<Receipt>> {
    let mut by_file = BTreeMap::<FileVersion, Entries>::new();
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
    let mut receipts: Vec<Receipt> = by_file
        .into_values()
        .flat_map(split_by_task)
        .filter_map(|entries| receipt(&entries))
        .collect();
    receipts.sort_by_cached_key(|receipt| {
        receipt
            .processed_at
            .as_ref()
            .unwrap_or(&receipt.first_seen_at)
            .parse::<jiff::Timestamp>()
            .ok()
    });
    Ok(receipts)
}

/// Two tasks that have each taken the file on in one table mean different things by it.
fn split_by_task(entries: Entries) -> Vec<Entries> {
    if entries
        .values()
        .all(|of_table| of_table.iter().all(|entry| entry.task == of_table[0].task))
    {
        return vec![entries];
    }
    let mut by_task = BTreeMap::<String, Entries>::new();
    for (table, of_table) in entries {
        for entry in of_table {
            by_task
                .entry(entry.task.clone())
                .or_default()
                .entry(table)
                .or_default()
                .push(entry);
        }
    }
    by_task.into_values().collect()
}

/// The entry that speaks for a table. One that is being applied to later data, or fails there, keeps its receipt.
fn speaking(entries: &[LedgerEntry]) -> Option<&LedgerEntry> {
    entries.iter().max_by_key(|entry| entry.last_processed_at)
}

fn receipt(by_table: &Entries) -> Option<Receipt> {
    let latest: Vec<&LedgerEntry> = by_table
        .values()
        .filter_map(|entries| speaking(entries))
        .collect();
    let tables: Vec<TableReceipt> = by_table
        .iter()
        .zip(&latest)
        .map(|((table, entries), entry)| table_receipt(table, entries, entry))
        .collect();
    let first = by_table
        .values()
        .flatten()
        .min_by_key(|entry| entry.first_seen_at)?;
    let unfinished = latest
        .iter()
        .filter(|entry| entry.processed_at.is_none())
        .map(|entry| entry.state)
        .max_by_key(|state| !state.is_open());
    let first_time =
        |entries: &Vec<LedgerEntry>| entries.iter().filter_map(|entry| entry.processed_at).min();
    let time = |millis: Option<i64>| millis.filter(|_| unfinished.is_none()).map(format_millis);
    let tasks: BTreeSet<&str> = latest.iter().map(|entry| entry.task.as_str()).collect();
    Some(Receipt {
        file: first.file.uri.clone(),

        modified_at: format_millis(first.file.modified_at),

        task: Vec::from_iter(tasks).join(", "),
        first_seen_at: format_millis(first.first_seen_at),
        state: unfinished.unwrap_or(RequestState::Processed),
        processed_at: time(by_table.values().filter_map(first_time).max()),
        last_processed_at: time(
            latest
                .iter()
                .filter_map(|entry| entry.last_processed_at)
                .max(),
        ),
        matcher: latest.iter().map(|entry| entry.matcher).min()?,
        records_purged: tables.iter().map(|table| table.records_purged).sum(),
        rows_skipped: first.rows_skipped,
        undecodable_records: tables.iter().map(|table| table.undecodable_records).sum(),
        not_erased: NOT_ERASED,
        tables,
    })
}

fn table_receipt(table: &str, entries: &[LedgerEntry], latest: &LedgerEntry) -> TableReceipt {
    let mut offsets = Vec::new();
    for (ends, generation) in latest.end_offsets.0.iter().zip(1..) {
        offsets.extend(ends.iter().enumerate().map(|(partition, end)| Covered {
            generation,
            partition,
            end_offset: *end,
        }));
    }
    TableReceipt {
        table: table.into(),
        records_purged: entries.iter().map(|entry| entry.records_purged).sum(),
        segments_rewritten: entries.iter().map(|entry| entry.segments_rewritten).sum(),
        undecodable_records: latest.doubts.records(),
        missing_fields: latest.missing_fields.clone(),
        offsets,
    }
}
