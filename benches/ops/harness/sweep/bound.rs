//! The minimum time of a call: to move its bytes, or to make any call at all.

use std::time::Duration;

use burn::prelude::*;
use burn::tensor::DType;
use rayon::prelude::*;

use crate::harness::inputs::{SMALL_IMAGE, create_floats};
use crate::harness::timing::{Call, GPU_BATCH_SIZE, MAX_BATCH_DURATION, run_batch, time_batch};

#[derive(Clone, Copy, Default)]
pub struct LowerBound {
    pub per_gigabyte: Duration,
    pub per_call: Duration,
}

impl LowerBound {
    pub fn measure(device: &Device, is_cpu: bool) -> Self {
        let time_addition = |shape| {
            let input = create_floats(shape, DType::F32)(device);
            time_call(Box::new(move || Box::new(input.clone().add_scalar(1.0))), device)
        };
        let per_gigabyte = if is_cpu {
            // Burn's own ops would include the page faults of their output.
            let (source, mut destination) = (vec![1u8; 500_000_000], vec![0; 500_000_000]);
            let copy = move || {
                let chunks = destination.par_chunks_mut(1 << 20).zip(source.par_chunks(1 << 20));
                chunks.for_each(|(destination, source)| destination.copy_from_slice(source));
                Box::new(()) as _
            };
            time_call(Box::new(copy), device)
        } else {
            time_addition([1, 1, 1000, 125_000])
        };
        Self { per_gigabyte, per_call: time_addition(SMALL_IMAGE) }
    }

    pub fn get_duration(self, byte_count: usize) -> Duration {
        self.per_gigabyte.mul_f64(byte_count as f64 / 1e9).max(self.per_call)
    }
}

/// The time of one call, in the fastest of three batches.
pub fn time_call(mut call: Call, device: &Device) -> Duration {
    run_batch(&mut call, device, 1);
    let single = time_batch(&mut call, device, 1);
    let count = GPU_BATCH_SIZE.min(1 + (MAX_BATCH_DURATION / 4).div_duration_f64(single) as u32);
    (0..2).map(|_| time_batch(&mut call, device, count) / count).fold(single, Duration::min)
}
