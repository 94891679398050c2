//! What the parts of one backup share.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::control::Control;
use super::monitor::Monitor;
use super::settings::Settings;
use crate::archive::Archive;
use crate::error::{Result, failure};
use crate::kafka::Admin;
use crate::support::cores::blocking;

pub struct BackupContext {
    pub settings: Settings,
    pub archive: Archive,
    pub admin: Box<dyn Admin>,
    pub control: Control,
    pub monitor: Monitor,
    /// Rung when records have named a schema that the archive did not have.
    pub new_schema: tokio::sync::Notify,
}

impl BackupContext {
    /// For the topics' tasks, of which there may be thousands.
    pub async fn ask_kafka<T>(&self, call: impl FnOnce(&dyn Admin) -> Result<T>) -> Result<T> {
        const TIMED_OUT: Duration = Duration::from_secs(5);
        let _slot = self.control.admin_slots.acquire().await;
        // Otherwise all those that wait for a slot would time out in turn, and commit nothing meanwhile.
        if self.control.in_outage.load(Ordering::Relaxed) {
            return Err(failure!(BrokerUnavailable, "Kafka does not answer"));
        }
        let began = Instant::now();
        let answer = blocking(|| call(&*self.admin));
        if answer.is_err() && began.elapsed() > TIMED_OUT {
            self.control.in_outage.store(true, Ordering::Relaxed);
        }
        answer
    }
}
