//! A receipt, as it is printed and signed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::archive::RequestState;
use crate::support::signing::Signed;

#[derive(Clone, Debug, Deserialize, Serialize)]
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
    pub records_redacted: u64,
    pub rows_skipped: u64,
    pub undecodable_records: u64,
    pub not_erased: String,
    pub tables: Vec<TableReceipt>,
    /// Among the signed receipts of its task, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed: Option<Signed>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Trace {
    pub path: String,
    pub records: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TableReceipt {
    pub table: String,
    pub records_purged: u64,
    pub records_redacted: u64,
    pub segments_rewritten: u64,
    pub undecodable_records: u64,
    pub missing_fields: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub redacted_paths: BTreeSet<String>,
    /// None if the table was not searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traces: Option<Vec<Trace>>,
    pub offsets: Vec<Covered>,
}

/// No record below this offset matches the request.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Covered {
    pub generation: usize,
    pub partition: usize,
    pub end_offset: i64,
}

impl Receipt {
    /// When it was last processed, or else first seen.
    pub fn time(&self) -> Option<jiff::Timestamp> {
        self.last_processed_at
            .as_ref()
            .unwrap_or(&self.first_seen_at)
            .parse()
            .ok()
    }

    /// In the tables that both have. Two archives may process one file in the same second.
    pub fn counts_agree_with(&self, other: &Receipt) -> bool {
        let counts = |table: &TableReceipt| (table.records_purged, table.records_redacted);
        self.tables.iter().all(|own| {
            other
                .tables
                .iter()
                .all(|table| table.table != own.table || counts(table) == counts(own))
        })
    }

    pub fn is_for_the_request_of(&self, other: &Receipt) -> bool {
        (&self.task, &self.file, &self.modified_at)
            == (&other.task, &other.file, &other.modified_at)
    }
}
