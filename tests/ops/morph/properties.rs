//! Every device and method against the reference, on seeded random elements, borders and views.

use burn::tensor::DType;
use burn_imgproc::Method;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::{Case, OPERATIONS};
use super::runner::{DTYPES, create_image, get_value_range, run_morph};
use crate::support::{Host, View, devices, sample_devices};

fn assert_equals_reference(
    case: &Case,
    method: Option<Method>,
    shape: [usize; 4],
    dtype: DType,
    view: View,
    rng: &mut Rng,
) {
    let image = view.adapt_values(create_image(shape, dtype, rng));
    let (expected, mut morph) =
        (case.compute_expected(&image, get_value_range(dtype)), case.to_morph());
    morph.options.method = method;
    for (name, device) in sample_devices(DType::F32) {
        run_morph(&image, &morph, dtype, view, device).assert_close(
            &expected,
            0.0,
            (name, dtype, view, method, shape, case),
        );
    }
}

fn assert_random_cases_equal_reference(
    method: Option<Method>,
    max_side: usize,
    count: usize,
    seed: u64,
) {
    let rng = &mut Rng::with_seed(seed);
    for dtype in DTYPES.into_iter().cycle().take(count) {
        let (height, width) = (rng.usize(1..40), rng.usize(1..18) * rng.choice([1, 4]).unwrap());
        let is_rect = method == Some(Method::Lines) || rng.u8(..3) == 0;
        let case = Case::random(rng, max_side, is_rect, [height, width]);
        let shape = [rng.usize(1..3), rng.choice([1, 3, 4, 9]).unwrap(), height, width];
        assert_equals_reference(&case, method, shape, dtype, View::random(rng), rng);
    }
}

#[test]
fn tiny_elements_equal_reference() {
    assert_random_cases_equal_reference(None, 3, 24, 19);
}

#[test]
fn small_elements_equal_reference() {
    assert_random_cases_equal_reference(None, 6, 24, 20);
}

#[test]
fn registers_method_equals_reference() {
    assert_random_cases_equal_reference(Some(Method::Registers), 9, 24, 21);
}

#[test]
fn lines_method_equals_reference() {
    assert_random_cases_equal_reference(Some(Method::Lines), 12, 24, 22);
}

#[test]
fn chords_method_equals_reference() {
    assert_random_cases_equal_reference(Some(Method::Chords), 15, 40, 23);
}

/// The rows of each element are nested runs in a random order, and some are empty.
#[test]
fn nested_chords_method_equals_reference() {
    let rng = &mut Rng::with_seed(35);
    for (index, dtype) in DTYPES.into_iter().cycle().take(10).enumerate() {
        let image_size = [rng.usize(1..80), rng.usize(1..18) * rng.choice([1, 20]).unwrap()];
        let mut case = Case::random(rng, 9, true, image_size);
        case.size[0] += if index % 3 == 1 { 90 } else { 0 };
        let [height, width] = case.size;
        let (pivot, growth) = (rng.usize(..width), rng.f64());
        let create_row = |y| {
            let distance = if y == 0 { width } else { rng.usize(..width) };
            let left = (distance as f64 * growth) as usize;
            (0..width).map(move |x| distance > 0 && x + left >= pivot && x <= pivot + distance / 2)
        };
        case.entries = (0..height).flat_map(create_row).collect();
        case.iterations = 1;
        let shape = [1, rng.choice([1, 3]).unwrap(), image_size[0], image_size[1]];
        let (method, view) = (Some(Method::NestedChords), View::random(rng));
        assert_equals_reference(&case, method, shape, dtype, view, rng);
    }
}

#[test]
fn fused_operations_equal_reference_across_cubes_and_strips() {
    let rng = &mut Rng::with_seed(24);
    for (operation, dtype) in
        OPERATIONS.into_iter().cycle().zip(DTYPES.into_iter().cycle()).take(16)
    {
        let shape = [1, 2, 150, rng.choice([700, 701]).unwrap()];
        assert_equals_reference(
            &Case::rect(operation, [5, 4]),
            None,
            shape,
            dtype,
            View::Uploaded,
            rng,
        );
    }
}

/// Small images are one strip or one batch, have no halo between them, and may share words of keys.
#[test]
fn many_small_images_equal_reference() {
    let rng = &mut Rng::with_seed(32);
    for (operation, dtype) in
        OPERATIONS.into_iter().cycle().zip(DTYPES.into_iter().cycle()).take(28)
    {
        let image_size = [rng.choice([1, 3, 4, 5, 8, 19]).unwrap(), rng.usize(1..30)];
        let is_rect = rng.bool();
        let random = Case::random(rng, 9, is_rect, image_size);
        let case = Case { operation, border: Border::Ignore, region: None, ..random };
        let shape = [rng.choice([1, 21]).unwrap(), rng.choice([1, 3, 20]).unwrap()];
        let view = View::random(rng);
        assert_equals_reference(
            &case,
            None,
            [shape[0], shape[1], image_size[0], image_size[1]],
            dtype,
            view,
            rng,
        );
    }
}

/// The smaller elements take one launch, and the larger take several.
#[test]
fn differences_equal_reference_at_each_size() {
    let (rng, mut dtypes) = (&mut Rng::with_seed(31), DTYPES.into_iter().cycle());
    for (operation, sides) in [
        (Operation::TopHat, [7, 9, 11]),
        (Operation::BlackHat, [8, 9, 10]),
        (Operation::Gradient, [13, 17, 23]),
    ] {
        for (side, view) in sides.into_iter().zip([View::ChannelsLast, View::Dense, View::Dense]) {
            let case = Case::rect(operation, [side; 2]);
            assert_equals_reference(&case, None, [1, 3, 40, 44], dtypes.next().unwrap(), view, rng);
        }
    }
}

