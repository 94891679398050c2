//! Connects the engines to a real cluster.

use super::interface::{Admin, Cluster, Committed, LogStorage, Sink, Source};
use super::settings::KafkaSettings;
use super::{admin, groups, sink, source};
use crate::error::Result;

impl Cluster for KafkaSettings {
    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(admin::AdminClient::connect(self)?))
    }

    fn source(&self, storage: LogStorage) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::SourceClient::connect(self, storage)?))
    }

    fn sink(&self, id: &str, spread: Option<usize>) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::SinkClient::connect(self, id, spread)?))
    }

    fn move_group(&self, group: &str, offsets: &Committed) -> Result<()> {
        groups::Group::open(self, group)?.commit(offsets)
    }
}
