//! The controller of EventHub and Storage. It checks the spec only: the workers do the connecting.

use super::controller::{Controlled, Reconciliation};
use crate::api::{EventHub, State, Storage};
use crate::error::Result;
use crate::worker::{ConnectionKind, Resolver, Secrets};

fn check<C: ConnectionKind>(current: &mut Reconciliation<C>) -> Result<()> {
    let checked = current
        .resource
        .check(&Resolver::new(&current.catalog, &Secrets::Unread));
    current.status.progress.location = checked.clone().unwrap_or_default();
    current.status.show(
        C::ROLE,
        checked.map_or_else(|error| State::blocked_by(&error), |_| State::Done),
    );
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
