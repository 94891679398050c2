//! Every way in which a request's state changes.
//!
//! ```text
//! Seen → Ticketed → Erasing ⇄ WaitingForBackup → Sweeping → Processed
//! ```
//!
//! Any open state can end in Failed or Withdrawn. Those two and Processed can be taken again. Several pods may ask for
//! the same transition, so one whose precondition does not hold changes nothing.

use std::collections::BTreeSet;

use super::entry::{EndOffsets, FieldState, LedgerEntry, Pass, Purpose, RequestState, Signature};
use super::findings::Doubts;

/// What to scan for a request that was processed before.
#[derive(Clone, Copy, PartialEq)]
pub enum Rescan {
    NewSegments,
    Everything,
}

/// What a search of some segments showed.
#[derive(Clone, Default)]
pub struct Placement {
    pub fields: Vec<FieldState>,
    pub redacted_paths: BTreeSet<String>,
    pub purpose: Purpose,
    /// Where no record can match: those that could have had the fields, and could not be read.
    pub doubts: Doubts,
}

#[derive(Clone)]
pub enum Transition {
    /// A run takes it on.
    Take {
        field_count: usize,
        rescan: Rescan,
        at: i64,
    },
    /// The segments from `from` up to the pass's end were searched for the fields. The pass is made if it has a purpose.
    Plan {
        from: u64,
        placement: Placement,
        pass: Pass,
    },
    /// The segments from `from` on hold records that it has counted already, since a merge has put them there.
    Recount {
        from: u64,
    },
    /// Some shares of a pass are done.
    Scanned {
        from: u64,
        pass: Pass,
        shares: BTreeSet<u32>,
        doubts: Doubts,
    },
    /// The backup has answered, and no segment below this id is left to scan.
    Sweep {
        covered: u64,
    },
    /// The sweep has succeeded too.
    Process {
        covered: u64,
        at: i64,
        end_offsets: EndOffsets,
        missing_fields: Vec<String>,
    },
    /// Its receipt has been signed, under this number.
    Signed(u64),
    Fail,
    Withdraw,
    /// Whether its task applies it to later data has changed.
    Persist(bool),
    /// Its predicate is no longer the task's, so the digest that told it from others gives way to this tag.
    Retag(String),
}

impl LedgerEntry {
    /// `next_ticket` is the one that this commit would raise.
    pub fn apply(&mut self, transition: &Transition, next_ticket: u64) {
        let is_open = self.state.is_open();
        let awaits_plan =
            |from: &u64| is_open && self.pass.is_none() && self.scanned_below == *from;
        match transition {
            Transition::Take {
                field_count,
                rescan,
                at,
            } => {
                if !is_open {
                    self.take(*rescan, *at, next_ticket);
                }
                self.fields.resize(*field_count, FieldState::Unseen);
            }
            Transition::Plan {
                from,
                placement,
                pass,
            } if awaits_plan(from) && pass.below >= *from => self.plan(placement, pass),
            Transition::Scanned {
                from,
                pass,
                shares,
                doubts,
            } if self.state == RequestState::Erasing && self.scanned_below == *from => {
                self.record_scan(pass, shares, doubts)
            }
            Transition::Sweep { covered }
                if is_open && self.scanned_below >= *covered && self.pass.is_none() =>
            {
                self.state = RequestState::Sweeping
            }
            // Another pod may have gone on to newer segments since, which takes nothing from what was swept.
            Transition::Process {
                covered,
                at,
                end_offsets,
                missing_fields,
            } if is_open && self.scanned_below >= *covered => {
                self.processed_at.get_or_insert(*at);
                (self.state, self.pass, self.last_processed_at) =
                    (RequestState::Processed, None, Some(*at));
                self.end_offsets = self.limit.as_ref().unwrap_or(end_offsets).clone();
                self.missing_fields = missing_fields.clone();
            }
            Transition::Signed(number) if self.state == RequestState::Processed => {
                self.signature = Some(Signature {
                    number: *number,
                    counts: self.counts_digest(),
                })
            }
            Transition::Recount { from } if awaits_plan(from) => self.start_over(),
            Transition::Fail if is_open => (self.state, self.pass) = (RequestState::Failed, None),
            Transition::Withdraw if is_open || self.state == RequestState::Failed => {
                (self.state, self.pass) = (RequestState::Withdrawn, None)
            }
            Transition::Persist(persistent) => self.persistent = *persistent,
            Transition::Retag(tag) => self.file.etag.clone_from(tag),
            _ => {}
        }
    }

