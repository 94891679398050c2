//! Sends a record with timestamp 0, which librdkafka would take for "now".
//!
//! The record is handed over with a stand-in. An interceptor, which runs once librdkafka has made its own copy and
//! before that is queued, puts the 0 there. So it goes in order, in the same transaction.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};

use rdkafka::config::NativeClientConfig;
use rdkafka_sys as sys;

use crate::error::{Result, failure};

/// Kafka has no timestamp below -1.
const STAND_IN: i64 = i64::MIN + 1;

const NAME: &CStr = c"zero timestamp";

/// The start of `rd_kafka_msg_t`, in the librdkafka version that Cargo.toml pins.
#[repr(C)]
struct Message {
    public: sys::rd_kafka_message_t,
    links: [*mut c_void; 2],
    flags: i32,
    timestamp_type: i32,
    timestamp: i64,
}

thread_local! {
    /// Whether the last record of this thread still has the stand-in.
    static DISGUISED: Cell<bool> = const { Cell::new(false) };
}

/// If this has no effect, `check` fails at the first such record.
pub fn install(config: &NativeClientConfig) {
    // SAFETY: the configuration is live, and the name is copied.
    unsafe {
        sys::rd_kafka_conf_interceptor_add_on_new(
            config.ptr(),
            NAME.as_ptr(),
            Some(attach),
            std::ptr::null_mut(),
        )
    };
}

unsafe extern "C" fn attach(
    producer: *mut sys::rd_kafka_t,
    _: *const sys::rd_kafka_conf_t,
    _: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> sys::rd_kafka_resp_err_t {
    // SAFETY: librdkafka calls this while it makes the producer, which is when interceptors may be added.
    unsafe {
        sys::rd_kafka_interceptor_add_on_send(
            producer,
            NAME.as_ptr(),
            Some(reveal),
            std::ptr::null_mut(),
        )
    }
}

pub fn disguise(timestamp: i64) -> i64 {
    DISGUISED.set(timestamp == 0);
    if timestamp == 0 { STAND_IN } else { timestamp }
}

/// After a record was accepted. The error ends the transaction before it can commit another timestamp.
pub fn check() -> Result<()> {
    match DISGUISED.get() {
        true => Err(failure!(
            Invalid,
            "this build's librdkafka cannot send a record with timestamp 0"
        )),
        false => Ok(()),
    }
}

unsafe extern "C" fn reveal(
    _: *mut sys::rd_kafka_t,
    message: *mut sys::rd_kafka_message_t,
    _: *mut c_void,
) -> sys::rd_kafka_resp_err_t {
    if DISGUISED.get() {
        // SAFETY: a produced message is the first field of a larger one, which no other thread has yet. The field is
        // written only where the stand-in is found, and librdkafka's own getter then confirms it.
        unsafe {
            let timestamp = &raw mut (*message.cast::<Message>()).timestamp;
            if timestamp.read() == STAND_IN {
                timestamp.write(0);
                DISGUISED.set(sys::rd_kafka_message_timestamp(message, std::ptr::null_mut()) != 0);
            }
        }
    }
    sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
}
