//! Batches of estimated matrices.

use burn_imgproc::{estimate_homography, estimate_similarity};
use fastrand::Rng;

use super::inputs::{download_floats, generate_matrix, generate_value, upload_floats};
use super::reference::project;
use crate::support::{Host, devices};

#[test]
fn similarity_residuals_are_orthogonal_to_each_parameter() {
    let rng = &mut Rng::with_seed(20);
    let [source, target] =
        [(); 2].map(|()| [(); 2 * 40 * 7 * 2].map(|()| generate_value(900.0, 1100.0, rng)));
    for (name, device) in devices() {
        let [from, to] =
            [&source, &target].map(|points| upload_floats(points, [2, 40, 7, 2], device));
        let matrices = estimate_similarity(from, to).unwrap();
        assert_eq!(matrices.dims(), [2, 40, 2, 3]);
        for (index, &[a, b, c, d, e, f]) in
            download_floats(matrices).as_chunks().0.iter().enumerate()
        {
            assert_eq!((a, b), (e, -d), "{name}");
            let mut sums = [0.0; 4];
            for point in 7 * index..7 * index + 7 {
                let [x, y] = [source[2 * point], source[2 * point + 1]];
                let error_x = a * x + b * y + c - target[2 * point];
                let error_y = d * x + e * y + f - target[2 * point + 1];
                let [x, y] = [x, y].map(|value| (value - 1000.0) / 100.0);
                let terms =
                    [error_x, error_y, error_x * x + error_y * y, error_y * x - error_x * y];
                sums = std::array::from_fn(|i| sums[i] + terms[i]);
            }
            Host::row(&sums).assert_close(&Host::row(&[0.0; 4]), 5e-3, (name, index));
        }
    }
}

#[test]
fn homography_maps_each_source_point_to_its_target() {
    let rng = &mut Rng::with_seed(21);
    let target = [[0.0, 0.0], [320.0, 10.0], [300.0, 200.0], [0.0, 240.0]];
    let sources = [(); 70].map(|()| {
        let rows = generate_matrix([240, 320], true, rng);
        target.map(|point| project(&rows, point).map(|value| f64::from(value as f32 + 2000.0)))
    });
    for (name, device) in devices() {
        let from = upload_floats(sources.as_flattened().as_flattened(), [70, 4, 2], device);
        let to = upload_floats(target.as_flattened(), [4, 2], device);
        let matrices = download_floats(estimate_homography(from, to).unwrap());
        for (rows, source) in matrices.as_chunks().0.as_chunks().0.iter().zip(sources) {
            let actual = Host::row(source.map(|point| project(rows, point)).as_flattened());
            actual.assert_close(&Host::row(target.as_flattened()), 0.02, name);
        }
    }
}

#[test]
fn degenerate_points_give_matrices_of_zeros() {
    let square = [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 1.0];
    let (mut with_nan, mut collinear) = (square, square);
    (with_nan[3], collinear[4], collinear[5]) = (f64::NAN, 0.5, 0.5);
    for (name, device) in devices() {
        let target = upload_floats(&square, [4, 2], device);
        let source =
            upload_floats([[0.1; 8], with_nan, collinear].as_flattened(), [3, 4, 2], device);
        let similarities = estimate_similarity(source.clone(), target.clone()).unwrap();
        assert_eq!(download_floats(similarities)[..12], [0.0; 12], "{name}");
        assert_eq!(
            download_floats(estimate_homography(source, target).unwrap()),
            [0.0; 27],
            "{name}"
        );
    }
}
