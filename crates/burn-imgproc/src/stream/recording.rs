//! One recorded graph, with the buffers of its input and its output.
//!
//! This follows the steps of Burn's `capture`, which drops the reason for a failure.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use burn::backend::{
    Backend, BackendGraph, Dispatch, DispatchDevice, DispatchTensor, ExecutionError,
};
use burn_cubecl::cubecl::prelude::Client;

use super::buffer_ops::{copy_tensor, overwrite};
use super::capture_mode::prepare_runtime_threads;
use crate::extension::{TensorContainer, TensorVisitor};

/// The first run tunes kernels and builds Burn's fused optimizations. Only the later runs allocate
/// the buffers that the recording needs. Burn's `capture` uses the same number.
const WARM_UP_COUNT: usize = 3;

/// A recording excludes all replays, whose inputs may come from other streams. See
/// [`prepare_runtime_threads`]. It also excludes uploads, because CubeCL can map the stream of a slot
/// to the recorded one.
static RECORDING_LOCK: RwLock<()> = RwLock::new(());

thread_local! {
    static IS_RECORDING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling thread is inside the pipeline of a recording.
pub fn is_recording() -> bool {
    IS_RECORDING.get()
}

/// Delays the recordings of other threads until the result is dropped.
pub fn exclude_recordings() -> Option<RwLockReadGuard<'static, ()>> {
    (!is_recording()).then(|| RECORDING_LOCK.read().unwrap_or_else(PoisonError::into_inner))
}

pub struct Recording<Output> {
    device: DispatchDevice,
    graph: BackendGraph<Dispatch>,
    inputs: Vec<DispatchTensor>,
    output: Output,
}

/// Returns the stream to its normal state if the pipeline panics during the warm-up.
struct CaptureGuard<'a>(&'a DispatchDevice);

impl Drop for CaptureGuard<'_> {
    fn drop(&mut self) {
        if IS_RECORDING.replace(false) {
            let _ = Dispatch::graph_stop_capture(self.0);
        }
    }
}

fn describe_error(error: ExecutionError) -> String {
    error
        .reason()
        .lines()
        .take_while(|line| !line.contains("acktrace"))
        .collect::<Vec<_>>()
        .join(" ")
}

impl<Output: TensorContainer> Recording<Output> {
    /// Records `pipeline` on the current stream, for inputs of the shapes of `input`.
    pub fn record<Input: TensorContainer>(
        client: &Client,
        device: &DispatchDevice,
        mut input: Input,
        pipeline: &dyn Fn(Input) -> Output,
    ) -> Result<Self, String> {
        let mut inputs = Vec::new();
        TensorVisitor::replace_tensors(&mut input, |tensor| {
            inputs.push_mut(copy_tensor(tensor, false)).clone()
        });
        Dispatch::graph_prepare(device).map_err(describe_error)?;
        IS_RECORDING.set(true);
        let _guard = CaptureGuard(device);
        for _ in 0..WARM_UP_COUNT {
            // Burn may skip an output that is dropped before the synchronization.
            let _output = pipeline(input.clone());
            Dispatch::sync(device).map_err(describe_error)?;
        }

        let _lock = RECORDING_LOCK.write().unwrap_or_else(PoisonError::into_inner);
        prepare_runtime_threads(client);
        Dispatch::graph_start_capture(device).map_err(describe_error)?;
        // A read fails during the recording, at which Burn's `into_data` panics.
        let output = catch_unwind(AssertUnwindSafe(|| pipeline(input.clone())));
        IS_RECORDING.set(false);
        match (output, Dispatch::graph_stop_capture(device)) {
            (Ok(output), Ok(graph)) => Ok(Self { device: device.clone(), graph, inputs, output }),
            (Ok(_), Err(error)) => Err(describe_error(error)),
            (Err(_), _) => Err("the pipeline reads a tensor, or waits for the device".into()),
        }
    }

    /// Runs the graph on `inputs`, which have the recorded shapes and dtypes. The current stream must
    /// be that of the recording.
    pub fn replay(&mut self, inputs: Vec<DispatchTensor>) -> Result<Output, String> {
        let _lock = exclude_recordings();
        let buffers = std::mem::take(&mut self.inputs).into_iter().zip(inputs);
        self.inputs = buffers.map(|(buffer, input)| overwrite(buffer, input)).collect();
        // SAFETY: CubeCL keeps the memory of every recorded launch for the life of the graph. The only
        // buffers that change are the inputs and the outputs, which nothing else can name. They are
        // written and copied on the stream of the graph, and Burn launches its queued ops first.
        unsafe { Dispatch::graph_replay(&self.device, &self.graph) }.map_err(describe_error)?;
        let mut output = self.output.clone();
        TensorVisitor::replace_tensors(&mut output, |tensor| copy_tensor(tensor, true));
        Ok(output)
    }
}
