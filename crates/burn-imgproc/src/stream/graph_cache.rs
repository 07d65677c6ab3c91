//! The recordings of one pipeline, and the policy for when to record.

use std::collections::VecDeque;

use burn::backend::{DispatchDevice, DispatchTensor, StreamId, TensorMetadata};
use burn::tensor::{DType, Device, Shape};

use super::capture_mode::relax_current_thread;
use super::recording::{Recording, is_recording};
use crate::extension::cube::get_client;
use crate::extension::{HostValues, TensorContainer, TensorVisitor};

/// The number of shapes without a recording whose runs are counted.
const MAX_COUNTED_SHAPES: usize = 64;

/// A recording costs four runs. A shape needs this many direct runs before it evicts another one, or
/// before a failed recording is repeated. So recordings add at most a quarter to any sequence.
const MIN_RUNS_PER_RECORDING: usize = 16;

/// Other threads can make a recording fail. A pipeline that fails this often cannot be recorded.
const MAX_ATTEMPT_COUNT: usize = 3;

#[derive(PartialEq)]
struct Key {
    stream: StreamId,
    tensors: Vec<(DispatchDevice, Shape, DType)>,
    host_values: HostValues,
}

#[derive(Default)]
struct DirectRuns {
    run_count: usize,
    attempt_count: usize,
    failure: Option<String>,
}

/// Both lists end with their most recently used entry.
pub struct GraphCache<Output> {
    recordings: VecDeque<(Key, Recording<Output>)>,
    unrecorded: VecDeque<(Key, DirectRuns)>,
}

fn take_entry<T>(entries: &mut VecDeque<(Key, T)>, key: &Key) -> Option<T> {
    let index = entries.iter().rposition(|entry| entry.0 == *key)?;
    entries.remove(index).map(|entry| entry.1)
}

impl<Output: TensorContainer> GraphCache<Output> {
    pub fn new() -> Self {
        Self { recordings: VecDeque::new(), unrecorded: VecDeque::new() }
    }

    /// Replays `pipeline` on `input`, or returns the reason to call it directly.
    pub fn replay<Input: TensorContainer>(
        &mut self,
        input: &Input,
        pipeline: &dyn Fn(Input) -> Output,
        [capacity, min_run_count]: [usize; 2],
    ) -> Result<Output, String> {
        if is_recording() {
            return Err("it is a part of another recording".into());
        }
        let mut tensors: Vec<DispatchTensor> = Vec::new();
        let host_values = TensorVisitor::replace_tensors(&mut input.clone(), |tensor| {
            tensors.push_mut(tensor).clone()
        });
        let describe = |tensor: &DispatchTensor| (tensor.device(), tensor.shape(), tensor.dtype());
        let key = Key {
            stream: StreamId::current(),
            tensors: tensors.iter().map(describe).collect(),
            host_values,
        };
        let device = &key.tensors.first().ok_or("the input has no tensor")?.0.clone();
        let client =
            get_client(&Device::new(device.clone())).ok_or("the device is not a local GPU")?;
        if key.tensors.iter().any(|tensor| tensor.0 != *device) {
            return Err("the input is on several devices".into());
        }
        relax_current_thread(&client);

        let mut recording = match take_entry(&mut self.recordings, &key) {
            Some(recording) => recording,
            None => {
                let mut runs = take_entry(&mut self.unrecorded, &key).unwrap_or_default();
                let result =
                    self.reserve_entry(&mut runs, capacity, min_run_count).and_then(|()| {
                        let result = Recording::record(&client, device, input.clone(), pipeline);
                        result.inspect_err(|reason| runs.failure = Some(reason.clone()))
                    });
                match result {
                    Ok(recording) => recording,
                    Err(reason) => {
                        self.unrecorded
                            .drain(..self.unrecorded.len().saturating_sub(MAX_COUNTED_SHAPES - 1));
                        self.unrecorded.push_back((key, runs));
                        return Err(reason);
                    }
                }
            }
        };
        let output = recording.replay(tensors)?;
        self.recordings.push_back((key, recording));
        Ok(output)
    }

    /// Counts a run of a shape. If it is time to record that shape, this frees an entry for it.
    fn reserve_entry(
        &mut self,
        runs: &mut DirectRuns,
        capacity: usize,
        min_run_count: usize,
    ) -> Result<(), String> {
        runs.run_count += 1;
        let (is_full, is_frequent) =
            (self.recordings.len() >= capacity, runs.run_count > MIN_RUNS_PER_RECORDING);
        match &runs.failure {
            Some(reason) if !is_frequent || runs.attempt_count >= MAX_ATTEMPT_COUNT => {
                return Err(reason.clone());
            }
            None if runs.run_count <= min_run_count => {
                return Err(format!("this shape has run fewer than {min_run_count} times before"));
            }
            _ if is_full && (!is_frequent || capacity == 0) => {
                return Err(format!("the cache is full, with {capacity} other shapes"));
            }
            _ => {}
        }
        self.recordings.drain(..usize::from(is_full));
        (runs.run_count, runs.attempt_count) = (0, runs.attempt_count + 1);
        Ok(())
    }
}
