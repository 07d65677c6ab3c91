use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_surf::{Field, Keypoint, Keypoints, MAX_SIZE, Matcher, Surf, SurfOptions};
use fastrand::Rng;

use super::common::{
    compute_distance, create_crops, create_detector, download_features, get_reference_options,
    upload_u8,
};
use crate::support::{Host, View, devices};

/// The determinant of the filter of `side` whose top left pixel is at `corner`.
fn compute_determinant(image: &Host, corner: [usize; 2], side: usize) -> f64 {
    let compute_mean = |[x0, y0, x1, y1]: [usize; 4], is_transposed: bool| {
        let [x0, y0, x1, y1] = [x0, y0, x1, y1].map(|c| ((c * side) as f64 / 9.0).round() as usize);
        let coordinates = (y0..y1)
            .flat_map(|y| (x0..x1).map(move |x| if is_transposed { [x, y] } else { [y, x] }));
        let sum: f64 =
            coordinates.map(|[y, x]| image.get([0, 0, corner[0] + y, corner[1] + x])).sum();
        sum / ((x1 - x0) * (y1 - y0)) as f64
    };
    let [xx, yy] = [false, true].map(|is_transposed| {
        compute_mean([0, 2, 3, 7], is_transposed) - 2.0 * compute_mean([3, 2, 6, 7], is_transposed)
            + compute_mean([6, 2, 9, 7], is_transposed)
    });
    let [a, b, c, d] = [[1, 1, 4, 4], [5, 1, 8, 4], [1, 5, 4, 8], [5, 5, 8, 8]]
        .map(|bounds| compute_mean(bounds, false));
    xx * yy - 0.81 * (a - b - c + d).powi(2)
}

#[test]
fn responses_match_reference_box_filters() {
    let (image @ Host { shape: [.., height, width], .. }, layers) = (&create_crops(1, [67, 81]), 2);
    for (name, device) in devices() {
        let surf = Surf::new(SurfOptions { octaves: 3, layers, ..get_reference_options() });
        let octaves =
            surf.responses(&surf.prepare(upload_u8(image, device)).unwrap()).unwrap().octaves();
        assert_eq!(octaves.len(), 3);
        for (step, actual) in [1, 2, 4].into_iter().zip(octaves) {
            let expected =
                Host::from_fn([1, layers + 2, height / step, width / step], |[_, layer, i, j]| {
                    let side = (9 + 6 * layer) * step;
                    match [i, j]
                        .map(|index| index.checked_sub(side / 2 / step).map(|index| index * step))
                    {
                        [Some(y), Some(x)] if y + side <= *height && x + side <= *width => {
                            compute_determinant(image, [y, x], side)
                        }
                        _ => 0.0,
                    }
                });
            Host::download(actual).assert_close(&expected, 0.02, (name, step));
        }
    }
}

#[test]
fn detect_in_scaled_responses_matches_scaled_threshold() {
    let images = &create_crops(2, [101, 131]);
    for (name, device) in devices() {
        let [surf, high_threshold] = [400.0, 1600.0]
            .map(|threshold| Surf::new(SurfOptions { threshold, ..get_reference_options() }));
        let responses = surf.responses(&surf.prepare(upload_u8(images, device)).unwrap()).unwrap();
        let scaled = responses.octaves().into_iter().map(|octave| octave / 4.0).collect();
        let actual = surf.detect(&responses.clone().with_octaves(scaled).unwrap()).unwrap();
        let [actual, expected] = [actual, high_threshold.detect(&responses).unwrap()]
            .map(|keypoints| Host::download(keypoints.field(Field::X).unsqueeze::<4>()));
        assert!(expected.shape[3] > 5, "{name}");
        actual.assert_close(&expected, 1e-3, name);
    }
}

