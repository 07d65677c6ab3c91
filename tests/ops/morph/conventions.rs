//! Small cases that fix the conventions on which other libraries differ.

use burn::tensor::DType;
use burn_imgproc::Method;
use burn_imgproc::prelude::*;

use super::runner::run_morph;
use crate::support::{Host, View, devices};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn create_row_element(entries: &[u8]) -> Element {
    Element::mask([1, entries.len()], entries.iter().map(|&entry| entry == 1))
}

#[track_caller]
fn assert_output(
    operation: Operation,
    options: impl Into<MorphOptions>,
    input: &Host,
    expected: &Host,
) {
    let mut morph = Morph::new(operation, options);
    for (name, device) in devices() {
        for (dtype, method) in
            [(DType::F32, None), (DType::F16, None), (DType::F16, Some(Method::Chords))]
        {
            morph.options.method = method;
            run_morph(input, &morph, dtype, View::Uploaded, device).assert_close(
                expected,
                0.0,
                (name, dtype, &morph),
            );
        }
    }
}

#[track_caller]
fn assert_row_output(
    operation: Operation,
    options: impl Into<MorphOptions>,
    input: &[f64],
    expected: &[f64],
) {
    assert_output(operation, options, &Host::row(input), &Host::row(expected));
}

#[test]
fn dilate_equals_opencv_and_with_reflected_element_equals_scipy() {
    for element in [create_row_element(&[1, 1]), create_row_element(&[1, 1, 0])] {
        assert_row_output(
            Operation::Dilate,
            element.clone(),
            &[0., 0., 1., 0., 0.],
            &[0., 0., 1., 1., 0.],
        );
        assert_row_output(
            Operation::Dilate,
            element.reflected(),
            &[0., 0., 1., 0., 0.],
            &[0., 1., 1., 0., 0.],
        );
    }
}

#[test]
fn open_with_even_element_does_not_shift_image() {
    assert_row_output(
        Operation::Open,
        create_row_element(&[1, 1]),
        &[0., 1., 1., 0., 0.],
        &[0., 1., 1., 0., 0.],
    );
}

#[test]
fn ignored_border_acts_as_infinity() {
    assert_row_output(
        Operation::Dilate,
        create_row_element(&[1, 1, 1]),
        &[-3., -2., -1.],
        &[-2., -1., -1.],
    );
    assert_row_output(
        Operation::Dilate,
        create_row_element(&[1, 0, 1]),
        &[0., 49984., 0.],
        &[49984., 0., 49984.],
    );
    assert_row_output(Operation::Erode, Element::rect([3, 3]), &[1., 1., 1.], &[1., 1., 1.]);
    assert_row_output(Operation::Erode, Element::rect([3, 3]), &[INF, INF], &[INF, INF]);
    assert_row_output(Operation::Dilate, create_row_element(&[0, 0, 1]), &[1., 2.], &[2., -INF]);
}

#[test]
fn erode_and_dilate_propagate_nan() {
    assert_row_output(
        Operation::Dilate,
        create_row_element(&[1, 1, 1]),
        &[1., 2., NAN, 4., 5.],
        &[2., NAN, NAN, NAN, 5.],
    );
    assert_row_output(
        Operation::Erode,
        create_row_element(&[1, 1, 1]),
        &[1., 2., NAN, 4., 5.],
        &[1., NAN, NAN, NAN, 4.],
    );
}

#[test]
fn difference_with_unit_element_is_nan_for_non_finite_pixels() {
    for operation in [Operation::Gradient, Operation::TopHat, Operation::BlackHat] {
        assert_row_output(
            operation,
            create_row_element(&[1]),
            &[1., INF, -INF, NAN],
            &[0., NAN, NAN, NAN],
        );
    }
}

#[test]
fn dilate_applies_element_once_for_each_iteration() {
    let create_diamond = |radius| {
        Host::from_fn([1, 1, 7, 7], |[.., y, x]| f64::from(y.abs_diff(3) + x.abs_diff(3) <= radius))
    };
    let cross = || MorphOptions::new(Element::cross([3, 3]));
    assert_output(Operation::Dilate, cross().iterations(2), &create_diamond(0), &create_diamond(2));
    assert_output(Operation::Dilate, cross().iterations(0), &create_diamond(1), &create_diamond(1));
    assert_output(Operation::Dilate, Element::diamond(2), &create_diamond(0), &create_diamond(2));
}

#[test]
fn element_row_widths_equal_opencv_and_scikit_image() {
    let point = Host::from_fn([1, 1, 9, 9], |index| f64::from(index[2..] == [4, 4]));
    let (_, device) = &devices()[0];
    for (element, widths) in [
        (Element::ellipse([3, 3]), &[1, 3, 1][..]),
        (Element::ellipse([4, 4]), &[1, 4, 4, 4]),
        (Element::ellipse([5, 5]), &[1, 5, 5, 5, 1]),
        (Element::ellipse([7, 7]), &[1, 5, 7, 7, 7, 5, 1]),
        (Element::ellipse([1, 5]), &[1]),
        (Element::disc(3), &[1, 5, 5, 7, 5, 5, 1]),
        (Element::cross([3, 4]).anchor([0, 1]), &[4, 1, 1]),
    ] {
        let morph = Morph::new(Operation::Dilate, element.reflected());
        let output = run_morph(&point, &morph, DType::F32, View::Dense, device).values;
        let sums = output.chunks(9).map(|row| row.iter().sum::<f64>() as usize);
        assert_eq!(sums.filter(|&sum| sum > 0).collect::<Vec<_>>(), widths);
    }
}

#[test]
fn region_reads_neighbouring_pixels_and_slice_does_not() {
    let options = MorphOptions::new(create_row_element(&[1, 1, 1]));
    assert_row_output(
        Operation::Dilate,
        options.clone().region([0, 1], [1, 2]),
        &[9., 1., 2., 8.],
        &[9., 8.],
    );
    for (name, device) in devices() {
        let image = Host::row(&[1., 2., 8.]).upload::<burn::tensor::Float>(DType::F32, device);
        Host::download(image.narrow(3, 0, 2).dilate(&options)).assert_close(
            &Host::row(&[2., 2.]),
            0.0,
            name,
        );
    }
}

#[test]
fn dilate_supports_max_iterations() {
    let image = Host::row(&[1., 2., 3.]);
    for (entries, expected) in [([0, 1, 0], [1., 2., 3.]), ([0, 1, 1], [3., 3., 3.])] {
        let options = MorphOptions::new(create_row_element(&entries))
            .iterations(burn_imgproc::MAX_ITERATIONS);
        let morph = Morph::new(Operation::Dilate, options);
        for (name, device) in devices() {
            run_morph(&image, &morph, DType::F32, View::Dense, device).assert_close(
                &Host::row(&expected),
                0.0,
                name,
            );
        }
    }
}
