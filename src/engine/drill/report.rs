//! What a drill proved. The latest report also says where the next run goes on.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::sample::Positions;
use crate::archive::{Archive, Shelf};
use crate::error::Result;
use crate::support::clock::format_millis;
use crate::support::signing::{Signed, SigningKey};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DrillReport {
    pub drill: String,
    pub number: u64,
    pub archive: String,
    pub started_at: String,
    pub finished_at: String,
    pub succeeded: bool,
    /// Of this run or an earlier one, in epoch milliseconds.
    pub last_success_at: Option<i64>,
    pub topics: Vec<TopicReport>,
    /// By topic.
    pub positions: BTreeMap<String, Positions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed: Option<Signed>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicReport {
    pub topic: String,
    pub records_compared: u64,
    pub mismatches: u64,
    /// Those that other work replaced before they were compared. The next run takes the same sample.
    pub segments_replaced: u64,
    pub offsets_lost: u64,
    pub bytes_sampled: u64,
    pub bytes_archived: u64,
    /// Since the run before.
    pub bytes_added: u64,
    pub restore_millis: u64,
    /// In epoch milliseconds.
    pub newest_record_at: Option<i64>,
    pub problems: Vec<String>,
}

impl DrillReport {
    /// With its number. One that cannot be read only makes the samples start over.
    pub(super) async fn latest(archive: &Archive, drill: &str) -> Result<(u64, DrillReport)> {
        let number = archive.last_document_number(Shelf::Drills, drill).await?;
        let bytes = archive
            .document(Shelf::Drills, drill, number)
            .await?
            .unwrap_or_default();
        Ok((number, serde_json::from_slice(&bytes).unwrap_or_default()))
    }

    pub fn sum(&self, count: impl Fn(&TopicReport) -> u64) -> u64 {
        self.topics.iter().map(count).sum()
    }

    pub fn problems(&self) -> Vec<String> {
        let named = |topic: &TopicReport| {
            topic
                .problems
                .iter()
                .map(|problem| format!("`{}`: {problem}", topic.topic))
                .collect::<Vec<_>>()
        };
        self.topics.iter().flat_map(named).collect()
    }

    /// Each topic whole, at the rate of its sample.
    pub fn estimated_restore_seconds(&self) -> u64 {
        let millis = |topic: &TopicReport| {
            topic.restore_millis as f64 * topic.bytes_archived as f64
                / topic.bytes_sampled.max(1) as f64
        };
        self.sum(|topic| millis(topic) as u64).div_ceil(1000)
    }

    pub(super) fn finish(&mut self, now: i64) {
        (self.finished_at, self.succeeded) = (format_millis(now), self.problems().is_empty());
        self.last_success_at = self.succeeded.then_some(now).or(self.last_success_at);
        self.positions.retain(|_, positions| !positions.is_empty());
    }

    pub(super) fn encode(&self, number: u64, key: Option<&SigningKey>) -> Result<Bytes> {
        let mut report = DrillReport {
            number,
            signed: None,
            ..self.clone()
        };
        report.signed = key.map(|key| key.seal(&report)).transpose()?;
        Ok(serde_json::to_vec_pretty(&report)
            .unwrap_or_default()
            .into())
    }
}