#[test]
fn forward_is_independent_of_dtype_view_batch_and_thread() {
    let batch = &create_crops(3, [101, 131]);
    let scaled =
        &Host { values: batch.values.iter().map(|value| value / 127.5 - 1.0).collect(), ..*batch };
    let surf = &Surf::new(SurfOptions { range: Some([-1.0, 1.0]), ..get_reference_options() });
    for (name, device) in devices() {
        let run_single_image = |image: usize| {
            let image = Host::from_fn([1, 1, 101, 131], |[.., y, x]| batch.get([image, 0, y, x]));
            download_features(&surf.forward(upload_u8(&image, device))).remove(0)
        };
        let expected: Vec<_> = std::thread::scope(|scope| {
            [0, 1, 2]
                .map(|image| scope.spawn(move || run_single_image(image)))
                .map(|thread| thread.join().unwrap())
                .into()
        });
        assert!(expected[1].len() > 10 && expected[0].len() != expected[1].len());
        let [batch, scaled] = [batch, scaled].map(|images| images.permuted([1, 0, 2, 3]));
        for view in [View::Dense, View::ChannelsLast, View::Transposed] {
            let features = surf.forward(view.upload::<Int>(&batch, DType::U8, device));
            assert_eq!(download_features(&features), expected, "{name}: {view:?}");
        }
        let tracked = &device.clone().autodiff();
        for (view, dtype) in [(View::Sliced, DType::F32), (View::ChannelsLast, DType::F16)] {
            let images = view.upload::<Float>(&scaled, dtype, tracked).detach().require_grad();
            assert_eq!(download_features(&surf.forward(images)), expected, "{name}: {view:?}");
        }
    }
}

#[test]
fn separate_stages_match_forward() {
    for (name, device) in devices() {
        let (surf, frames) = (create_detector(), upload_u8(&create_crops(2, [101, 131]), device));
        let images = &surf.prepare(frames.clone()).unwrap();
        let keypoints = surf.detect(&surf.responses(images).unwrap()).unwrap();
        let features = surf.describe(images, surf.orient(images, keypoints).unwrap()).unwrap();
        assert_eq!(
            download_features(&features),
            download_features(&surf.forward(frames)),
            "{name}"
        );
    }
}

#[test]
fn detect_with_equal_responses_keeps_all_keypoints_sorted() {
    let tile = Host::random([1, 1, 16, 16], DType::U8, &mut Rng::with_seed(120));
    let image = Host::from_fn([1, 1, 500, 640], |[.., y, x]| tile.get([0, 0, y % 16, x % 16]));
    let options = SurfOptions { threshold: 10.0, ..get_reference_options() };
    let mut counts = Vec::new();
    for (name, device) in devices() {
        let detect = |max_features| {
            let surf = Surf::new(SurfOptions { max_features, ..options });
            let images = surf.prepare(upload_u8(&image, device)).unwrap();
            surf.detect(&surf.responses(&images).unwrap()).unwrap()
        };
        let all = detect(None).download().remove(0);
        let get_sort_key = |k: &Keypoint| (k.response, k.size, k.octave, k.y, -k.x);
        assert!(
            all.len() > 4096 && all.is_sorted_by(|a, b| get_sort_key(a) > get_sort_key(b)),
            "{name}"
        );
        assert_eq!(detect(Some(77)).download()[0], all[..77], "{name}");
        let padded = detect(Some(all.len() + 5));
        assert_eq!(padded.download()[0], all, "{name}");
        assert_eq!(
            padded.field(Field::Size).narrow(1, all.len(), 5).max().into_scalar::<f32>(),
            0.0
        );
        counts.push(all.len());
    }
    assert!(counts.iter().all(|&count| count == counts[0]), "{counts:?}");
}

#[test]
fn forward_is_exact_when_integral_overflows() {
    // The image's sum exceeds 2³². The offset is a multiple of the last octave's step.
    let (crop, [top, left]) = (create_crops(1, [64, 64]), [4160, 4160]);
    let pad_crop = |top: usize, left: usize| {
        Host::from_fn([1, 1, top + 128, left + 128], |[.., y, x]| {
            let [y, x] = [y.wrapping_sub(top), x.wrapping_sub(left)];
            if y < 64 && x < 64 { crop.get([0, 0, y, x]) } else { 255.0 }
        })
    };
    let surf = Surf::new(SurfOptions { octaves: 1, layers: 1, ..get_reference_options() });
    // Mesa's buffers are too small for the responses.
    let supports_responses =
        |device| burn_imgproc::check_tensor(device, &[3, 4288, 4288], DType::F32).is_ok();
    for (name, device) in devices().iter().filter(|(_, device)| supports_responses(device)) {
        let [expected, actual] = [pad_crop(64, 64), pad_crop(top, left)].map(|image| {
            let keypoints = surf.forward(upload_u8(&image, device)).keypoints.download().remove(0);
            keypoints.iter().map(|keypoint| (keypoint.response, keypoint.size)).collect::<Vec<_>>()
        });
        assert!(expected.len() > 3 && expected == actual, "{name}");
    }
}

