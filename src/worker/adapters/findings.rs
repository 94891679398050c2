//! Conditions that several kinds report.

use crate::api::Finding;
use crate::archive::Head;
use crate::error::{Error, ErrorKind};
use crate::support::text::list_some;

/// From tables by name, and the errors of sweeps and retention.
pub fn upkeep_findings<'a>(
    tables: impl Iterator<Item = (&'a str, &'a Head)>,
    errors: &[Error],
) -> [Finding; 2] {
    let (damage, refusals): (Vec<&Error>, Vec<&Error>) = errors
        .iter()
        .partition(|error| error.is(ErrorKind::Damaged));
    let put_back = tables.filter(|(_, head)| head.was_put_back).map(|(name, _)| {
        format!("an older HEAD of `{name}` came back; its newer segments are live again, and `segmentry recover` finds the rest")
    });
    let recovery = list_some(
        put_back.chain(damage.iter().map(|error| error.to_string())),
        3,
        "; ",
    );
    let cleanup = (!refusals.is_empty()).then(|| {
        format!(
            "expired or replaced objects stay: {}",
            list_some(refusals, 3, "; ")
        )
    });
    [
        Finding::warning(
            "RecoveryNeeded",
            Some(recovery).filter(|causes| !causes.is_empty()),
        ),
        Finding::warning("CleanupFailed", cleanup),
    ]
}

pub fn idle_transforms_finding(fields: &[String]) -> Finding {
    let message = format!(
        "the transform of {} never applied in a sample of the records: each payload has that field, which wins; give the column another name",
        list_some(fields.iter().map(|field| format!("`{field}`")), 10, ", ")
    );
    Finding::warning(
        "TransformsNotApplied",
        (!fields.is_empty()).then_some(message),
    )
}
