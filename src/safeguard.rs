//! The checks on which the promises rest. The simulation removes each in turn, to show that it would notice.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// An append holds only if it starts at the partition's next offset.
    OffsetCheck,
    /// A replacement holds only if the segment that was read is still live.
    StillLive,
    /// A purge waits until the backup has committed all that Kafka held.
    PurgeTicket,
    /// An upload leaves a marker by which a sweep can cancel it.
    UploadMarker,
    /// A commit refuses an object that a sweep may have deleted.
    SweepGeneration,
    /// A delete destroys versions, and does not merely hide them.
    VersionDeletion,
}

#[cfg(test)]
thread_local! {
    pub static REMOVED: std::cell::Cell<Option<Safeguard>> = const { std::cell::Cell::new(None) };
}

impl Safeguard {
    #[cfg(not(test))]
    pub fn is_removed(self) -> bool {
        false
    }

    #[cfg(test)]
    pub fn is_removed(self) -> bool {
        REMOVED.get() == Some(self)
    }
}
