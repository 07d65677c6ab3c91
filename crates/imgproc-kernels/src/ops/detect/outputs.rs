//! The five outputs of NMS in one buffer. That saves allocations, and keeps the kernels within the
//! eight buffers that WebGPU guarantees.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::NmsPlan;

use crate::device::KernelClient;
use crate::device::types::{F32, I32};

const WORD_BYTES: usize = size_of::<u32>();

pub struct OutputBuffer {
    pub handle: Handle,
    /// The index of the first word of each output.
    starts: [usize; 5],
    pub word_count: usize,
}

/// The index of the first word of each output after the boxes, and the length of a row.
#[derive(CubeType, CubeLaunch)]
pub struct OutputLayout {
    pub scores: usize,
    pub classes: usize,
    pub indices: usize,
    pub counts: usize,
    pub max_detections: usize,
}

impl OutputBuffer {
    pub fn allocate(client: &KernelClient, plan: &NmsPlan) -> Self {
        let alignment = client.limits.buffer_alignment.div_ceil(WORD_BYTES);
        let mut word_count = 0;
        let starts = plan.output_shapes().map(|shape| {
            let start = word_count;
            word_count += shape.iter().product::<usize>().next_multiple_of(alignment);
            start
        });
        Self { handle: client.empty(word_count * WORD_BYTES), starts, word_count }
    }

    pub fn bind_layout(&self, plan: &NmsPlan) -> OutputLayoutLaunch {
        let [_, scores, classes, indices, counts] = self.starts;
        let max_detections = plan.options.max_detections;
        OutputLayoutLaunch { scores, classes, indices, counts, max_detections }
    }

    /// Each output as a tensor.
    pub fn split(self, plan: &NmsPlan) -> [TensorHandle; 5] {
        let (shapes, types) = (plan.output_shapes(), [F32, F32, I32, I32, I32]);
        std::array::from_fn(|index| {
            let (start, shape) = (self.starts[index], &shapes[index]);
            let trailing_count = self.word_count - start - shape.iter().product::<usize>();
            let handle = (self.handle.clone())
                .offset_start((start * WORD_BYTES) as u64)
                .offset_end((trailing_count * WORD_BYTES) as u64);
            TensorHandle::new_contiguous(shape.clone(), handle, types[index])
        })
    }
}
