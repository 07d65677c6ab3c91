//! The constant table of a scale space: the Gaussian weights for orientation and for descriptors,
//! and then each octave with its filters.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;
use imgproc_plan::ops::resize::gaussian;

use super::scale_space::{MAX_LAYER_COUNT, ScaleSpace, get_filter_side};

/// The side of the square of samples that contains the disc for orientation.
pub const DISC_SIDE: usize = 13;
/// The side of a descriptor's patch.
pub const PATCH_SIDE: usize = 21;

const DISC_SIGMA: f64 = 2.5;
const PATCH_SIGMA: f64 = 3.3;

const OCTAVE_HEADER_LEN: usize = 3;
const FILTER_LEN: usize = 6;
const FIRST_OCTAVE_INDEX: usize = DISC_SIDE + PATCH_SIDE - 1;
const OCTAVE_STRIDE: usize = OCTAVE_HEADER_LEN + (MAX_LAYER_COUNT + 2) * FILTER_LEN;

#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct Octave {
    pub index: usize,
    /// The number of positions in one layer, summed over the preceding octaves.
    pub first_position: usize,
    pub height: usize,
    pub width: usize,
}

#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct BoxFilter {
    pub side: usize,
    /// The distance from its corner to its centre, in positions of its octave.
    pub radius: usize,
    /// One ninth of the side, rounded.
    pub one_ninth: usize,
    /// Two ninths of the side, rounded.
    pub two_ninths: usize,
    /// The reciprocal of the area of a box of Dxx or Dyy.
    pub dxx_scale: f32,
    /// The reciprocal of the area of a box of Dxy.
    pub dxy_scale: f32,
}

/// Encodes the table. It takes less than 2 KB.
pub fn build_table(scale_space: &ScaleSpace) -> Vec<u32> {
    let mut table: Vec<_> = encode_gaussian(DISC_SIDE, DISC_SIGMA)
        .chain(encode_gaussian(PATCH_SIDE - 1, PATCH_SIGMA))
        .collect();
    let mut first_position = 0;
    for (octave, [height, width]) in scale_space.octave_sizes().enumerate() {
        let header: [usize; OCTAVE_HEADER_LEN] = [first_position, height, width];
        table.extend(header.map(|word| word as u32));
        table.extend((0..MAX_LAYER_COUNT + 2).flat_map(|layer| encode_filter(octave, layer)));
        first_position += height * width;
    }
    table
}

fn encode_gaussian(len: usize, sigma: f64) -> impl Iterator<Item = u32> {
    let get_weight = move |tap: usize| gaussian(tap as f64 - (len - 1) as f64 / 2.0, sigma);
    let total: f64 = (0..len).map(get_weight).sum();
    (0..len).map(move |tap| ((get_weight(tap) / total) as f32).to_bits())
}

fn encode_filter(octave: usize, layer: usize) -> [u32; FILTER_LEN] {
    let side = get_filter_side(octave, layer) as u32;
    let [one_ninth, two_ninths, third] = [1, 2, 3].map(|ninths| (ninths * side + 4) / 9);
    let areas = [third * (side - 2 * two_ninths), third * third];
    let [dxx_scale, dxy_scale] = areas.map(|area| (area as f32).recip().to_bits());
    [side, (side / 2) >> octave, one_ninth, two_ninths, dxx_scale, dxy_scale]
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_octave(table: &[u32], index: usize) -> Octave {
    let start = FIRST_OCTAVE_INDEX + index * OCTAVE_STRIDE;
    Octave {
        index,
        first_position: table[start] as usize,
        height: table[start + 1] as usize,
        width: table[start + 2] as usize,
    }
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_filter(table: &[u32], octave: usize, layer: usize) -> BoxFilter {
    let start =
        FIRST_OCTAVE_INDEX + octave * OCTAVE_STRIDE + OCTAVE_HEADER_LEN + layer * FILTER_LEN;
    BoxFilter {
        side: table[start] as usize,
        radius: table[start + 1] as usize,
        one_ninth: table[start + 2] as usize,
        two_ninths: table[start + 3] as usize,
        dxx_scale: f32::from_bits(table[start + 4]),
        dxy_scale: f32::from_bits(table[start + 5]),
    }
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_disc_weight(table: &[u32], row: usize, column: usize) -> f32 {
    f32::from_bits(table[row]) * f32::from_bits(table[column])
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_patch_weight(table: &[u32], row: usize, column: usize) -> f32 {
    f32::from_bits(table[DISC_SIDE + row]) * f32::from_bits(table[DISC_SIDE + column])
}
