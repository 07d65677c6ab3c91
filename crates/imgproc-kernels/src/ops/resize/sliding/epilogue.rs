//! What the sliding-window kernel applies to a result before it stores it.

use cubecl::prelude::*;

use super::blueprint::{SlidingBlueprint, SlidingParams};
use crate::device::launch::{bind_buffer, select_address_type};
use crate::primitives::image::Image;
use crate::primitives::threshold::{KeyRange, Threshold};
use crate::primitives::view::{View, bind_view};

/// The bytes of each lane of the addend that a unit loads ahead of their use. They cover a whole
/// strip of a 2x upsampling, so that all loads of a unit are in flight together.
const PREFETCH_BYTES_PER_LANE: usize = 16;

/// An elementwise op on the output of a resize of f32, f16 or bf16.
pub enum ResizeEpilogue {
    /// Adds a tensor with the shape and the dtype of the output.
    Add(Image),
    /// Replaces the output with a mask.
    Compare(Threshold),
}

/// The arguments of [`EpilogueParams`], with the properties of the launch that depend on them.
pub struct EpilogueArguments<O: Numeric, X: Size> {
    pub params: EpilogueParamsLaunch<O, X>,
    /// The value of `X`.
    pub vector_size: usize,
    pub address_type: AddressType,
}

/// Binds `epilogue` for a kernel that resizes `input`.
pub fn bind_epilogue<O: Numeric, X: Size>(
    epilogue: Option<&ResizeEpilogue>,
    input: &Image,
    blueprint: SlidingBlueprint,
) -> EpilogueArguments<O, X> {
    let (mut addend, mut range) = (None, None);
    let (mut vector_size, mut address_type) = (1, AddressType::U32);
    match epilogue {
        Some(ResizeEpilogue::Add(image @ Image { tensor, layout })) => {
            if !blueprint.has_strided_lanes && image.supports_vector_loads(blueprint.lane_count) {
                vector_size = blueprint.lane_count;
            }
            address_type = select_address_type(tensor, tensor);
            addend = Some(AddendLaunch {
                values: bind_buffer(&tensor.handle, tensor.dtype.size()),
                view: bind_view(layout),
            });
        }
        Some(ResizeEpilogue::Compare(threshold)) => {
            range = Some(threshold.bind_unrounded(input.tensor.dtype));
        }
        None => {}
    }
    let params = EpilogueParamsLaunch {
        addend: addend.into(),
        range: range.into(),
        prefetched_row_count: (PREFETCH_BYTES_PER_LANE / input.tensor.dtype.size()).min(8),
    };
    EpilogueArguments { params, vector_size, address_type }
}

/// A tensor with dense rows and the channel layout of the output.
#[derive(CubeType, CubeLaunch)]
pub struct Addend<O: Numeric, X: Size> {
    values: Box<[Vector<O, X>]>,
    view: View,
}

/// At most one of the options is present. `X` is 1, or the number of lanes.
#[derive(CubeType, CubeLaunch)]
pub struct EpilogueParams<O: Numeric, X: Size> {
    addend: ComptimeOption<Addend<O, X>>,
    range: ComptimeOption<KeyRange>,
    #[cube(comptime)]
    prefetched_row_count: usize,
}

/// The state of one unit: a queue of its next rows of the addend.
#[derive(CubeType)]
pub struct Epilogue<O: Numeric, N: Size> {
    rows: Array<Vector<O, N>>,
    /// The offset of each lane in a row.
    lane_offsets: Array<usize>,
    next_row_offset: usize,
    /// The number of rows of the strip that have not been loaded.
    remaining_row_count: u32,
}

#[cube]
impl<O: Numeric, N: Size> Epilogue<O, N> {
    /// Starts the loads for vector `vector_index` of the `row_count` rows from `top` on.
    pub fn new<X: Size>(
        epilogue: &EpilogueParams<O, X>,
        params: &SlidingParams,
        image_index: usize,
        vector_index: usize,
        top: usize,
        row_count: u32,
        #[comptime] blueprint: SlidingBlueprint,
    ) -> Epilogue<O, N> {
        let lane_count = comptime!(blueprint.lane_count);
        let mut state = Epilogue::<O, N> {
            rows: Array::<Vector<O, N>>::new(comptime!(epilogue.prefetched_row_count)),
            lane_offsets: Array::<usize>::new(lane_count),
            next_row_offset: 0,
            remaining_row_count: row_count,
        };
        #[comptime]
        if let ComptimeOption::Some(addend) = &epilogue.addend {
            #[unroll]
            for lane in 0..lane_count {
                let offset = if comptime!(blueprint.has_strided_lanes) {
                    let (x, channel) = params.locate_strided_vector(vector_index);
                    (x + lane) * params.channel_count + channel
                } else {
                    vector_index * lane_count + lane
                };
                // Lanes in the padding of the output repeat the last value.
                state.lane_offsets[lane] = min(offset, params.output_row_len - 1);
            }
            state.next_row_offset =
                addend.view.get_image_offset(image_index) + top * addend.view.row_stride;
            #[unroll]
            for slot in 0..comptime!(epilogue.prefetched_row_count) {
                state.rows[slot] = Vector::new(O::from_int(0));
                state.load_row::<X>(addend, slot);
            }
        }
        state
    }

    /// The values to store for the unit's next row, whose resized values are `values`.
    pub fn apply<A: Numeric, X: Size>(
        &mut self,
        epilogue: &EpilogueParams<O, X>,
        values: Vector<A, N>,
    ) -> Vector<A, N> {
        let mut results = values;
        #[comptime]
        if let ComptimeOption::Some(addend) = &epilogue.addend {
            let last_slot = comptime!(epilogue.prefetched_row_count - 1);
            results = Vector::cast_from(
                Vector::<f32, N>::cast_from(values) + Vector::<f32, N>::cast_from(self.rows[0]),
            );
            #[unroll]
            for slot in 0..last_slot {
                self.rows[slot] = self.rows[slot + 1];
            }
            self.load_row::<X>(addend, last_slot);
        }
        #[comptime]
        if let ComptimeOption::Some(range) = &epilogue.range {
            #[unroll]
            for lane in 0..N::value() {
                let word = u32::reinterpret(f32::cast_from(values.extract(lane)));
                results.insert(lane, A::cast_from(range.compare(word)));
            }
        }
        results
    }

    fn load_row<X: Size>(&mut self, addend: &Addend<O, X>, #[comptime] slot: usize) {
        let vector_size = X::value();
        if self.remaining_row_count > 0 {
            let mut row = Vector::<O, N>::empty();
            if comptime!(vector_size > 1) {
                let index = (self.next_row_offset + self.lane_offsets[0]) / vector_size;
                row = Vector::cast_from(addend.values[index]);
            } else {
                #[unroll]
                for lane in 0..N::value() {
                    let index = self.next_row_offset + self.lane_offsets[lane];
                    row.insert(lane, addend.values[index].extract(0usize));
                }
            }
            self.rows[slot] = row;
            self.next_row_offset += addend.view.row_stride;
            self.remaining_row_count -= 1;
        }
    }
}
