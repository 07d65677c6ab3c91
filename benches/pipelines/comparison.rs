//! The timing of pipelines, and what they share.

use std::time::{Duration, Instant};

use burn::tensor::{DType, Device};
use burn_imgproc::prelude::*;
use burn_imgproc::{IMAGENET_MEAN, IMAGENET_STD};
use criterion::{Criterion, SamplingMode};

pub const FRAME_SIZE: [usize; 2] = [1080, 1920];

pub fn create_classifier_preprocess() -> Preprocess {
    let preprocess = Preprocess::new(Resize::shortest(256)).crop([224, 224]);
    preprocess.normalize(IMAGENET_MEAN, IMAGENET_STD).dtype(DType::F16)
}

/// Times variants of one pipeline on one batch.
pub struct Comparison<'a> {
    pub criterion: &'a mut Criterion,
    pub name: String,
    pub device: &'a Device,
}

impl Comparison<'_> {
    /// Each call is followed by a synchronization.
    pub fn time<T>(&mut self, variant: &str, call: impl Fn() -> T) {
        let device = self.device;
        self.time_unsynchronized(variant, || {
            let result = call();
            device.sync().expect("the synchronization succeeds");
            result
        });
    }

    /// For a `call` that waits for its own result.
    pub fn time_unsynchronized<T>(&mut self, variant: &str, call: impl Fn() -> T) {
        self.time_batches(variant, |call_count| {
            let start = Instant::now();
            (0..call_count).for_each(|_| drop(call()));
            start.elapsed()
        });
    }

    /// `time_calls` returns the time of a number of calls.
    pub fn time_batches(&mut self, variant: &str, time_calls: impl Fn(u64) -> Duration) {
        // The first calls tune Burn's kernels.
        let mut warm_up = Some(|| time_calls(5));
        let mut group = self.criterion.benchmark_group(&self.name);
        group.sampling_mode(SamplingMode::Flat).bench_function(variant, |bencher| {
            warm_up.take().inspect(|warm_up| _ = warm_up());
            bencher.iter_custom(&time_calls);
        });
    }
}