    fn take(&mut self, rescan: Rescan, at: i64, next_ticket: u64) {
        let was_processed = self.state == RequestState::Processed;
        if !was_processed || rescan == Rescan::Everything {
            self.start_over();
        }
        // Until it has a receipt, mending the Table is a way to mend the request. From then on it keeps its meaning.
        for field in self
            .fields
            .iter_mut()
            .filter(|field| self.processed_at.is_none() || **field == FieldState::Ambiguous)
        {
            *field = FieldState::Unseen;
        }
        // Neither later data nor offsets that are archived already need the backup to close its segments.
        self.ticket = (!was_processed && self.limit.is_none()).then_some(next_ticket);
        (self.state, self.pass, self.taken_at) = (RequestState::Ticketed, None, at);
    }

    fn plan(&mut self, placement: &Placement, pass: &Pass) {
        let Placement {
            fields, purpose, ..
        } = placement;
        // Earlier segments were passed over, or scanned for less.
        if purpose.matches && (self.fields != *fields || !self.purpose.matches) {
            self.start_over();
        }
        self.doubts.add(&placement.doubts);
        self.redacted_paths
            .extend(placement.redacted_paths.iter().cloned());
        (self.fields, self.purpose) = (fields.clone(), *purpose);
        if !(purpose.matches || purpose.traces) {
            (self.state, self.scanned_below) = (RequestState::WaitingForBackup, pass.below);
        } else if self.scanned_below < pass.below {
            (self.state, self.pass) = (RequestState::Erasing, Some(pass.clone()));
        }
    }

    fn start_over(&mut self) {
        self.scanned_below = 0;
        self.doubts.forget_counts();
    }

    fn record_scan(&mut self, scanned: &Pass, shares: &BTreeSet<u32>, doubts: &Doubts) {
        let Some(pass) = self
            .pass
            .as_mut()
            .filter(|pass| (pass.below, pass.shares) == (scanned.below, scanned.shares))
        else {
            return;
        };
        // Another pod may have done the same shares meanwhile.
        if !shares.is_subset(&pass.done) {
            self.doubts.add(doubts);
        }
        pass.done.extend(shares);
        if pass.done.len() == pass.shares as usize {
            (self.state, self.scanned_below, self.pass) =
                (RequestState::WaitingForBackup, scanned.below, None);
        }
    }
}

#[cfg(test)]
mod tests {
    use RequestState::*;

    use super::*;
    use crate::archive::ledger::entry::Place;

    fn take() -> Transition {
        Transition::Take {
            field_count: 1,
            rescan: Rescan::NewSegments,
            at: 1,
        }
    }

    fn process(covered: u64, at: i64) -> Transition {
        Transition::Process {
            covered,
            at,
            end_offsets: EndOffsets::default(),
            missing_fields: Vec::new(),
        }
    }

    #[test]
    fn a_request_is_processed_only_once_every_share_is_scanned() {
        let pass = Pass {
            below: 4,
            shares: 2,
            done: BTreeSet::new(),
        };
        let fields = vec![FieldState::Found(vec![Place {
            path: "id".into(),
            seen: true,
            ..Place::default()
        }])];
        let scanned = |share| Transition::Scanned {
            from: 0,
            pass: pass.clone(),
            shares: [share].into(),
            doubts: Doubts::default(),
        };
        let steps = [
            (process(0, 1), Seen),
            (take(), Ticketed),
            (
                Transition::Plan {
                    from: 0,
                    placement: Placement {
                        fields: fields.clone(),
                        purpose: Purpose {
                            matches: true,
                            traces: false,
                        },
                        ..Placement::default()
                    },
                    pass: pass.clone(),
                },
                Erasing,
            ),
            (scanned(0), Erasing),
            (scanned(0), Erasing),
            (process(4, 1), Erasing),
            (scanned(1), WaitingForBackup),
            (Transition::Sweep { covered: 5 }, WaitingForBackup),
            (Transition::Sweep { covered: 4 }, Sweeping),
            (process(4, 2), Processed),
            (Transition::Withdraw, Processed),
            (take(), Ticketed),
            (process(4, 3), Processed),
        ];
        let mut entry = LedgerEntry::default();
        for (number, (transition, state)) in steps.into_iter().enumerate() {
            entry.apply(&transition, 1);
            assert_eq!(entry.state, state, "step {number}");
        }
        assert_eq!(
            (entry.processed_at, entry.last_processed_at, entry.fields),
            (Some(2), Some(3), fields)
        );
    }

    #[test]
    fn a_failed_request_starts_over_with_a_new_ticket() {
        let mut entry = LedgerEntry {
            state: WaitingForBackup,
            scanned_below: 9,
            ..LedgerEntry::default()
        };
        entry.apply(&Transition::Fail, 1);
        entry.apply(&take(), 7);
        assert_eq!(
            (entry.state, entry.scanned_below, entry.ticket),
            (Ticketed, 0, Some(7))
        );
    }
}
