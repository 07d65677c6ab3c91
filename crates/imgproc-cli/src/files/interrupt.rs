//! Deletes temporary files when Ctrl-C, SIGTERM or SIGHUP ends the process.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

/// Every temporary file that the process has created. Some may be renamed or deleted already.
static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Returns the paths that an interrupt deletes. Create a file and add its path under one lock.
///
/// The first call installs the signal handler. Until then, signals have their default action.
pub fn lock_temporary_paths() -> Result<MutexGuard<'static, Vec<PathBuf>>> {
    let paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    if paths.is_empty() {
        install_handler()?;
    }
    Ok(paths)
}

/// The returned lock prevents the creation of more files.
fn delete_temporary_files() -> MutexGuard<'static, Vec<PathBuf>> {
    let paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    for path in paths.iter() {
        // A file that was already renamed or deleted is not an error.
        let _ = std::fs::remove_file(path);
    }
    paths
}

#[cfg(unix)]
fn install_handler() -> Result<()> {
    use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM};

    // SAFETY: the action is only `SIG_IGN` or `SIG_DFL`, so no handler code is registered.
    let set_action = |signal, action| unsafe { libc::signal(signal, action) };
    let previous_actions =
        [SIGINT, SIGTERM, SIGHUP].map(|signal| (signal, set_action(signal, SIG_IGN)));
    ctrlc::set_handler(move || {
        let _lock = delete_temporary_files();
        // A shell stops a loop or a script only if the process is ended by the signal itself.
        set_action(SIGINT, SIG_DFL);
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(SIGINT) };
    })?;
    // `ctrlc` also handles signals that the parent process has disabled, as `nohup` does.
    for (signal, _) in previous_actions.into_iter().filter(|&(_, action)| action == SIG_IGN) {
        set_action(signal, SIG_IGN);
    }
    Ok(())
}

#[cfg(not(unix))]
fn install_handler() -> Result<()> {
    /// The conventional exit status after Ctrl-C.
    const INTERRUPTED: i32 = 130;
    Ok(ctrlc::set_handler(|| {
        let _lock = delete_temporary_files();
        std::process::exit(INTERRUPTED);
    })?)
}
