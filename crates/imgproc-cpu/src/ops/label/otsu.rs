//! Otsu's threshold, in exact integer arithmetic.

use imgproc_plan::with_size;

use crate::primitives::tensor::{OwnedTensor, TensorView};

/// For i32 `histograms` of `[.., 1, bins]`, the last bin of the lower class, as `[.., 1, 1]` of i32.
/// It is the first bin that maximizes the between-class variance.
pub fn find_otsu_bins(histograms: TensorView) -> OwnedTensor {
    let layout = histograms.get_layout().to_planar();
    let find_bin = |image_index| {
        let histogram = histograms.as_image::<u32>(&layout).get_image(image_index);
        let accumulate = |(count, sum): &mut (u128, u128), bin: usize| {
            let bin_count = u128::from(histogram.get_value(0, bin, 0));
            (*count, *sum) = (*count + bin_count, *sum + bin_count * bin as u128);
            Some((*count, *sum))
        };
        let prefixes: Vec<_> = (0..layout.columns.len).scan((0, 0), accumulate).collect();
        let (total_count, total_sum) = prefixes[prefixes.len() - 1];
        // The variance is proportional to `difference² / divisor`.
        let to_fraction = |bin: usize| {
            let (count, sum) = prefixes[bin];
            (total_sum * count - sum * total_count, (count * (total_count - count)).max(1))
        };
        (0..prefixes.len()).fold(0, |best, bin| {
            let ((difference, divisor), (best_difference, best_divisor)) =
                (to_fraction(bin), to_fraction(best));
            let is_better = multiply_square(difference, best_divisor)
                > multiply_square(best_difference, divisor);
            if is_better { bin } else { best }
        }) as u32
    };
    let bins: Vec<u32> = (0..layout.image_count()).map(find_bin).collect();
    OwnedTensor::from_row_major(bins, with_size(histograms.shape, [1, 1]))
}

/// The high and the low half of `value² × factor`, which has at most 208 bits.
fn multiply_square(value: u128, factor: u128) -> (u128, u128) {
    let (square_low, square_high) = value.carrying_mul(value, 0);
    let (low, carry) = square_low.carrying_mul(factor, 0);
    (square_high * factor + carry, low)
}
