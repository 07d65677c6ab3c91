//! Unrolls a [`Program`] in a kernel, so that all its values are in registers.

use std::sync::Arc;

use cubecl::prelude::*;

use super::keys::{KeyFormat, invert_keys, max_packed};
use super::program::{Instruction, Program};

/// The position of a unit's batch in the image, for [`Instruction::MaskOutOfBounds`]. Negative
/// coordinates wrap around.
#[derive(CubeType)]
pub struct BatchOrigin {
    pub y: u32,
    pub x: u32,
    /// What each strip adds to `y`.
    pub strip_starts: Sequence<usize>,
    pub image_height: u32,
    pub image_width: u32,
}

#[cube]
impl BatchOrigin {
    /// The argument for a program that masks no value.
    pub fn unused() -> BatchOrigin {
        BatchOrigin {
            y: 0,
            x: 0,
            strip_starts: Sequence::<usize>::new(),
            image_height: 0,
            image_width: 0,
        }
    }

    fn mask_out_of_bounds(
        &self,
        keys: u32,
        #[comptime] offset: [isize; 2],
        #[comptime] format: KeyFormat,
    ) -> u32 {
        let mut row_mask = 0u32;
        #[unroll]
        for strip in 0..comptime!(format.strip_count) {
            let y = self.y + self.strip_starts[strip] as u32 + comptime!(offset[0] as u32);
            row_mask |= select(
                y < self.image_height,
                u32::new(comptime!(i64::from(format.get_strip_mask(strip)))),
                0u32,
            );
        }
        let mask = select(self.x + comptime!(offset[1] as u32) < self.image_width, row_mask, 0u32);
        (keys & mask) | (!mask & comptime!(format.identity()))
    }
}

/// The carried values for the first batch.
#[cube]
pub fn init_carried(
    #[comptime] program: Arc<Program>,
    #[comptime] format: KeyFormat,
) -> Array<u32> {
    let mut carried = Array::<u32>::new(comptime!(program.carried.len().max(1)));
    #[unroll]
    for i in 0..comptime!(program.carried.len()) {
        carried[i] = u32::new(comptime!(i64::from(format.identity())));
    }
    carried
}

/// Runs `program` on one batch, updates `carried` for the next, and returns the outputs.
#[cube]
#[allow(clippy::needless_range_loop, reason = "a kernel can unroll only a range")]
pub fn evaluate_program(
    inputs: &Sequence<u32>,
    carried: &mut Array<u32>,
    origin: &BatchOrigin,
    #[comptime] program: Arc<Program>,
    #[comptime] format: KeyFormat,
) -> Sequence<u32> {
    let mut values = Sequence::<u32>::new();
    #[unroll]
    for i in 0..comptime!(program.instructions.len()) {
        let value = match comptime!(program.instructions[i]) {
            Instruction::Identity => u32::new(comptime!(i64::from(format.identity()))),
            Instruction::Input(index) => inputs[index],
            Instruction::Carried(index) => carried[index],
            Instruction::Max(a, b) => max_packed(values[a], values[b], format),
            Instruction::Invert(operand) => invert_keys(values[operand], format),
            Instruction::MaskOutOfBounds(operand, offset) => {
                origin.mask_out_of_bounds(values[operand], offset, format)
            }
        };
        values.push(value);
    }
    #[unroll]
    for i in 0..comptime!(program.carried.len()) {
        carried[i] = values[comptime!(program.carried[i])];
    }
    let mut outputs = Sequence::<u32>::new();
    #[unroll]
    for i in 0..comptime!(program.outputs.len()) {
        outputs.push(values[comptime!(program.outputs[i])]);
    }
    outputs
}
