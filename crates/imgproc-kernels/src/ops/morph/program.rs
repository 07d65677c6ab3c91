//! Straight-line programs of maxima, which the host derives from an element and a kernel unrolls.
//!
//! A program takes a batch of rows and returns as many. It carries the partial maxima of later rows
//! from one batch to the next, so no row is read twice. Common subexpressions are computed once,
//! and windows are split where neighbours share the most, which for lines is van Herk's algorithm.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use imgproc_plan::ops::morph::{Chord, Footprint};

/// The index of the instruction that computes a value.
pub type ValueId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// The lowest keys, which are the identity of `Max`.
    Identity,
    Input(usize),
    Carried(usize),
    Max(ValueId, ValueId),
    Invert(ValueId),
    /// The value, or the identity if its pixel is outside the image. The offset `[y, x]` is from
    /// the batch's first row and the unit's first column.
    MaskOutOfBounds(ValueId, [isize; 2]),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The values that the next batch reads with [`Instruction::Carried`].
    pub carried: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// A program is part of its kernel's ID, which is hashed several times at each launch.
    digest: u64,
}

impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

/// The values of a batch of rows.
#[derive(Clone)]
pub struct ValueGrid {
    rows: Vec<Vec<ValueId>>,
    /// The offset of the first value from the batch's first row and the unit's first column.
    origin: [isize; 2],
}

pub struct ProgramBuilder {
    /// The number of columns from one pixel to the next.
    pixel_stride: usize,
    /// Whether one batch is the whole image, so that no row is delayed and no value is carried.
    is_single_batch: bool,
    program: Program,
    value_ids: HashMap<Instruction, ValueId>,
}

impl ProgramBuilder {
    pub fn new(pixel_stride: usize, is_single_batch: bool) -> Self {
        Self {
            pixel_stride,
            is_single_batch,
            program: Program::default(),
            value_ids: HashMap::new(),
        }
    }

    /// Declares the program's inputs, in row-major order.
    pub fn declare_inputs(&mut self, height: usize, columns: Range<isize>) -> ValueGrid {
        let width = columns.len();
        let declare_row =
            |y| (0..width).map(|x| self.emit(Instruction::Input(y * width + x))).collect();
        ValueGrid { rows: (0..height).map(declare_row).collect(), origin: [0, columns.start] }
    }

    /// The dilation of `grid` in `columns`. Its rows are delayed by the footprint's downward halo.
    pub fn dilate(
        &mut self,
        grid: &ValueGrid,
        footprint: &Footprint,
        columns: Range<isize>,
    ) -> ValueGrid {
        let ([up, down], batch_height) = (footprint.halo()[0], grid.rows.len());
        let stride = self.pixel_stride;
        let output_rows = match self.is_single_batch {
            true => down..down + batch_height,
            false => 0..batch_height + up + down,
        };
        let center = (columns.start.midpoint(columns.end) - grid.origin[1]) as usize / stride;
        let mut rows = vec![Vec::new(); batch_height];
        for x in columns.clone() {
            let first_carried = self.program.carried.len();
            // Output row `y` is the one that input row `y` completes.
            for y in output_rows.clone() {
                let reduce_row = |row: usize| {
                    let dy = (row + down) as isize - y as isize;
                    let reduce_chord = |&Chord { dx, len, .. }: &Chord| {
                        let start = (x + dx * stride as isize - grid.origin[1]) as usize;
                        let channel: Vec<_> = grid.rows[row][start % stride..]
                            .iter()
                            .copied()
                            .step_by(stride)
                            .collect();
                        self.emit_window_max(&channel, start / stride..start / stride + len, center)
                    };
                    let chords = footprint.chords().iter().filter(|chord| chord.dy == dy);
                    let chord_maxima: Vec<_> = chords.map(reduce_chord).collect();
                    self.emit_max(chord_maxima)
                };
                let row_maxima: Vec<_> = (0..batch_height).map(reduce_row).collect();
                let window = y.saturating_sub(up + down)..batch_height.min(y + 1);
                let pivot = match (window.start, window.end) {
                    (0, _) => 0,
                    (_, end) if end == batch_height => batch_height,
                    _ => batch_height / 2,
                };
                let mut value = self.emit_window_max(&row_maxima, window, pivot);
                if y < up + down && !self.is_single_batch {
                    let carried = self.emit(Instruction::Carried(first_carried + y));
                    value = self.emit_max([value, carried]);
                }
                rows.get_mut(y - output_rows.start)
                    .unwrap_or(&mut self.program.carried)
                    .push(value);
            }
        }
        let row_delay = down - output_rows.start;
        ValueGrid { rows, origin: [grid.origin[0] - row_delay as isize, columns.start] }
    }

    /// `grid` as the input of a later stage, which must ignore out-of-bounds pixels.
    pub fn mask_out_of_bounds(&mut self, grid: &ValueGrid) -> ValueGrid {
        self.map_values(grid, Instruction::MaskOutOfBounds)
    }

    pub fn invert(&mut self, grid: &ValueGrid) -> ValueGrid {
        self.map_values(grid, |value, _| Instruction::Invert(value))
    }

    /// The program that returns the values of `outputs`, each in row-major order.
    pub fn build(self, outputs: impl IntoIterator<Item = ValueGrid>) -> Arc<Program> {
        let outputs = outputs.into_iter().flat_map(|grid| grid.rows).flatten().collect();
        let digest =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.program.instructions);
        Arc::new(Program { outputs, digest, ..self.program })
    }

    fn map_values(
        &mut self,
        grid: &ValueGrid,
        create_instruction: impl Fn(ValueId, [isize; 2]) -> Instruction,
    ) -> ValueGrid {
        let mut result = grid.clone();
        for (y, row) in (grid.origin[0]..).zip(&mut result.rows) {
            for (x, value) in (grid.origin[1]..).zip(row) {
                *value = self.emit(create_instruction(*value, [y, x]));
            }
        }
        result
    }

    /// The maximum of `values[window]`, as a suffix maximum and a prefix maximum. They meet at the
    /// index whose distance from `pivot` has the most trailing zeros, so nearby windows share them.
    fn emit_window_max(
        &mut self,
        values: &[ValueId],
        window: Range<usize>,
        pivot: usize,
    ) -> ValueId {
        let get_alignment = |&index: &usize| index.wrapping_sub(pivot).trailing_zeros();
        let split =
            (window.start..=window.end).max_by_key(get_alignment).expect("the range is inclusive");
        let suffix_max = self.emit_max(values[window.start..split].iter().rev().copied());
        let prefix_max = self.emit_max(values[split..window.end].iter().copied());
        self.emit_max([suffix_max, prefix_max])
    }

    fn emit_max(&mut self, values: impl IntoIterator<Item = ValueId>) -> ValueId {
        let identity = self.emit(Instruction::Identity);
        let values = values.into_iter().filter(|&value| value != identity);
        values.reduce(|a, b| self.emit(Instruction::Max(a.min(b), a.max(b)))).unwrap_or(identity)
    }

    /// Appends `instruction`, unless the program has it already.
    fn emit(&mut self, instruction: Instruction) -> ValueId {
        *self.value_ids.entry(instruction).or_insert_with(|| {
            self.program.instructions.push(instruction);
            self.program.instructions.len() - 1
        })
    }
}