#[test]
fn detect_masked_requires_centre_and_half_of_filter() {
    let (images, surf) = (create_crops(2, [140, 160]), create_detector());
    for (name, device) in devices() {
        let responses =
            &surf.responses(&surf.prepare(upload_u8(&images, device)).unwrap()).unwrap();
        let all = surf.detect(responses).unwrap().download();
        let detect_masked = |mask_count, is_set: &dyn Fn([usize; 4]) -> bool| {
            let mask = Host::from_fn([mask_count, 1, 140, 160], |index| f64::from(is_set(index)));
            let mask = mask.upload::<Float>(DType::F32, device).greater_elem(0.5);
            surf.detect_masked(responses, mask).unwrap().download()
        };
        let is_masked_out = |keypoint: &Keypoint| (keypoint.x.round() as usize).is_multiple_of(4);
        let mut expected = all.clone();
        expected.iter_mut().for_each(|list| list.retain(|keypoint| !is_masked_out(keypoint)));
        assert!(expected[1].len() < all[1].len());
        assert_eq!(detect_masked(1, &|[.., x]| x % 4 != 0), expected, "{name}");
        assert_eq!(
            detect_masked(2, &|[n, .., x]| n == 1 || x % 4 == 0),
            [vec![], all[1].clone()],
            "{name}"
        );
    }
}

#[test]
fn forward_on_blank_or_small_images_finds_only_keypoints_that_fit() {
    let surf = create_detector();
    for (name, device) in devices() {
        let blank = Host::from_fn([2, 1, 50, 70], |_| 80.0);
        for image in
            [blank, create_crops(2, [1, 1]), create_crops(2, [3, 200]), create_crops(2, [22, 22])]
        {
            let features = surf.forward(upload_u8(&image, device));
            assert_eq!(download_features(&features), [[], []], "{name}: {:?}", image.shape);
            assert_eq!(
                Matcher::default().forward(&features, &features).download(),
                [[], []],
                "{name}"
            );
        }
        let keypoints = surf
            .forward(upload_u8(&create_crops(2, [52, 90]), device))
            .keypoints
            .download()
            .concat();
        assert!(
            !keypoints.is_empty() && keypoints.iter().all(|keypoint| keypoint.octave < 2),
            "{name}"
        );
    }
}

#[test]
fn orient_and_describe_keep_rows_of_invalid_keypoints() {
    let keypoints = [
        [40.0, 30.0, 20.0],
        [0.0, 0.0, 3.0],
        [-500.0, 30.0, 20.0],
        [40.0, 30.0, 200.0],
        [f32::NAN, 30.0, 20.0],
        [40.0, f32::INFINITY, 20.0],
        [40.0, 30.0, -9.0],
        [40.0, 30.0, 1e30],
    ];
    let keypoints = keypoints.map(|[x, y, size]| Keypoint::new(x, y, size));
    for (name, device) in devices() {
        let surf = create_detector();
        let images = &surf.prepare(upload_u8(&create_crops(1, [60, 80]), device)).unwrap();
        let oriented = surf.orient(images, Keypoints::upload(&[keypoints], device)).unwrap();
        let features = download_features(&surf.describe(images, oriented).unwrap()).remove(0);
        assert_eq!(features.len(), keypoints.len());
        for (row, (keypoint, values)) in features.iter().enumerate() {
            let norm = compute_distance(values, &[0.0; 64]);
            assert_eq!(keypoint.angle >= 0.0, row < 2, "{name}: {row}");
            assert!((norm - f32::from(row < 2)).abs() < 1e-4, "{name}: {row}");
        }
    }
}

/// This has the longest loops of any SURF kernel, and Mesa's software driver limits their length.
#[test]
fn describe_at_max_size_is_equal_on_all_devices() {
    let image = Host::from_fn([1, 1, 780, 780], |[.., y, x]| ((3 * y + 5 * x) / 25) as f64);
    let keypoint = Keypoint { angle: 30.0, ..Keypoint::new(390.0, 390.0, MAX_SIZE as f32) };
    let (surf, mut expected) = (create_detector(), None);
    for (name, device) in devices() {
        let images = surf.prepare(upload_u8(&image, device)).unwrap();
        let features = surf.describe(&images, Keypoints::upload(&[[keypoint]], device)).unwrap();
        let (_, actual) = download_features(&features).remove(0).remove(0);
        assert!((compute_distance(&actual, &[0.0; 64]) - 1.0).abs() < 1e-4, "{name}");
        let expected = expected.get_or_insert_with(|| actual.clone());
        assert!(compute_distance(&actual, expected) < 0.01, "{name}");
    }
}
