//! Small helpers for calling librdkafka.

use std::ffi::{CStr, CString, c_char, c_void};

use ::rdkafka_sys as sys;
use rdkafka::error::RDKafkaErrorCode;

use crate::error::{Result, invalid};

/// A librdkafka object that is destroyed when this is dropped.
pub struct Owned<T> {
    pub pointer: *mut T,
    destroy: unsafe extern "C" fn(*mut T),
}

// SAFETY: librdkafka's objects are not tied to the thread that made them.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// The caller gives up `pointer`, which is null or is an object that `destroy` frees.
    pub unsafe fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Option<Owned<T>> {
        (!pointer.is_null()).then(|| Owned { pointer, destroy })
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` was given the object and its destructor.
        unsafe { (self.destroy)(self.pointer) }
    }
}

/// A code, and librdkafka's words for it.
#[derive(Clone)]
pub struct Refusal {
    pub code: RDKafkaErrorCode,
    pub words: Option<String>,
}

impl Refusal {
    /// The broker gave no answer.
    pub fn is_silence(&self) -> bool {
        matches!(
            self.code,
            RDKafkaErrorCode::OperationTimedOut | RDKafkaErrorCode::BrokerTransportFailure
        )
    }

    pub fn new(code: RDKafkaErrorCode, words: String) -> Refusal {
        Refusal {
            code,
            words: Some(words).filter(|words| !words.is_empty()),
        }
    }
}

pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| invalid!("a Kafka name or setting holds a NUL character"))
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: as the caller promises.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_string_lossy().into_owned()
}

/// # Safety
/// `start` is null, or points to `length` bytes that live for `'a`.
pub unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// The items of one of librdkafka's getters that return an array and write its length.
///
/// # Safety
/// `get` gives null or an array of the length that it writes.
pub unsafe fn array<T>(get: impl FnOnce(*mut usize) -> *mut *const T) -> Vec<*const T> {
    let mut count = 0;
    let items = get(&mut count);
    if items.is_null() {
        return Vec::new();
    }
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(items, count) }.to_vec()
}

/// # Safety
/// `error` is null or an error object.
pub unsafe fn refusal(error: *const sys::rd_kafka_error_t) -> Option<Refusal> {
    // SAFETY: as the caller promises.
    (!error.is_null()).then(|| unsafe {
        Refusal::new(
            sys::rd_kafka_error_code(error).into(),
            text(sys::rd_kafka_error_string(error)),
        )
    })
}

/// # Safety
/// The caller gives up `error`, which is null or an error object.
pub unsafe fn take_refusal(error: *mut sys::rd_kafka_error_t) -> Option<Refusal> {
    // SAFETY: as the caller promises.
    unsafe {
        Owned::new(error, sys::rd_kafka_error_destroy).and_then(|error| refusal(error.pointer))
    }
}

/// # Safety
/// `words` is null or a C string.
pub unsafe fn coded(code: sys::rd_kafka_resp_err_t, words: *const c_char) -> Option<Refusal> {
    let code = RDKafkaErrorCode::from(code);
    // SAFETY: as the caller promises.
    (code != RDKafkaErrorCode::NoError).then(|| Refusal::new(code, unsafe { text(words) }))
}
