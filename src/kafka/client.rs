//! What every Kafka client here shares: logging, sign-in tokens, and errors that say what went wrong.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::client::Client;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};

use super::action::Action;
use super::ffi::{Owned, Refusal, c_string};
use super::settings::KafkaSettings;
use super::tokens::TokenSource;
use crate::error::{Error, ErrorKind, Result, invalid};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ClientCallbacks {
    servers: String,
    tokens: Option<TokenSource>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A request only times out; the reason came earlier, through a callback.
    connection_error: Option<(Instant, Refusal)>,
    /// The first record that was not delivered: its topic, and why.
    delivery_error: Option<(String, Refusal)>,
    token_due: Option<Instant>,
}

pub fn create<T: FromClientConfigAndContext<ClientCallbacks>>(
    settings: &KafkaSettings,
    mut config: ClientConfig,
) -> Result<T> {
    let context = ClientCallbacks {
        servers: settings.servers().into(),
        tokens: settings.token_source()?,
        state: Mutex::default(),
    };
    let level = if config.get("debug").is_some() {
        RDKafkaLogLevel::Debug
    } else {
        RDKafkaLogLevel::Warning
    };
    config
        .set_log_level(level)
        .create_with_context(context)
        .map_err(|error| match error {
            // Its message quotes the value, which may be a secret.
            KafkaError::ClientConfig(_, _, name, _) => {
                invalid!("the Kafka property `{name}` has a value that librdkafka refuses")
            }
            other => invalid!("the Kafka properties are not usable: {other}"),
        })
}

/// Lets a consumer's callbacks run, and renews its token.
pub fn serve(consumer: &BaseConsumer<ClientCallbacks>) -> Result<()> {
    (0..waiting_events(consumer.client())).for_each(|_| {
        // A group that may not be described has no coordinator, and requests about it only time out.
        if let Some(Err(error)) = consumer.poll(Duration::ZERO)
            && error.rdkafka_error_code() == Some(Code::GroupAuthorizationFailed)
        {
            consumer
                .context()
                .error(error, "Broker: Group authorization failed");
        }
    });
    renew_token(consumer.client())
}

/// A poll that does not wait serves one event, and does not say whether there was any.
fn waiting_events(client: &Client<ClientCallbacks>) -> usize {
    // SAFETY: the client is live, and the handle on its queue is released here.
    unsafe {
        let queue = Owned::new(
            rdkafka_sys::rd_kafka_queue_get_main(client.native_ptr()),
            rdkafka_sys::rd_kafka_queue_destroy,
        );
        queue.map_or(0, |queue| rdkafka_sys::rd_kafka_queue_length(queue.pointer))
    }
}

pub fn renew_token(client: &Client<ClientCallbacks>) -> Result<()> {
    let context = client.context();
    let due = context
        .state()
        .token_due
        .is_none_or(|due| due <= Instant::now());
    let Some(source) = context.tokens.as_ref().filter(|_| due) else {
        return Ok(());
    };
    context.state().token_due = Some(Instant::now() + Duration::from_secs(2));
    let token = source.fetch()?;
    let value = c_string(&token.value)?;
    let extensions = token
        .extensions
        .iter()
        .map(|part| c_string(part))
        .collect::<Result<Vec<_>>>()?;
    let mut pointers: Vec<_> = extensions.iter().map(|part| part.as_ptr()).collect();
    let expiry = crate::support::clock::now_millis() + token.life.as_millis() as i64;
    let mut cause = [0; 256];
    // SAFETY: every pointer is to a C string or buffer that outlives the call, which copies what it keeps.
    let refused = unsafe {
        let code = rdkafka_sys::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            value.as_ptr(),
            expiry,
            c"segmentry".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            cause.as_mut_ptr(),
            cause.len(),
        );
        super::ffi::coded(code, cause.as_ptr())
    };
    if let Some(refusal) = refused {
        let cause = refusal.words.unwrap_or_default();
        return Err(invalid!("the OAUTHBEARER token cannot be used: {cause}"));
    }
    context.state().token_due = Some(Instant::now() + token.life.mul_f64(0.7));
    Ok(())
}

impl ClientCallbacks {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_undelivered(&self, record: impl FnOnce() -> (String, Refusal)) {
        self.state().delivery_error.get_or_insert_with(record);
    }

    /// The first record that was not delivered: its topic, and why.
    pub fn take_delivery_error(&self) -> Option<(String, Refusal)> {
        self.state().delivery_error.take()
    }

    pub fn failed(&self, action: Action, error: KafkaError) -> Error {
        self.refused(
            action,
            Refusal::new(
                error.rdkafka_error_code().unwrap_or(Code::Fail),
                error.to_string(),
            ),
        )
    }

    pub fn refused(&self, action: Action, refusal: Refusal) -> Error {
        let unanswered = kind_of(refusal.code) == ErrorKind::BrokerUnavailable;
        let earlier = self
            .state()
            .connection_error
            .clone()
            .filter(|(at, _)| unanswered && at.elapsed() < 6 * REQUEST_TIMEOUT);
        let Refusal { code, words } = earlier.map_or(refusal, |(_, refusal)| refusal);
        let cause = words.unwrap_or_else(|| code.to_string());
        let advice = action.advice(code);
        Error::new(
            kind_of(code),
            format!(
                "cannot {action} in Kafka at {}: {cause}{advice}",
                self.servers
            ),
        )
    }
}

/// librdkafka calls these a refused sign-in, though a new connection would work: one that dropped in the handshake, and
/// one whose AWS session got another name.
fn is_interrupted_sign_in(reason: &str) -> bool {
    [
        "mechanism handshake failed: Local:",
        "Cannot change principals during re-authentication",
    ]
    .iter()
    .any(|words| reason.contains(words))
}

fn kind_of(code: Code) -> ErrorKind {
    match code {
        Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => ErrorKind::Fenced,
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed
        | Code::UnsupportedFeature
        | Code::PolicyViolation
        | Code::InvalidConfig
        | Code::InvalidTopic
        | Code::InvalidReplicationFactor
        | Code::InvalidRecord
        | Code::InvalidTimestamp
        | Code::MessageSizeTooLarge
        | Code::MessageBatchTooLarge
        | Code::OffsetMetadataTooLarge
        | Code::UnknownMemberId => ErrorKind::BrokerRefused,
        _ => ErrorKind::BrokerUnavailable,
    }
}

impl ClientContext for ClientCallbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        match level {
            // Only there when the `debug` property asks for it.
            RDKafkaLogLevel::Debug => tracing::info!("librdkafka {facility}: {message}"),
            _ => tracing::debug!("librdkafka {facility}: {message}"),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("librdkafka: {reason}");
        let code = match error.rdkafka_error_code().unwrap_or(Code::Fail) {
            Code::Authentication if is_interrupted_sign_in(reason) => Code::BrokerTransportFailure,
            code => code,
        };
        // A refused sign-in is followed by a dropped connection, which says less.
        let is_telling = |code: Code| {
            matches!(
                code,
                Code::Authentication
                    | Code::SaslAuthenticationFailed
                    | Code::SSL
                    | Code::GroupAuthorizationFailed
            )
        };
        let mut state = self.state();
        let knows_better = state
            .connection_error
            .as_ref()
            .is_some_and(|(at, earlier)| {
                is_telling(earlier.code) && at.elapsed() < REQUEST_TIMEOUT
            });
        if code != Code::AllBrokersDown && (is_telling(code) || !knows_better) {
            state.connection_error = Some((Instant::now(), Refusal::new(code, reason.into())));
        }
    }
}

impl ConsumerContext for ClientCallbacks {}
