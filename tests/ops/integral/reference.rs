//! The integral image in f64.

use crate::support::Host;

/// A prefix sum along the columns, and then along the rows.
pub fn compute_integral(image: &Host, padded: bool) -> Host {
    let ([n, c, height, width], padding) = (image.shape, usize::from(padded));
    let mut table = Host::from_fn([n, c, height + padding, width + padding], |[n, c, y, x]| {
        if y < padding || x < padding { 0.0 } else { image.get([n, c, y - padding, x - padding]) }
    });
    let [.., height, width] = table.shape;
    for (stride, len) in [(width, height), (1, width)] {
        for index in (0..table.values.len()).filter(|index| index / stride % len > 0) {
            table.values[index] += table.values[index - stride];
        }
    }
    table
}
