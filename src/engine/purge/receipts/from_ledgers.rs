//! Receipts: the ledgers' processed entries, put together by file for an auditor.

use std::collections::{BTreeMap, BTreeSet};

use super::receipt::{Covered, Receipt, TableReceipt, Trace};
use crate::archive::{FileVersion, FoundTable, Head, LedgerEntry, RequestState};
use crate::error::Result;
use crate::support::clock::format_millis;

const NOT_ERASED: &str = "Only this archive was erased from. Kafka itself, the source files of OFFLINE tables, topics \
                          already restored and copies of the archive were not touched.";

/// A file's entries, by table and oldest first.
type Entries<'a> = BTreeMap<&'a str, Vec<LedgerEntry>>;

/// What the ledgers say of a request.
pub struct Stated {
    pub version: FileVersion,
    pub receipt: Receipt,
    /// The number of the signed receipt that has its counts.
    pub signed_as: Option<u64>,
    /// When each table first saw it, which tells this archive's receipts from another's.
    pub first_seen: BTreeSet<String>,
}

/// Every request that has a wanted entry. One is a receipt once each table that took it on has processed it.
pub async fn read(
    tables: &[FoundTable],
    is_wanted: impl Fn(&LedgerEntry) -> bool + Sync,
) -> Result<Vec<Stated>> {
    let mut by_file = BTreeMap::<FileVersion, Entries>::new();
    for FoundTable { table, head } in tables {
        let keep = |_: &Head, _, entry: LedgerEntry| {
            if is_wanted(&entry) {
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
    Ok(by_file
        .into_values()
        .flat_map(split_by_task)
        .map(without_dropped_tables)
        .filter_map(|entries| stated(&entries))
        .collect())
}

/// A table in which the request failed, and which the task no longer had when it processed it.
fn without_dropped_tables(mut entries: Entries) -> Entries {
    let processed = entries
        .values()
        .flatten()
        .filter(|entry| entry.state == RequestState::Processed);
    let last_run = processed.map(|entry| entry.taken_at).max().unwrap_or(0);
    let is_dropped = |entry: &LedgerEntry| {
        !entry.state.is_open() && entry.processed_at.is_none() && entry.taken_at < last_run
    };
    entries.retain(|_, of_table| !of_table.iter().all(is_dropped));
    entries
}

fn stated(by_table: &Entries) -> Option<Stated> {
    let latest = || by_table.values().filter_map(|entries| speaking(entries));
    let newest = latest().max_by_key(|entry| entry.last_processed_at)?;
    let has_changed = |entry: &LedgerEntry| {
        entry.state == RequestState::Processed && entry.signature.is_some() && !entry.is_signed()
    };
    Some(Stated {
        version: newest.file.clone(),
        receipt: receipt(by_table)?,
        first_seen: by_table
            .values()
            .flatten()
            .map(|entry| format_millis(entry.first_seen_at))
            .collect(),
        signed_as: newest
            .signature
            .as_ref()
            .filter(|_| !latest().any(has_changed))
            .map(|signature| signature.number),
    })
}

/// Two tasks that have each taken the file on in one table mean different things by it. One that signs speaks alone.
fn split_by_task(entries: Entries) -> Vec<Entries> {
    if entries.values().all(|of_table| {
        of_table
            .iter()
            .all(|entry| entry.task == of_table[0].task && !entry.signs)
    }) {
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
        records_redacted: tables.iter().map(|table| table.records_redacted).sum(),
        rows_skipped: first.rows_skipped,
        undecodable_records: tables.iter().map(|table| table.undecodable_records).sum(),
        not_erased: NOT_ERASED.into(),
        tables,
        number: None,
        request_digest: None,
        signed: None,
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
    // A record that is redacted may no longer match, and then keeps what is at a path that was added later.
    let mut redacted_paths = latest.redacted_paths.clone();
    for earlier in entries
        .iter()
        .filter(|entry| entry.records_redacted > latest.records_redacted)
    {
        redacted_paths.retain(|path| earlier.redacted_paths.contains(path));
    }
    TableReceipt {
        table: table.into(),
        records_purged: entries.iter().map(|entry| entry.records_purged).sum(),
        records_redacted: entries.iter().map(|entry| entry.records_redacted).sum(),
        segments_rewritten: entries.iter().map(|entry| entry.segments_rewritten).sum(),
        undecodable_records: latest.doubts.records(),
        missing_fields: latest.missing_fields.clone(),
        redacted_paths,
        traces: latest.purpose.traces.then(|| {
            latest
                .doubts
                .traces()
                .iter()
                .map(|(path, records)| Trace {
                    path: path.clone(),
                    records: *records,
                })
                .collect()
        }),
        offsets,
    }
}
