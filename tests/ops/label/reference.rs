//! Components by flood fill.

use burn_imgproc::Connectivity;

use crate::support::Host;
use crate::support::masks::{get_image_size, to_coordinates};

pub const CONNECTIVITIES: [Connectivity; 5] = [
    Connectivity::Four,
    Connectivity::Eight,
    Connectivity::Six,
    Connectivity::Eighteen,
    Connectivity::TwentySix,
];

/// The components of each image in raster order. Each is a list of indices into `mask.values`.
pub fn find_components(mask: &Host, connectivity: Connectivity) -> Vec<Vec<Vec<usize>>> {
    let size = get_image_size(mask, connectivity.axis_count());
    let max_step_count = match connectivity {
        Connectivity::Four | Connectivity::Six => 1,
        Connectivity::Eight | Connectivity::Eighteen => 2,
        Connectivity::TwentySix => 3,
    };
    let pixel_count: usize = size.iter().product();
    let mut unvisited = mask.values.clone();
    let mut fill = |start: usize, seed: usize| {
        let (value, mut pixels, mut position) = (unvisited[seed], vec![seed], 0);
        unvisited[seed] = 0.0;
        while value != 0.0 && position < pixels.len() {
            let [z, y, x] = to_coordinates(pixels[position] - start, size);
            let get_range =
                |center: usize, len: usize| center.saturating_sub(1)..len.min(center + 2);
            for other_z in get_range(z, size[0]) {
                for other_y in get_range(y, size[1]) {
                    for other_x in get_range(x, size[2]) {
                        let other = start + (other_z * size[1] + other_y) * size[2] + other_x;
                        let step_count =
                            z.abs_diff(other_z) + y.abs_diff(other_y) + x.abs_diff(other_x);
                        if unvisited[other] == value && step_count <= max_step_count {
                            unvisited[other] = 0.0;
                            pixels.push(other);
                        }
                    }
                }
            }
            position += 1;
        }
        (value != 0.0).then_some(pixels)
    };
    (0..mask.values.len())
        .step_by(pixel_count)
        .map(|start| (start..start + pixel_count).filter_map(|seed| fill(start, seed)).collect())
        .collect()
}

/// The labels, and the number of components in each image.
pub fn label(mask: &Host, connectivity: Connectivity) -> (Host, Host) {
    let images = find_components(mask, connectivity);
    let mut labels = Host { shape: mask.shape, values: vec![0.0; mask.values.len()] };
    for (index, pixels) in images.iter().flat_map(|components| components.iter().enumerate()) {
        pixels.iter().for_each(|&pixel| labels.values[pixel] = index as f64 + 1.0);
    }
    let counts: Vec<_> = images.iter().map(|components| components.len() as f64).collect();
    (labels, Host::row(&counts))
}
