//! The one error type. Its kind decides what a caller does; its message is for the user.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Never holds a record's content, a purge key or a credential.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ErrorKind {
    /// A setting or an input file is wrong.
    Invalid,
    /// A resource that this one names does not exist.
    MissingReference,
    /// The archive table belongs to something else.
    Conflict,
    /// The topic is not the one that was archived.
    TopicRecreated,
    /// The store did not answer. Trying again may help.
    StorageUnavailable,
    /// The store answered, and said no.
    StorageRefused,
    /// Kafka did not answer. Trying again may help.
    BrokerUnavailable,
    /// Kafka answered, and said no.
    BrokerRefused,
    /// An object does not exist, or is no longer the version asked for.
    NotFound,
    /// Stored bytes are not what was written.
    Damaged,
    /// Another pod has taken this work over.
    Fenced,
    /// The process was asked to stop.
    Interrupted,
    /// The local disk or the API server failed. Trying again may help.
    Environment,
    /// Nothing more can be created in the namespace.
    NamespaceTerminating,
}

impl ErrorKind {
    pub fn reason(self) -> String {
        format!("{self:?}")
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error {
            kind,
            message: message.into(),
        }
    }

    pub fn interrupted() -> Error {
        Error::new(
            ErrorKind::Interrupted,
            "stopped by a signal; the next run goes on from here",
        )
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        self.kind == kind
    }

    /// Whether the same work may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        use ErrorKind::*;
        matches!(
            self.kind,
            StorageUnavailable | BrokerUnavailable | Fenced | Interrupted | Environment
        )
    }

    /// The kind, as the reason of a condition.
    pub fn reason(&self) -> String {
        self.kind.reason()
    }

    /// Puts the subject before a message that lacks one, such as "is corrupt".
    pub fn about(self, subject: impl std::fmt::Display) -> Error {
        Error {
            message: format!("{subject} {}", self.message),
            ..self
        }
    }

    /// Says where it happened: a field, a file or an object.
    pub fn at(self, place: impl std::fmt::Display) -> Error {
        Error {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }
}

/// The innermost causes of a library's error. The outer ones say only "dispatch failure" or "client error".
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut chain: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(|e| e.to_string())
        .collect();
    chain.drain(..chain.len().saturating_sub(2));
    chain.join(": ")
}

pub trait At<T> {
    fn at(self, place: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, place: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().at(place))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        use std::io::ErrorKind as Io;
        let kind = match error.kind() {
            Io::NotFound => ErrorKind::NotFound,
            Io::PermissionDenied
            | Io::ReadOnlyFilesystem
            | Io::NotADirectory
            | Io::AlreadyExists => ErrorKind::StorageRefused,
            _ => ErrorKind::Environment,
        };
        Error::new(kind, error.to_string())
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Error {
        Error::new(ErrorKind::Damaged, error.to_string())
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Error {
        match error {
            kube::Error::Api(status)
                if status
                    .details
                    .iter()
                    .flat_map(|details| &details.causes)
                    .any(|cause| cause.reason == "NamespaceTerminating") =>
            {
                Error::new(
                    ErrorKind::NamespaceTerminating,
                    "its namespace is being deleted",
                )
            }
            kube::Error::Api(status) => Error::new(
                ErrorKind::Environment,
                format!("the API server said: {}", status.message),
            ),
            other => Error::new(
                ErrorKind::Environment,
                format!("the API server did not answer: {}", causes(&other)),
            ),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Error {
        Error::new(
            ErrorKind::Environment,
            format!("a background task ended early: {error}"),
        )
    }
}

macro_rules! failure {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

macro_rules! invalid {
    ($($message:tt)+) => { $crate::error::failure!(Invalid, $($message)+) };
}

pub(crate) use {failure, invalid};
