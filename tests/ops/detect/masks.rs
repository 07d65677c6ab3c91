//! Instance masks, against bilinear interpolation in f64.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::check_tensor;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::mapping::create_mapping;
use crate::support::{Host, View, devices};

/// The value at `position`, in pixels from the top left corner. Outside are zeros or the edge.
fn sample(masks: &Host, [n, c]: [usize; 2], position: [f64; 2], has_zero_border: bool) -> f64 {
    let [rows, columns] = [0, 1].map(|axis| {
        let (center, len) = (position[axis] - 0.5, masks.shape[2 + axis] as f64);
        [center.floor(), center.floor() + 1.0].map(|tap| {
            let is_zero = has_zero_border && !(0.0..len).contains(&tap);
            let weight = if is_zero { 0.0 } else { 1.0 - (tap - center).abs() };
            (tap.clamp(0.0, len - 1.0) as usize, weight)
        })
    });
    let taps = rows.into_iter().flat_map(|row| columns.map(|column| (row, column)));
    taps.map(|((y, y_weight), (x, x_weight))| y_weight * x_weight * masks.get([n, c, y, x])).sum()
}

/// `[1, N, K, 4]`. Some boxes extend past the frame, and the last ones are empty or not finite.
fn generate_boxes(image_count: usize, [height, width]: [usize; 2], rng: &mut Rng) -> Host {
    let mut values = Vec::new();
    for _ in 0..image_count {
        for _ in 0..3 {
            let [x, y] = [width, height].map(|side| rng.i32(-9..2 * side as i32));
            let [right, bottom] =
                [x + rng.i32(1..4 * width as i32), y + rng.i32(1..4 * height as i32)];
            values.extend([x, y, right, bottom].map(|quarters| f64::from(quarters) / 4.0));
        }
        values.extend([0.0, 0.0, 0.0, 0.0, 9.0, 9.0, 1.0, 1.0, f64::NAN, 0.0, 9.0, 9.0]);
    }
    Host { shape: [1, image_count, 6, 4], values }
}

/// Values from -1 to 1 that every float dtype holds exactly.
fn generate_values(shape: [usize; 4], rng: &mut Rng) -> Host {
    Host::from_fn(shape, |_| f64::from(rng.i8(..)) / 128.0)
}

fn get_box(boxes: &Host, image: usize, mask: usize) -> [f64; 4] {
    std::array::from_fn(|index| boxes.get([0, image, mask, index]))
}

/// `margins` are the values minus the threshold, or -1 outside a box. Those near 0 are not compared.
#[track_caller]
fn assert_masks(actual: Tensor<4, Bool>, margins: &Host, context: impl std::fmt::Debug) {
    let values = actual.to_data().iter::<bool>().map(f64::from).collect();
    let expected = Host::from_fn(margins.shape, |index| f64::from(margins.get(index) > 0.0));
    let tolerance = |index: usize| f64::from(margins.values[index].abs() < 1e-4);
    Host { shape: actual.dims(), values }.assert_within(&expected, tolerance, context);
}

/// The margins of the masks of one image. `to_prototype` maps a point of the frame.
fn compute_prototype_margins(
    [prototypes, coefficients, boxes]: [&Host; 3],
    image: usize,
    [height, width]: [usize; 2],
    to_prototype: impl Fn([f64; 2]) -> [f64; 2],
) -> Host {
    Host::from_fn([1, boxes.shape[2], height, width], |[_, mask, y, x]| {
        let ([left, top, right, bottom], y, x) = (get_box(boxes, image, mask), y as f64, x as f64);
        if !(left..right).contains(&x) || !(top..bottom).contains(&y) {
            return -1.0;
        }
        let terms = (0..prototypes.shape[1]).map(|index| {
            let value = sample(prototypes, [image, index], to_prototype([y + 0.5, x + 0.5]), false);
            coefficients.get([0, image, mask, index]) * value
        });
        terms.sum()
    })
}

#[test]
fn prototype_masks_match_reference() {
    let rng = &mut Rng::with_seed(1);
    for (mask_size, size, dtype, view) in [
        ([12, 20], [135, 49], DType::F32, View::Uploaded),
        ([40, 30], [17, 16], DType::F16, View::ChannelsLast),
        ([1, 1], [3, 70], DType::F32, View::Dense),
        ([9, 7], [30, 31], DType::F16, View::Flipped),
        ([6, 8], [20, 40], DType::BF16, View::Uploaded),
    ] {
        let prototypes = generate_values([2, 3, mask_size[0], mask_size[1]], rng);
        let (coefficients, boxes) =
            (generate_values([1, 2, 6, 3], rng), generate_boxes(2, size, rng));
        let margins = [0, 1].map(|image| {
            compute_prototype_margins([&prototypes, &coefficients, &boxes], image, size, |point| {
                [0, 1].map(|axis| point[axis] * mask_size[axis] as f64 / size[axis] as f64)
            })
        });
        let values = margins.into_iter().flat_map(|image| image.values).collect();
        let margins = Host { shape: [2, 6, size[0], size[1]], values };
        for (name, device) in devices() {
            if check_tensor(device, &[1], dtype).is_ok() {
                let source = MaskSource::Prototypes {
                    prototypes: view.upload(&prototypes, dtype, device),
                    coefficients: view.upload::<Float>(&coefficients, dtype, device).squeeze_dim(0),
                };
                let boxes = boxes.upload::<Float>(DType::F32, device).squeeze_dim(0);
                let actual = InstanceMasks::default().forward(source, boxes, size);
                assert_masks(actual, &margins, (name, size));
            }
        }
    }
}

