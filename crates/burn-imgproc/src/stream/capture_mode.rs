//! Lets other threads use a CUDA device while one thread records a graph.
//!
//! CubeCL records in CUDA's global capture mode. In that mode, a wait or an allocation on any thread
//! fails and invalidates the recording, unless that thread has selected the relaxed mode.

use burn_cubecl::cubecl::prelude::Client;

/// Selects the relaxed mode for the calling thread, if `client` is a CUDA device.
pub fn relax_current_thread(client: &Client) {
    cfg_select! {
        feature = "cuda" => if client.name() == "cuda" {
            use cudarc::driver::sys::{CUstreamCaptureMode, cuThreadExchangeStreamCaptureMode};
            let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: `client` proves that the driver is loaded, and `mode` is valid for the call.
            unsafe { cuThreadExchangeStreamCaptureMode(&raw mut mode) };
        },
        _ => {
            let _ = client;
        }
    }
}

/// Prepares CubeCL's own threads for a recording.
///
/// One of them frees the buffers that two streams have shared, and its mode cannot be changed. So this
/// waits for all streams, and then for that thread to find its events complete.
pub fn prepare_runtime_threads(client: &Client) {
    cfg_select! {
        feature = "cuda" => if client.name() == "cuda" {
            let synchronize = || {
                relax_current_thread(client);
                // SAFETY: the device's thread has its context current, and the call takes no argument.
                unsafe { cudarc::driver::sys::cuCtxSynchronize() };
            };
            // If the device has failed, the recording reports it.
            let _ = client.exclusive(synchronize);
            std::thread::sleep(std::time::Duration::from_millis(2));
        },
        _ => {
            let _ = client;
        }
    }
}
