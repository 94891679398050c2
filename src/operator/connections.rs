//! The controller of EventHub and Storage. It checks the spec only: the workers do the connecting.

use super::controller::{Controlled, Turn};
use crate::api::{EventHub, Storage};
use crate::error::Result;
use crate::worker::{Connects, Inputs, Secrets, State, Style, show};

fn check<C: Connects>(turn: &mut Turn<C>) -> Result<()> {
    let checked = turn.resource.check(&Inputs::new(&turn.catalog, &Secrets::Unread));
    turn.status.progress.location = checked.clone().unwrap_or_default();
    show(&mut turn.status, Style::Standing, checked.map_or_else(|error| State::blocked_by(&error), |_| State::Done));
    Ok(())
}

impl Controlled for EventHub {
    const HAS_JOBS: bool = false;
    const STYLE: Style = Style::Standing;

    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        check(turn)
    }
}

impl Controlled for Storage {
    const HAS_JOBS: bool = false;
    const STYLE: Style = Style::Standing;

    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        check(turn)
    }
}
