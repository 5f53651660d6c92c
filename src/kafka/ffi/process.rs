//! State of the whole process that C libraries read.

use std::ffi::{c_int, c_void};
use std::ptr;

unsafe extern "C" {
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
}

/// Stops OpenSSL from freeing its state at exit, under threads that may be in a handshake.
pub fn keep_openssl_at_exit() {
    const OPENSSL_INIT_NO_ATEXIT: u64 = 0x0008_0000;
    // SAFETY: null settings are allowed, and the call may be repeated from any thread.
    unsafe { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, ptr::null()) };
}

/// Keeps `contents` in memory until the process ends, and gives a path at which only it finds them.
#[cfg(target_os = "linux")]
pub fn private_file(contents: &[u8]) -> std::io::Result<String> {
    use std::io::Write;
    use std::os::fd::{FromRawFd, IntoRawFd};

    unsafe extern "C" {
        fn memfd_create(name: *const std::ffi::c_char, flags: std::ffi::c_uint) -> c_int;
    }
    const MFD_CLOEXEC: std::ffi::c_uint = 1;
    // SAFETY: the name is terminated, and a descriptor that is not negative is new and ours.
    let mut file = unsafe {
        match memfd_create(c"cgscaler".as_ptr(), MFD_CLOEXEC) {
            ..0 => return Err(std::io::Error::last_os_error()),
            descriptor => std::fs::File::from_raw_fd(descriptor),
        }
    };
    file.write_all(contents)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}

#[cfg(not(target_os = "linux"))]
pub fn private_file(_: &[u8]) -> std::io::Result<String> {
    Err(std::io::Error::other("this needs Linux"))
}

/// Refuses once the process has a second thread, which might be reading the environment.
pub fn set_environment(name: &str, value: &str) -> std::io::Result<()> {
    if std::fs::read_dir("/proc/self/task")?.count() > 1 {
        return Err(std::io::Error::other("the process has already started threads"));
    }
    // SAFETY: there is no other thread, and only this one could start one.
    unsafe { std::env::set_var(name, value) };
    Ok(())
}

/// Hands freed memory back to the system. glibc otherwise keeps all that a burst of work once took.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> c_int;
        }
        malloc_trim(0);
    }
}
