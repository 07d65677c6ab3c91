//! The mapping of a tensor of any strides, and its mask, to a [`WorkShape`].
//!
//! An *output group* is a set of output values that are reduced together, over a sequence of *items*.
//! If the innermost axis in memory is kept, as the channels of interleaved pixels are, an item spans
//! that axis, and each lane has its own accumulator. Otherwise an item is one vector, whose lanes all
//! belong to one output value.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::reduce::Scope;
use imgproc_plan::{PairedAxis, merge_axes};

use super::reader::{InputLaunch, InputStridesLaunch, LoadConfig};
use super::unaligned::{bind_unaligned_runs, count_body_vectors};
use crate::device::DeviceLimits;
use crate::primitives::load::VectorFormat;
use crate::primitives::reduce::WorkShape;
use crate::primitives::view::{AxesLaunch, bind_axes};

/// The number of values that a unit has in flight. Half or twice as many changed the time little.
const VALUES_PER_BATCH: usize = 32;

/// An item of several pixels needs a second launch, which a shorter reduction does not amortize.
const MIN_PIXEL_COUNT_FOR_WIDE_ITEMS: usize = 1024;

/// The run length that amortizes an unaligned head and tail. With a third of it, a reduction could
/// take 60% longer.
const MIN_VECTORS_PER_UNALIGNED_RUN: usize = 48;

/// The strides and the element type of an input tensor.
#[derive(Clone, Copy, Debug)]
pub struct TensorFormat<'a> {
    pub strides: &'a [usize],
    pub dtype: ElemType,
}

/// The input of a reduction as plain data.
#[derive(Clone, Copy, Debug)]
pub struct ReduceProblem<'a> {
    /// The shape of the image and of the mask.
    pub shape: &'a [usize],
    pub image: TensorFormat<'a>,
    pub mask: Option<TensorFormat<'a>>,
}

impl<'a> ReduceProblem<'a> {
    pub fn new(image: &'a TensorHandle, mask: Option<&'a TensorHandle>) -> Self {
        let get_format = |tensor: &'a TensorHandle| TensorFormat {
            strides: tensor.strides(),
            dtype: tensor.dtype,
        };
        Self { shape: image.shape(), image: get_format(image), mask: mask.map(get_format) }
    }
}

/// What a kernel requires of a layout.
pub struct LayoutConstraints {
    pub scope: Scope,
    /// Whether items must be in row-major order, as positions require.
    pub is_ordered: bool,
    /// The maximum lane count if each lane has its own accumulator.
    pub max_accumulator_count: usize,
}

/// Each list of axes is outermost first, and has the strides of the image and of the mask. They are
/// in vectors, or in values if `load.is_unaligned`.
pub struct ReductionLayout {
    output_group_axes: Vec<PairedAxis>,
    item_axes: Vec<PairedAxis>,
    /// The number of values along the last item axis.
    run_len: usize,
    /// The vectors of an item.
    vector_axis: PairedAxis,
    /// The kept axes in traversal order, with their strides in a dense output.
    output_axes: Vec<PairedAxis>,
    pub outputs_per_group: usize,
    /// The number of consecutive pixels that an item holds of each output value, if lanes are not
    /// reduced. More than one allows a wider vector, as for RGB.
    pub pixels_per_item: usize,
    pub load: LoadConfig,
}

