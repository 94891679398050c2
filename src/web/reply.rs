//! Errors in Pinot's shape, and the extractor that gives them for a bad query.

use axum::Json;
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

use crate::error::Result;

pub type Reply<T = serde_json::Value> = Result<Json<T>, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    pub code: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(code: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal {
            code,
            message: message.into(),
        }
    }

    pub fn not_found(message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Refusal {
        match error {
            kube::Error::Api(status) if status.code == 401 => Refusal::new(
                StatusCode::UNAUTHORIZED,
                "Kubernetes does not accept this token; has it expired?",
            ),
            kube::Error::Api(status) if status.code == 403 => {
                Refusal::new(StatusCode::FORBIDDEN, status.message)
            }
            other => Refusal::new(
                StatusCode::BAD_GATEWAY,
                crate::error::Error::from(other).message,
            ),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge =
            (self.code == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let body = serde_json::json!({"code": self.code.as_u16(), "error": self.message});
        (self.code, challenge, Json(body)).into_response()
    }
}

pub struct Parameters<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let parsed =
            Query::try_from_uri(&parts.uri).map(|Query(parameters)| Parameters(parameters));
        parsed.map_err(|rejection| Refusal::new(StatusCode::BAD_REQUEST, rejection.body_text()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_api_servers_word_on_the_caller_is_passed_on() {
        let refusal = |code| {
            Refusal::from(kube::Error::Api(
                serde_json::from_value(serde_json::json!({"code": code})).unwrap(),
            ))
        };
        assert_eq!(
            [401, 403, 404, 500].map(|code| refusal(code).code.as_u16()),
            [401, 403, 502, 502]
        );
        assert_eq!(
            refusal(401).into_response().headers()[WWW_AUTHENTICATE],
            "Bearer"
        );
    }
}
