//! The controller of EventHub and Storage. It checks the spec, and passes on what the workers meet when they connect.

use super::blame;
use super::controller::{Controlled, LOOK_INTERVAL, Reconciliation};
use crate::api::{EventHub, State, Storage};
use crate::error::Result;
use crate::worker::{ConnectionKind, Resolver, Secrets};

fn check<C: ConnectionKind>(current: &mut Reconciliation<C>) -> Result<()> {
    let checked = current
        .resource
        .check(&Resolver::new(&current.catalog, &Secrets::Unread));
    current.status.progress.location = checked.clone().unwrap_or_default();
    let state = match checked {
        Err(error) => State::blocked_by(&error),
        Ok(_) => blame::complaint(&current.resource, &current.catalog).unwrap_or(State::Done),
    };
    current.status.show(C::ROLE, state);
    current.wake_in(LOOK_INTERVAL);
    Ok(())
}

impl Controlled for EventHub {
    async fn step(current: &mut Reconciliation<'_, Self>) -> Result<()> {
        check(current)
    }
}

impl Controlled for Storage {
    async fn step(current: &mut Reconciliation<'_, Self>) -> Result<()> {
        check(current)
    }
}
