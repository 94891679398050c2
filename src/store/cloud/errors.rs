//! From a cloud's answer to an error kind, and a cause that holds no credential.

use crate::error::{Error, ErrorKind, causes, failure};

/// object_store gives the status and the body of an answer only as text, after these words.
const BEFORE_STATUS: &str = "non-2xx status code: ";

pub(super) fn explain(error: &object_store::Error) -> Error {
    use object_store::Error::{AlreadyExists, InvalidPath, NotFound, Precondition};
    if let InvalidPath { source } = error {
        let cause = source.to_string();
        return failure!(
            StorageRefused,
            "an object's name cannot be used here; rename it: {}",
            cause.escape_debug()
        );
    }
    let text = error.to_string();
    let answer = text
        .split_once(BEFORE_STATUS)
        .map_or("", |(_, answer)| answer);
    let Some(status) = answer
        .get(..3)
        .and_then(|status| status.parse::<u16>().ok())
    else {
        return Error::new(ErrorKind::StorageUnavailable, causes(error));
    };
    let mut explained = from_answer(status, answer);
    // A 404 from a listing or a sign-in must not pass for a missing object.
    let about_object = matches!(
        error,
        NotFound { .. } | Precondition { .. } | AlreadyExists { .. }
    );
    if explained.is(ErrorKind::NotFound) && !about_object {
        explained.kind = ErrorKind::StorageRefused;
    }
    if text.contains("performing token request") {
        explained.at("cannot sign in")
    } else {
        explained
    }
}

/// A failed condition is NotFound, as in the other stores.
pub(super) fn from_answer(status: u16, body: &str) -> Error {
    let code = element(body, "Code");
    let kind = match (status, code) {
        (_, Some("NoSuchBucket" | "ContainerNotFound" | "LeaseIdMissing")) => {
            ErrorKind::StorageRefused
        }
        (404 | 412, _) | (409, Some("BlobAlreadyExists")) => ErrorKind::NotFound,
        (416, _) => ErrorKind::Damaged,
        (408 | 429, _) | (_, Some("RequestTimeout" | "IncompleteBody")) => {
            ErrorKind::StorageUnavailable
        }
        (300..=499 | 501, _) => ErrorKind::StorageRefused,
        _ => ErrorKind::StorageUnavailable,
    };
    // The rest of the body has a request id and a time, and may repeat a signature.
    let message = element(body, "Message")
        .and_then(|message| message.lines().next())
        .unwrap_or("no details");
    Error::new(
        kind,
        code.map_or_else(
            || format!("HTTP {status}"),
            |code| format!("{code}: {message}"),
        ),
    )
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(format!("<{name}>").as_str())?;
    rest.split('<').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_container_is_no_missing_object() {
        assert_eq!(
            from_answer(404, "<Code>BlobNotFound</Code>").kind,
            ErrorKind::NotFound
        );
        assert_eq!(
            from_answer(404, "<Code>ContainerNotFound</Code>").kind,
            ErrorKind::StorageRefused
        );
        assert_eq!(from_answer(429, "").kind, ErrorKind::StorageUnavailable);
    }

    #[test]
    fn a_message_leaves_out_what_may_repeat_a_signature() {
        let body = "<Code>Denied</Code><Message>Not signed.\nRequestId:1</Message><Detail>sig=secret</Detail>";
        assert_eq!(from_answer(403, body).message, "Denied: Not signed.");
    }
}
