//! From a resource's timing to its schedule.

use crate::api::Timing;
use crate::error::{Result, invalid};
use crate::support::schedule::Schedule;

pub fn schedule_of(timing: Option<&Timing>) -> Result<Option<Schedule>> {
    match timing.map(|timing| (&timing.schedule, &timing.time_zone)) {
        Some((Some(schedule), zone)) => Schedule::parse(schedule, zone.as_deref()).map(Some),
        Some((None, Some(_))) => Err(invalid!(
            "timeZone: there is no schedule for it to apply to"
        )),
        _ => Ok(None),
    }
}
