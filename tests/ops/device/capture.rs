//! Graph capture of ops whose tables are cached.

use burn::prelude::*;
use burn::tensor::{DType, capture};
use burn_imgproc::prelude::*;

use crate::support::Host;
use crate::support::kernels::gpu_devices;

/// Captures preprocessing and a resize on the current thread, and compares a replay with a direct call.
fn assert_graph_replays(name: &str, device: &Device) {
    let pixels =
        Host::from_fn([1, 24, 32, 3], |[_, y, x, channel]| (5 * y + 3 * x + channel) as f64);
    let frames = pixels.upload_dense::<Int>(DType::U8, device);
    let run_pipeline = || Preprocess::new([12, 16]).forward(frames.clone()).images.resize([19, 21]);
    let expected = Host::download(run_pipeline());

    let mut graph = capture(device, run_pipeline);
    assert!(graph.is_hardware(), "{name}: the capture fell back to the closure");
    // SAFETY: `frames` outlives the graph, and only this thread uses the graph's tensors.
    let output = unsafe { graph.replay() };
    Host::download(output.clone()).assert_close(&expected, 0.0, name);
}

#[test]
fn capture_succeeds_on_second_thread_with_same_sizes() {
    for (name, device) in gpu_devices() {
        assert_graph_replays(name, device);
        std::thread::scope(|scope| {
            scope.spawn(|| assert_graph_replays(name, device));
        });
    }
}
