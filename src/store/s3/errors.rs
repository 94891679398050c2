//! What S3's answers mean.

use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::SdkError;

use crate::error::ErrorKind;

/// A failed condition is NotFound, as in the other stores.
pub fn kind_of(status: Option<u16>, code: Option<&str>) -> ErrorKind {
    match (status, code) {
        (_, Some("NoSuchBucket")) => ErrorKind::StorageRefused,
        (_, Some("RequestTimeout" | "ExpiredToken" | "BadDigest" | "IncompleteBody")) => {
            ErrorKind::StorageUnavailable
        }
        (Some(404 | 412), _) => ErrorKind::NotFound,
        (Some(416), _) => ErrorKind::Damaged,
        (Some(408 | 409 | 429), _) => ErrorKind::StorageUnavailable,
        (Some(300..=499 | 501), _) => ErrorKind::StorageRefused,
        _ => ErrorKind::StorageUnavailable,
    }
}

pub fn status<E>(error: &SdkError<E, HttpResponse>) -> Option<u16> {
    error
        .raw_response()
        .map(|response| response.status().as_u16())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_an_outage_a_refusal_or_a_missing_object() {
        use ErrorKind::*;
        let cases = [
            (Some(404), Some("NoSuchKey"), NotFound),
            (Some(404), Some("NoSuchBucket"), StorageRefused),
            (Some(412), None, NotFound),
            (Some(403), Some("AccessDenied"), StorageRefused),
            (Some(400), Some("ExpiredToken"), StorageUnavailable),
            (Some(503), Some("SlowDown"), StorageUnavailable),
            (None, None, StorageUnavailable),
        ];
        for (status, code, kind) in cases {
            assert_eq!(kind_of(status, code), kind, "{status:?} {code:?}");
        }
    }
}
