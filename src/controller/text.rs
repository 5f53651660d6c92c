//! Hashing and shortening text.

/// FNV-1a. Some of these are stored, and the standard library's hash may change with its version.
pub fn fingerprint(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// At most `bytes` of `text`.
pub fn clipped(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.into(),
        false => format!("{}...", &text[..text.floor_char_boundary(bytes - 3)]),
    }
}
