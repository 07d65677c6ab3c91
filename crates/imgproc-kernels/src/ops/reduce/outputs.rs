//! The outputs of a reduction. A kernel can bind only a few buffers, so the outputs are sections of
//! two: one for the floats whose type may depend on the input, and one for the other statistics,
//! which have 32 bits.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::reduce::{ReducePlan, Scope, Statistic, StatisticSet};
use imgproc_plan::{Pixel, with_size};

use super::layout::ReductionLayout;
use crate::device::KernelClient;
use crate::device::launch::bind_buffer;
use crate::device::types::{F32, I32};
use crate::primitives::reduce::{Accumulator, INVALID_INDEX};
use crate::primitives::view::Axes;

/// The output for each of [`Statistic::ALL`], if it is requested.
pub type StatisticTensors = [Option<TensorHandle>; Statistic::ALL.len()];

/// The compile-time settings of the outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreConfig {
    requested: StatisticSet,
    /// Whether positions are `[y, x]`.
    has_points: bool,
    /// Whether all floats are f64.
    has_f64: bool,
}

impl StoreConfig {
    /// Whether `statistic` is in the buffer of floats.
    fn is_in_floats(self, statistic: Statistic) -> bool {
        statistic.is_extremum() || (self.has_f64 && statistic.is_float())
    }

    fn is_point(self, statistic: Statistic) -> bool {
        self.has_points && statistic.is_position()
    }

    fn count_sections(self, statistic: Statistic) -> usize {
        1 + usize::from(self.is_point(statistic))
    }

    /// The index of the first section of `statistic` in its buffer.
    fn get_first_section(self, statistic: Statistic) -> usize {
        let preceding = self.requested.iter().take_while(|&other| other != statistic);
        let in_same_buffer =
            preceding.filter(|&other| self.is_in_floats(other) == self.is_in_floats(statistic));
        in_same_buffer.map(|other| self.count_sections(other)).sum()
    }
}

pub struct OutputBuffers {
    config: StoreConfig,
    /// The element type of the buffer of floats.
    pub float_type: ElemType,
    plan: ReducePlan,
    /// The number of elements in a section, with padding to the device's alignment.
    section_len: usize,
    pub words: Handle,
    floats: Handle,
}

impl OutputBuffers {
    pub fn allocate(client: &KernelClient, plan: &ReducePlan, image: &TensorHandle) -> Self {
        let config = StoreConfig {
            requested: plan.requested,
            has_points: plan.scope == Scope::Image,
            has_f64: plan.pixel == Pixel::F64,
        };
        let float_type = if plan.pixel.is_float() { image.dtype } else { F32 };
        let output_shape = with_size(image.shape(), plan.scope.get_output_size(plan.input_size));
        let section_len =
            output_shape.iter().product::<usize>().next_multiple_of(client.limits.buffer_alignment);
        let [words, floats] = [(false, F32), (true, float_type)].map(|(is_floats, elem)| {
            let statistics = plan
                .requested
                .iter()
                .filter(|&statistic| config.is_in_floats(statistic) == is_floats);
            let section_count: usize =
                statistics.map(|statistic| config.count_sections(statistic)).sum();
            client.empty((section_count * section_len * elem.size()).max(size_of::<u32>()))
        });
        Self { config, float_type, plan: *plan, section_len, words, floats }
    }

    /// An upper bound on the number of elements in either buffer.
    pub fn max_buffer_len(&self) -> usize {
        self.section_len * Statistic::ALL.len()
    }

    /// The kernel argument. `words` is `self.words`, or the buffer of a first pass's partials.
    pub fn bind<E: Numeric>(&self, words: &Handle, layout: &ReductionLayout) -> OutputLaunch<E> {
        OutputLaunch {
            words: bind_buffer(words, 4),
            floats: bind_buffer(&self.floats, self.float_type.size()),
            axes: layout.bind_output_axes(),
            outputs_per_group: layout.outputs_per_group,
            section_len: self.section_len,
            image_width: self.plan.input_size[1] as u32,
            config: self.config,
        }
    }

    /// The sections as tensors, for an input of `input_shape`.
    pub fn to_tensors(&self, input_shape: &[usize]) -> StatisticTensors {
        Statistic::ALL.map(|statistic| {
            self.plan.requested.contains(statistic).then(|| self.to_tensor(statistic, input_shape))
        })
    }

    fn to_tensor(&self, statistic: Statistic, input_shape: &[usize]) -> TensorHandle {
        let (handle, elem) = match statistic.is_float() {
            _ if self.config.is_in_floats(statistic) => (&self.floats, self.float_type),
            true => (&self.words, F32),
            false => (&self.words, I32),
        };
        let section_bytes = (self.section_len * elem.size()) as u64;
        let start = self.config.get_first_section(statistic) as u64 * section_bytes;
        let end = start + self.config.count_sections(statistic) as u64 * section_bytes;
        let handle = handle.clone().offset_start(start).offset_end(handle.size() - end);
        let shape = with_size(input_shape, self.plan.get_output_size(statistic));
        TensorHandle::new_contiguous(shape, handle, elem)
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct Output<E: Numeric> {
    pub words: Box<[u32]>,
    floats: Box<[E]>,
    axes: Axes,
    pub outputs_per_group: usize,
    section_len: usize,
    image_width: u32,
    #[cube(comptime)]
    config: StoreConfig,
}

#[cube]
impl<E: Numeric> Output<E> {
    /// Writes the requested statistics of output value `index` of `output_group`.
    pub fn write(&mut self, accumulator: &Accumulator, output_group: usize, index: usize) {
        let config = comptime!(self.config);
        let offset = self.get_offset(output_group, index);
        #[unroll]
        for i in 0..comptime!(config.requested.iter().count()) {
            let statistic =
                comptime!(config.requested.iter().nth(i).expect("`i` is below the count"));
            let bits = accumulator.finalize(statistic);
            if comptime!(config.is_in_floats(statistic)) {
                self.write_float(E::cast_from(f32::reinterpret(bits)), offset, statistic);
            } else {
                self.write_word(bits, offset, statistic);
            }
        }
    }

    /// The offset in each section of output value `index` of `output_group`.
    pub fn get_offset(&self, output_group: usize, index: usize) -> usize {
        self.axes.get_offset(output_group * self.outputs_per_group + index)
    }

    /// Writes a requested `statistic` that is in the buffer of floats.
    pub fn write_float(&mut self, value: E, offset: usize, #[comptime] statistic: Statistic) {
        let start = comptime!(self.config.get_first_section(statistic)) * self.section_len;
        self.floats[start + offset] = value;
    }

    /// Writes any other requested `statistic`. A position is a pixel index.
    pub fn write_word(&mut self, bits: u32, offset: usize, #[comptime] statistic: Statistic) {
        let start = comptime!(self.config.get_first_section(statistic)) * self.section_len;
        let width = self.image_width;
        if comptime!(self.config.is_point(statistic)) {
            self.words[start + 2 * offset] = select(bits == INVALID_INDEX, bits, bits / width);
            self.words[start + 2 * offset + 1] = select(bits == INVALID_INDEX, bits, bits % width);
        } else {
            self.words[start + offset] = bits;
        }
    }
}