fn count_elements(axes: &[PairedAxis]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

fn bind_tensor_axes(axes: &[PairedAxis], tensor_index: usize) -> AxesLaunch {
    bind_axes(axes.iter().map(|axis| (axis.len, axis.strides[tensor_index] as usize)))
}

impl ReductionLayout {
    pub fn new(
        problem: &ReduceProblem,
        constraints: LayoutConstraints,
        limits: &DeviceLimits,
    ) -> Self {
        let ReduceProblem { shape, image, mask } = *problem;
        let tensors = [image, mask.unwrap_or(image)];
        let get_axis = |&index: &usize| PairedAxis {
            len: shape[index],
            strides: tensors.map(|tensor| tensor.strides[index] as isize),
        };
        let [mut reduced, mut kept] = constraints.scope.partition_axes(shape.len());
        kept.sort_by_key(|index| !get_axis(index).memory_rank());
        if !constraints.is_ordered {
            reduced.sort_by_key(|index| !get_axis(index).memory_rank());
        }
        let get_output_axis = |&index: &usize| {
            let inner_lens = kept.iter().filter(|&&other| other > index).map(|&other| shape[other]);
            PairedAxis { len: shape[index], strides: [inner_lens.product::<usize>() as isize; 2] }
        };
        let output_axes = merge_axes(kept.iter().map(get_output_axis));

        let mut output_group_axes = merge_axes(kept.iter().map(get_axis));
        let mut item_axes = merge_axes(reduced.iter().map(get_axis));
        let pixel_count = count_elements(&item_axes);
        let mut run_axis = item_axes.pop().unwrap_or(PairedAxis::SINGLE);
        let mut vector_axis = output_group_axes
            .pop_if(|axis| axis.memory_rank() < run_axis.memory_rank())
            .unwrap_or(PairedAxis::SINGLE);
        let (outputs_per_group, reduces_across_lanes) = (vector_axis.len, vector_axis.len == 1);
        let mut pixels_per_item = 1;
        if vector_axis.strides == [1; 2]
            && run_axis.strides == [outputs_per_group as isize; 2]
            && pixel_count >= MIN_PIXEL_COUNT_FOR_WIDE_ITEMS
        {
            let full_vector_factor =
                (constraints.max_accumulator_count >> outputs_per_group.trailing_zeros()).max(1);
            pixels_per_item = full_vector_factor.min(1 << run_axis.len.trailing_zeros());
            vector_axis.len *= pixels_per_item;
            run_axis = PairedAxis {
                len: run_axis.len / pixels_per_item,
                strides: [vector_axis.len as isize; 2],
            };
        }

        let run_len = run_axis.len;
        let (lane_axis, other_axis) = match reduces_across_lanes {
            true => (&mut run_axis, &mut vector_axis),
            false => (&mut vector_axis, &mut run_axis),
        };
        let other_axes: Vec<_> =
            output_group_axes.iter_mut().chain(&mut item_axes).chain([other_axis]).collect();
        let supports_aligned = |&lane_count: &usize| {
            (reduces_across_lanes || lane_count <= constraints.max_accumulator_count)
                && tensors.iter().all(|tensor| {
                    VectorFormat::supports_lane_count(limits, tensor.dtype, lane_count)
                })
                && lane_axis.strides == [1; 2]
                && lane_axis.len.is_multiple_of(lane_count)
                && other_axes
                    .iter()
                    .flat_map(|axis| axis.strides)
                    .all(|stride| stride % lane_count as isize == 0)
        };
        let aligned_lane_count = [16, 8, 4, 2].into_iter().find(supports_aligned).unwrap_or(1);
        // A mask could have another alignment than the image.
        let supports_unaligned =
            reduces_across_lanes && mask.is_none() && lane_axis.strides == [1; 2];
        let unaligned_lane_count = [16, 8, 4].into_iter().find(|&lane_count| {
            supports_unaligned
                && lane_count > aligned_lane_count
                && run_len >= MIN_VECTORS_PER_UNALIGNED_RUN * lane_count
                && VectorFormat::supports_lane_count(limits, image.dtype, lane_count)
        });
        let lane_count = unaligned_lane_count.unwrap_or(aligned_lane_count);
        let is_unaligned = unaligned_lane_count.is_some();
        if is_unaligned {
            let len = count_body_vectors(run_len, lane_count);
            *lane_axis = PairedAxis { len, strides: [lane_count as isize; 2] };
        } else {
            lane_axis.len /= lane_count;
            for axis in other_axes {
                axis.strides = axis.strides.map(|stride| stride / lane_count as isize);
            }
        }
        item_axes.push(run_axis);

        let get_format = |tensor: TensorFormat| VectorFormat::new(limits, tensor.dtype, lane_count);
        let load = LoadConfig {
            image: get_format(image),
            mask: mask.map(get_format),
            reduces_across_lanes,
            is_unaligned,
            batch_len: VALUES_PER_BATCH / lane_count,
        };
        Self {
            output_group_axes,
            item_axes,
            run_len,
            vector_axis,
            output_axes,
            outputs_per_group,
            pixels_per_item,
            load,
        }
    }

    pub fn work_shape(&self) -> WorkShape {
        WorkShape {
            output_group_count: count_elements(&self.output_group_axes),
            item_count: count_elements(&self.item_axes),
            vectors_per_item: self.vector_axis.len,
        }
    }

    /// The load settings for unit groups of `group_size`. A partial batch costs as much as a full
    /// one, so the batch length is halved until that wastes at most a quarter of the loads.
    pub fn select_load_config(&self, group_size: usize, max_batch_len: usize) -> LoadConfig {
        let items_per_unit = (count_elements(&self.item_axes) / group_size).max(1);
        let mut batch_len = self.load.batch_len.min(max_batch_len);
        while items_per_unit.next_multiple_of(batch_len) - items_per_unit > items_per_unit / 4 {
            batch_len /= 2;
        }
        LoadConfig { batch_len, ..self.load }
    }

    /// The axes that map `output_group * outputs_per_group + index` to an offset in a dense output.
    pub fn bind_output_axes(&self) -> AxesLaunch {
        bind_tensor_axes(&self.output_axes, 0)
    }

    /// The kernel argument for the tensors that this layout was made for.
    pub fn bind_input<I: Numeric, V: Size, M: Numeric, W: Size>(
        &self,
        image: &TensorHandle,
        mask: Option<&TensorHandle>,
    ) -> InputLaunch<I, V, M, W> {
        let bind_strides = |tensor_index: usize| InputStridesLaunch {
            output_group_axes: bind_tensor_axes(&self.output_group_axes, tensor_index),
            item_axes: bind_tensor_axes(&self.item_axes, tensor_index),
            vector_stride: self.vector_axis.strides[tensor_index] as usize,
        };
        let run_axes = &self.item_axes[..self.item_axes.len() - 1];
        InputLaunch {
            image: self.load.image.bind(image),
            mask: self.load.mask_format().bind(mask.unwrap_or(image)),
            image_strides: bind_strides(0),
            mask_strides: bind_strides(1),
            unaligned_runs: bind_unaligned_runs(
                bind_tensor_axes(run_axes, 0),
                count_elements(run_axes),
                self.run_len,
                self.load.image.lanes,
            ),
        }
    }
}
