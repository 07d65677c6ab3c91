//! The morphology of Bool volumes with one bit for each voxel: see [`BitStage`].

use imgproc_plan::ops::morph::BitStage;
use rayon::prelude::*;

use crate::primitives::memory::allocate_zeroed;
use crate::primitives::tensor::{OwnedTensor, TensorView};

const WORD_LEN: usize = u64::BITS as usize;

/// Applies `stages` to the last three axes of the mask `input`.
pub fn morph_bits(input: TensorView, stages: &[BitStage]) -> OwnedTensor {
    let size @ [_, height, width] = *input.shape.last_chunk().expect("a volume has three axes");
    let (layout, words_per_row) = (&input.get_layout().to_planar(), width.div_ceil(WORD_LEN));
    let mut words = vec![0u64; layout.image_count() * height * words_per_row];
    words.par_chunks_mut(height * words_per_row).enumerate().for_each(|(index, words)| {
        let (slice, buffer) = (input.as_image::<u8>(layout).get_image(index), &mut vec![0; width]);
        for (y, words) in words.chunks_mut(words_per_row).enumerate() {
            for (word, values) in
                words.iter_mut().zip(slice.read_pixels(y, 0, buffer).chunks(WORD_LEN))
            {
                *word = values.iter().rfold(0, |word, &value| word << 1 | u64::from(value != 0));
            }
        }
    });
    for stage in stages.iter().flat_map(|stage| std::iter::repeat_n(stage, stage.repeat_count)) {
        words = run_stage(&words, size, stage);
    }
    let mut output = allocate_zeroed::<u8>(input.shape.iter().product());
    output.par_chunks_mut(width).zip(words.par_chunks(words_per_row)).for_each(|(row, words)| {
        for (values, word) in row.chunks_mut(WORD_LEN).zip(words) {
            values.iter_mut().enumerate().for_each(|(bit, value)| *value = (word >> bit) as u8 & 1);
        }
    });
    OwnedTensor::from_row_major(output, input.shape)
}

/// The bits of the result past the end of a row have any values.
fn run_stage(words: &[u64], [depth, height, width]: [usize; 3], stage: &BitStage) -> Vec<u64> {
    let [inversion, fill] =
        [stage.inversion, stage.fill].map(|word| u64::from(word) * 0x1_0000_0001);
    let (words_per_row, inside_bits) =
        (width.div_ceil(WORD_LEN), u64::MAX >> (width.wrapping_neg() % WORD_LEN));
    let mut output = vec![0; words.len()];
    output.par_chunks_mut(words_per_row).enumerate().for_each_init(
        || vec![fill; words_per_row + 2],
        |padded_row, (row_index, result)| {
            let (slice, y) = (row_index / height, row_index % height);
            for group in &stage.groups {
                let row = &mut padded_row[1..=words_per_row];
                row.fill(0);
                for &[dz, dy] in &group.rows {
                    let z = (slice % depth).wrapping_add_signed(dz as isize);
                    let y = y.wrapping_add_signed(dy as isize);
                    if z < depth && y < height {
                        let source =
                            &words[((slice - slice % depth + z) * height + y) * words_per_row..];
                        row.iter_mut()
                            .zip(source)
                            .for_each(|(word, source)| *word |= source ^ inversion);
                    } else {
                        row.iter_mut().for_each(|word| *word |= fill);
                    }
                }
                row[words_per_row - 1] = row[words_per_row - 1] & inside_bits | fill & !inside_bits;
                for dx in group.columns[0]..=group.columns[1] {
                    let pairs = padded_row[usize::from(dx >= 0)..].array_windows();
                    for (word, &[low, high]) in result.iter_mut().zip(pairs) {
                        *word |= ((u128::from(high) << 64 | u128::from(low)) >> dx.rem_euclid(64))
                            as u64;
                    }
                }
            }
            result.iter_mut().for_each(|word| *word ^= inversion);
        },
    );
    output
}