#[test]
fn difference_reads_input_with_its_own_strides() {
    let rng = &mut Rng::with_seed(27);
    for (operation, size, dtype) in
        [(Operation::TopHat, [3, 3], DType::U8), (Operation::BlackHat, [19, 19], DType::F32)]
    {
        // A constant border prevents fusion, so the last stage reads a dense image.
        let case = Case { border: Border::Constant(1.0), ..Case::rect(operation, size) };
        assert_equals_reference(&case, None, [2, 3, 21, 22], dtype, View::SpacedPixels, rng);
    }
}

/// These elements take several passes or blocks, or are larger than the image.
#[test]
fn large_elements_equal_reference() {
    let rng = &mut Rng::with_seed(25);
    let borders = [Border::Ignore, Border::Reflect101, Border::Constant(1.0), Border::Reflect];
    for (index, (size, image_size)) in [
        ([150, 2], [170, 30]),
        ([3, 300], [7, 600]),
        ([43, 43], [50, 60]),
        ([90, 84], [5, 6]),
        ([1, 900], [2, 20]),
    ]
    .into_iter()
    .enumerate()
    {
        for variant in 0..3 {
            let mut case = Case::rect(OPERATIONS[(index + 2 * variant) % 7], size);
            case.border = borders[(index + variant) % 4];
            match variant {
                0 => {
                    case.region =
                        Some([image_size.map(|side| side / 3), image_size.map(|side| side / 2)])
                }
                1 => case.anchor = [0, size[1] - 1],
                _ => case.entries.iter_mut().for_each(|entry| *entry = rng.u8(..40) > 0),
            }
            assert_equals_reference(
                &case,
                None,
                [1, 2, image_size[0], image_size[1]],
                DTYPES[(index + 3 * variant) % 4],
                View::Uploaded,
                rng,
            );
        }
    }
}

#[test]
fn large_discs_equal_reference() {
    let rng = &mut Rng::with_seed(28);
    for (radius, dtype) in [21_usize, 63, 40, 17].into_iter().zip(DTYPES) {
        let side = 2 * radius + 1;
        let mut case = Case::rect(Operation::Erode, [side; 2]);
        for (index, entry) in case.entries.iter_mut().enumerate() {
            let [y, x] = [index / side, index % side].map(|coordinate| coordinate.abs_diff(radius));
            *entry = x * x + y * y <= radius * radius;
        }
        assert_equals_reference(
            &case,
            None,
            [1, 1, 2 * radius + 9, 132],
            dtype,
            View::Uploaded,
            rng,
        );
    }
}

#[test]
fn interleaved_channels_equal_reference() {
    let rng = &mut Rng::with_seed(29);
    let cases =
        [(3, [63, 63]), (64, [3, 3]), (3, [2, 70]), (10, [19, 21]), (4, [45, 45]), (22, [3, 5])];
    for ((channels, size), dtype) in cases.into_iter().zip(DTYPES.into_iter().cycle()) {
        let (case, shape) =
            (Case::rect(Operation::Dilate, size), [2, channels, 21, 600 / channels]);
        assert_equals_reference(&case, None, shape, dtype, View::ChannelsLast, rng);
    }
    // A tall element narrows a unit's segment, so that the same channels span more units.
    let mut tall = Case::rect(Operation::Erode, [70, 3]);
    tall.entries[0] = false;
    assert_equals_reference(&tall, None, [1, 128, 9, 5], DType::F32, View::ChannelsLast, rng);
}

#[test]
fn long_rectangles_on_many_channels_equal_reference() {
    let rng = &mut Rng::with_seed(30);
    let sizes = [[19, 21], [2, 31], [1, 18], [25, 1], [3, 100]];
    for (index, dtype) in DTYPES.into_iter().cycle().take(14).enumerate() {
        let mut case = Case::rect(OPERATIONS[index % 7], sizes[index % 5]);
        case.border = [Border::Ignore, Border::Reflect101, Border::Constant(1.0)][index % 3];
        case.region = (index >= 7).then_some([[index % 2, 3], [13 - index % 2, 30]]);
        assert_equals_reference(
            &case,
            None,
            [2, 8 + 8 * (index % 2), 13, 37],
            dtype,
            View::ChannelsLast,
            rng,
        );
    }
    // This case would fit one launch if it were not transposed.
    let case = Case::rect(Operation::Gradient, [2, 31]);
    assert_equals_reference(&case, None, [1, 8, 13, 37], DType::F32, View::ChannelsLast, rng);
}

#[test]
fn operations_satisfy_duality_idempotence_and_ordering() {
    let rng = &mut Rng::with_seed(26);
    let elements = [
        Element::disc(15),
        Element::ellipse([4, 6]),
        Element::mask([2, 3], [true, true, false, false, false, true]).anchor([1, 0]),
    ];
    for (element, (name, device)) in
        elements.iter().flat_map(|element| devices().iter().map(move |device| (element, device)))
    {
        let image = Host::random([1, 2, 45, 52], DType::F32, rng)
            .upload::<burn::tensor::Float>(DType::F32, device);
        let [opened, closed] =
            [Operation::Open, Operation::Close].map(|op| image.clone().morph(op, element.clone()));
        let properties = [
            image
                .clone()
                .erode(element.clone())
                .equal(image.clone().neg().dilate(element.clone()).neg()),
            opened.clone().open(element.clone()).equal(opened.clone()),
            closed.clone().close(element.clone()).equal(closed.clone()),
            opened.lower_equal(image.clone()),
            closed.greater_equal(image),
        ];
        assert_eq!(
            properties.map(|property| property.all().into_scalar::<bool>()),
            [true; 5],
            "{name}: {element:?}"
        );
    }
}
