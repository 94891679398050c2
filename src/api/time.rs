//! Times as status holds them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

/// The present, to the second: all that the API server keeps.
pub fn now() -> Time {
    time_of(crate::support::clock::now_millis())
}

pub fn time_of(millis: i64) -> Time {
    Time(jiff::Timestamp::from_second(millis.div_euclid(1000)).unwrap_or_default())
}

pub fn since(time: &Time) -> std::time::Duration {
    time.0
        .duration_until(jiff::Timestamp::now())
        .try_into()
        .unwrap_or_default()
}
