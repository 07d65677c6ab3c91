//! Reports every failure as one message, including the panics of Burn and the GPU drivers.

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use anyhow::{Error, Result, anyhow};

use crate::console::print_message;

/// The message of the first panic, which is the root cause. It often occurs on a device thread.
static FIRST_PANIC: Mutex<Option<String>> = Mutex::new(None);

/// Stores panic messages for [`catch_panic`]. They are printed only if `RUST_BACKTRACE=full`.
pub fn install_panic_hook() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let mut first = FIRST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
        first.get_or_insert_with(|| panic.payload_as_str().unwrap_or_default().into());
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value == "full") {
            default_hook(panic);
        }
    }));
}

/// Runs `operation`, and converts a panic to an error.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|_| {
        let first = FIRST_PANIC.lock().unwrap_or_else(PoisonError::into_inner).take();
        Err(anyhow!(first.unwrap_or_else(|| "internal error".into())))
    })
}

/// Prints `error` with its causes. A broken pipe is not printed, since `| head` causes one.
pub fn report_error(error: &Error) {
    if error.downcast_ref().map(std::io::Error::kind) != Some(ErrorKind::BrokenPipe) {
        print_message(format_args!("error: {error:#}"));
    }
}
