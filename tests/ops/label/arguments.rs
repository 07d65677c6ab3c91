//! Wrong arguments, empty tensors, autodiff devices and stored options.

use burn::prelude::*;
use burn_imgproc::Result;
use burn_imgproc::prelude::*;

use crate::support::devices;
use crate::support::masks::download_values;

#[track_caller]
fn assert_rejected<T>(result: Result<T>, expected_text: &str) {
    let message = result.err().expect("the arguments are rejected").to_string();
    assert!(message.contains(expected_text), "{message}");
}

#[test]
fn label_ops_reject_wrong_arguments() {
    let device = &devices()[0].1;
    let create_mask = |shape: [usize; 2]| Tensor::<2, Int>::ones([1, 1], device).expand(shape);
    let (mask, floats) = (create_mask([4, 4]), Tensor::<2>::ones([4, 4], device));
    let components = ConnectedComponents::default();
    assert_rejected(components.try_forward(floats.clone()), "the dtype of `mask` is f32");
    assert_rejected(components.try_forward(create_mask([1 << 16; 2])), "[65536, 65536]");
    assert_rejected(components.try_forward(create_mask([1 << 26, 1])), "multiple of 32");
    assert_rejected(
        ConnectedComponents::new(Connectivity::Six).try_forward(mask.clone()),
        "rank is 2",
    );
    assert_rejected(RegionProperties::new(0).try_forward(mask.clone()), "`capacity` is 0");
    assert_rejected(RegionProperties::new(usize::MAX).try_forward(mask.clone()), "`capacity`");
    let properties = RegionProperties { capacity: 1, axis_count: 4 };
    assert_rejected(properties.try_forward(mask.clone()), "`axis_count` is 4");
    assert_rejected(
        mask.clone().regions(1).intensities(create_mask([4, 5])),
        "the shape of `values`",
    );
    assert_rejected(create_mask([1, 1 << 15]).regions(1).rotated_boxes(), "at most 32767");
    let volume = mask.unsqueeze::<3>().connected_components(Connectivity::Six);
    assert_rejected(volume.regions(1).rotated_boxes(), "2-D");
    for low in [2.0, f32::NAN] {
        assert_rejected(
            Hysteresis::new(low, 1.0, Connectivity::Four).try_forward(floats.clone()),
            "`low`",
        );
    }
    assert_rejected(Otsu { bin_count: 1 }.try_forward(floats), "`bin_count` is 1");
}

#[test]
fn label_ops_accept_empty_tensors() {
    for (name, device) in devices() {
        for shape @ [image_count, ..] in [[0, 4, 4], [2, 0, 4]] {
            let mask = Tensor::<3, Int>::zeros(shape, device);
            let components = mask.clone().connected_components(Connectivity::Eight);
            let regions = components.regions(3);
            assert_eq!(components.labels.dims(), shape, "{name}");
            assert_eq!(download_values(components.counts).values, vec![0.0; image_count], "{name}");
            assert_eq!(regions.rotated_boxes().unwrap().dims(), [image_count, 3, 5], "{name}");
            assert_eq!(regions.intensities(mask.clone()).unwrap().mean.dims(), [image_count, 3]);
            assert_eq!(mask.clone().fill_holes(Connectivity::Four).dims(), shape, "{name}");
            assert_eq!(
                mask.clone().hysteresis_threshold(0.0, 1.0, Connectivity::Four).dims(),
                shape
            );
            assert_eq!(mask.otsu_threshold().dims(), [image_count, 1, 1], "{name}");
        }
    }
}

#[test]
fn label_ops_accept_tracked_tensors() {
    for (name, device) in devices() {
        let device = device.clone().autodiff();
        let scores = Tensor::<2>::from_floats([[0.5, 1.0, 0.0, 0.5]], &device).require_grad();
        let mask = scores.clone().hysteresis_threshold(0.25, 0.75, Connectivity::Four);
        let regions = mask.connected_components(Connectivity::Four).regions(2);
        let means = regions.intensities(scores).unwrap().mean;
        assert_eq!(download_values(means).values, [0.75, 0.0], "{name}");
    }
}

#[test]
fn component_filter_loads_from_json() {
    let json = r#"{"operation": {"keep_largest": 2}, "connectivity": "twenty_six"}"#;
    let expected =
        ComponentFilter::new(ComponentOperation::KeepLargest(2), Connectivity::TwentySix);
    assert_eq!(serde_json::from_str::<ComponentFilter>(json).unwrap(), expected);
}