#[test]
fn box_masks_match_reference() {
    let rng = &mut Rng::with_seed(2);
    for (side, size, threshold) in
        [(28, [40, 77], None), (3, [150, 33], Some(0.2)), (1, [9, 9], None)]
    {
        let masks = Host::from_fn([2, 6, side, side], |_| f64::from(rng.f32().sqrt()));
        let boxes = generate_boxes(2, size, rng);
        let margins = Host::from_fn([2, 6, size[0], size[1]], |[image, mask, y, x]| {
            let [left, top, right, bottom] = get_box(&boxes, image, mask);
            let (y, x) = (y as f64 + 0.5, x as f64 + 0.5);
            if !(left..right).contains(&x) || !(top..bottom).contains(&y) {
                return -1.0;
            }
            let fractions = [(y - top) / (bottom - top), (x - left) / (right - left)];
            let position = fractions.map(|fraction| fraction * side as f64);
            sample(&masks, [image, mask], position, true) - threshold.map_or(0.5, f64::from)
        });
        for (name, device) in devices() {
            let source = MaskSource::BoxMasks(masks.upload(DType::F32, device));
            let boxes = boxes.upload::<Float>(DType::F32, device).squeeze_dim(0);
            let actual = InstanceMasks { threshold }.forward(source, boxes, size);
            // Burn's own ops must be able to read the padded rows.
            assert_masks(actual.bool_not().bool_not(), &margins, (name, size));
        }
    }
}

#[test]
fn prototype_masks_per_frame_undo_letterbox() {
    let rng = &mut Rng::with_seed(3);
    let prototypes = Host::random([2, 4, 10, 10], DType::F32, rng);
    let (coefficients, boxes) =
        (Host::random([1, 2, 6, 4], DType::F32, rng), generate_boxes(2, [100, 100], rng));
    // The frame's size, its pixels for each pixel of the input, and its offset in the input.
    let placements = [([60, 120], 3.0, [10.0, 0.0]), ([160, 80], 4.0, [0.0, 10.0])];
    let margins = [0, 1].map(|image| {
        let (size, ratio, offset) = placements[image];
        compute_prototype_margins([&prototypes, &coefficients, &boxes], image, size, |point| {
            [0, 1].map(|axis| (point[axis] / ratio + offset[axis]) / 4.0)
        })
    });
    for (name, device) in devices() {
        let source = MaskSource::Prototypes {
            prototypes: prototypes.upload(DType::F32, device),
            coefficients: coefficients.upload::<Float>(DType::F32, device).squeeze_dim(0),
        };
        let boxes = boxes.upload::<Float>(DType::F32, device).squeeze_dim(0);
        let mapping = create_mapping(&Preprocess::letterbox([40, 40]), device);
        let masks =
            InstanceMasks::default().try_forward_per_frame(source, boxes, &mapping).unwrap();
        assert_eq!(masks.len(), 2);
        masks
            .into_iter()
            .zip(&margins)
            .for_each(|(mask, margins)| assert_masks(mask, margins, name));
    }
}

#[test]
fn mapping_masks_gives_same_values_with_gradient() {
    let scores = Host::random([2, 2, 7, 9], DType::F32, &mut Rng::with_seed(4));
    let preprocess = Preprocess::new(Resize::shortest(20)).crop([20, 20]);
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        let mapping = create_mapping(&preprocess, device);
        let input = scores.upload::<Float>(DType::F32, device);
        let expected = mapping.masks_per_frame(input.clone()).unwrap();
        let input = input.require_grad();
        let actual = mapping.masks_per_frame(input.clone()).unwrap();
        let gradient = input.grad(&actual[0].clone().sum().backward()).unwrap();
        let total = gradient.sum().into_scalar::<f32>();
        assert!((total - 2.0 * 60.0 * 60.0).abs() < 0.1, "{name}: {total}");
        for (actual, expected) in actual.into_iter().zip(expected) {
            Host::download(actual).assert_close(&Host::download(expected), 1e-5, name);
        }
    }
}
