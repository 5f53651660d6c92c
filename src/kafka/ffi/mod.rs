//! The calls of librdkafka and the C library that no crate wraps. This is the only `unsafe` code.

mod admin;
mod event;
mod groups;
mod process;
mod values;

pub use admin::Admin;
pub use event::Event;
pub use process::{keep_openssl_at_exit, private_file, release_free_memory, set_environment};
