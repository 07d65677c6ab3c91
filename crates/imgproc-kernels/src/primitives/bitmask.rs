//! Masks with one bit for each pixel. Each row starts a word, and bit 0 is a word's leftmost pixel.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;
use imgproc_plan::Foreground;

use super::quads::{ItemGrid, QUAD_LEN, SliceView, Slices, bind_grid, load_quad_part, store_quad};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};

/// The number of pixels in a word.
pub const WORD_LEN: usize = 32;

const UNITS_PER_CUBE: usize = 256;

/// With this many quads, a unit that unpacks bits has enough loads in flight.
const QUADS_PER_UNIT: usize = 8;

/// The foreground of some [`Slices`].
pub struct Bitmask {
    /// The words, whose bits past the end of a row are zero. For [`Foreground::Labels`], as many
    /// words follow that have a bit for the first pixel of each run of one label within a word.
    pub words: Handle,
    /// `[slice_count, height, words_per_row]`.
    pub shape: [usize; 3],
}

impl Bitmask {
    pub fn new(client: &KernelClient, input: &Slices, foreground: Foreground) -> Self {
        let [slice_count, height, width] = input.size();
        let shape = [slice_count, height, width.div_ceil(WORD_LEN)];
        let word_count: usize = shape.iter().product();
        let has_starts = foreground == Foreground::Labels;
        let words = client.empty(4 * word_count * (1 + usize::from(has_starts)));
        let (cube_count, cube_dim) =
            get_launch_size(client, word_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
        pack_bits_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([input.buffer_len(), 2 * word_count]),
            input.vector_size(),
            input.bind_words(),
            PackBitsParamsLaunch {
                view: input.bind_view(),
                grid: bind_grid(shape),
                inversion: if foreground == Foreground::Zero { u32::MAX } else { 0 },
                has_starts,
            },
            bind_buffer(&words, 4),
        );
        Self { words, shape }
    }

    /// The mask as zeros and ones, with the shape and the dtype of `input`.
    pub fn unpack_like(&self, client: &KernelClient, input: &Slices) -> Slices {
        let (output, shape) =
            (input.allocate_like(client, input.0.tensor.dtype), input.size_in_quads());
        let cube_count = shape.iter().product::<usize>().div_ceil(QUADS_PER_UNIT * UNITS_PER_CUBE);
        let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
        unpack_bits_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([output.buffer_len()]),
            output.vector_size(),
            UnpackBitsParamsLaunch {
                words: bind_buffer(&self.words, 4),
                quads_per_row: shape[2],
                quad_count: shape.iter().product(),
                words_per_row: self.shape[2],
                bit_count: output.bit_count(),
            },
            output.bind_words(),
        );
        output
    }

    /// The number of words of foreground bits.
    pub fn word_count(&self) -> usize {
        self.shape.iter().product()
    }
}

/// The bits from 0 to `bit`, inclusive.
#[cube]
pub fn get_bits_through(bit: u32) -> u32 {
    0xffff_ffffu32 >> (31 - bit)
}

#[derive(CubeType, CubeLaunch)]
struct PackBitsParams {
    view: SliceView,
    grid: ItemGrid,
    /// It is XORed with the bits of the nonzero pixels.
    inversion: u32,
    #[cube(comptime)]
    has_starts: bool,
}

/// Each unit loads the eight quads of one word, and compares their values.
#[cube(launch, address_type = "dynamic")]
fn pack_bits_kernel<V: Size>(input: &[Vector<u32, V>], params: &PackBitsParams, words: &mut [u32]) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (slice, y, column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let (row_offset, left) = (params.view.get_row_offset(slice, y), column * WORD_LEN);
    let mut bits = 0u32;
    let mut changes = 0u32;
    #[unroll]
    for part in 0..comptime!(params.view.bit_count.div_ceil(32)) {
        let mut previous = 0u32;
        #[unroll]
        for quad in 0..comptime!(WORD_LEN / QUAD_LEN) {
            let x = left + comptime!(quad * QUAD_LEN);
            let values = load_quad_part::<V>(input, &params.view, row_offset, x, part);
            #[unroll]
            for i in 0..QUAD_LEN {
                let bit = comptime!(1u32 << (quad * QUAD_LEN + i));
                bits |= select(values[i] != 0, bit, 0u32);
                if comptime!(params.has_starts) {
                    changes |= select(values[i] != previous, bit, 0u32);
                    previous = values[i];
                }
            }
        }
    }
    let last_bit = min(params.view.width - left, WORD_LEN) as u32 - 1;
    words[ABSOLUTE_POS] = (bits ^ params.inversion) & get_bits_through(last_bit);
    if comptime!(params.has_starts) {
        words[params.grid.item_count + ABSOLUTE_POS] = bits & changes;
    }
}

#[derive(CubeType, CubeLaunch)]
struct UnpackBitsParams {
    words: Box<[u32]>,
    quads_per_row: FastDivmod<usize>,
    quad_count: usize,
    words_per_row: usize,
    #[cube(comptime)]
    bit_count: usize,
}

/// Each unit loads the bits of several quads, and then stores those quads.
#[cube(launch, address_type = "dynamic")]
fn unpack_bits_kernel<W: Size>(params: &UnpackBitsParams, output: &mut [Vector<u32, W>]) {
    let first_quad = CUBE_POS * comptime!(QUADS_PER_UNIT * UNITS_PER_CUBE) + UNIT_POS as usize;
    let mut quad_bits = Sequence::<u32>::new();
    #[unroll]
    for slot in 0..QUADS_PER_UNIT {
        let index = min(first_quad + comptime!(slot * UNITS_PER_CUBE), params.quad_count - 1);
        let (row, quad) = params.quads_per_row.div_mod(index);
        let x = quad * QUAD_LEN;
        quad_bits
            .push(params.words[row * params.words_per_row + x / WORD_LEN] >> (x % WORD_LEN) as u32);
    }
    #[unroll]
    for slot in 0..QUADS_PER_UNIT {
        let mut values = Sequence::<u32>::new();
        #[unroll]
        for i in 0..QUAD_LEN {
            values.push((quad_bits[slot] >> i as u32) & 1);
        }
        let index = first_quad + comptime!(slot * UNITS_PER_CUBE);
        if index < params.quad_count {
            store_quad::<W>(output, index, &values, comptime!(params.bit_count));
        }
    }
}
