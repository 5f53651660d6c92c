//! Strings, arrays and error codes, to and from C.

use std::ffi::{CStr, CString, c_char, c_int};

use rdkafka::bindings::rd_kafka_resp_err_t;

use crate::kafka::messages::Code;

/// Clients choose their own ids, which need not be UTF-8.
pub unsafe fn text(raw: *const c_char) -> String {
    // SAFETY: the caller's string is null, or alive and terminated.
    if raw.is_null() { String::new() } else { unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned() }
}

pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's array is null, or alive with `count` items.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

pub fn checked(code: c_int) -> Result<(), Code> {
    if code == 0 {
        Ok(())
    } else {
        Err(rd_kafka_resp_err_t::try_from(code).map_or(Code::Unknown, Code::from))
    }
}

/// Text with a NUL becomes empty, which every call refuses.
pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub fn c_strings(texts: &[impl AsRef<str>]) -> Vec<CString> {
    texts.iter().map(|text| c_string(text.as_ref())).collect()
}

pub fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}
