use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_surf::{Keypoints, Matcher, Surf, SurfOptions};

use super::common::{create_crops, get_reference_options, upload_u8};
use crate::support::devices;

#[test]
fn surf_errors_name_parameter_and_value() {
    let device = &devices()[0].1;
    let image = upload_u8(&create_crops(1, [40, 40]), device);
    let valid = SurfOptions { range: Some([0.0, 1.0]), ..get_reference_options() };
    let surf = Surf::new(valid);
    let get_error = |options| Surf::new(options).try_forward(image.clone().float()).unwrap_err();
    let (images, features) = (&surf.prepare(image.clone()).unwrap(), surf.forward(image.clone()));
    let responses = surf.responses(images).unwrap();
    let extended = Surf::new(SurfOptions { extended: true, ..valid }).forward(image.clone());
    let small_mask = Tensor::<2>::ones([40, 39], device).greater_elem(0.0);
    let matcher = Matcher::default();
    for (error, expected) in [
        (get_error(SurfOptions { range: None, ..valid }), "`range` is `None`"),
        (get_error(SurfOptions { range: Some([1.0, 1.0]), ..valid }), "`range` is [1, 1]"),
        (get_error(SurfOptions { threshold: f32::NAN, ..valid }), "`threshold` is NaN"),
        (get_error(SurfOptions { octaves: 0, ..valid }), "`octaves` is 0"),
        (get_error(SurfOptions { layers: 9, ..valid }), "`layers` is 9"),
        (get_error(SurfOptions { octaves: 7, ..valid }), "`octaves` and `layers` is 2112 pixels"),
        (get_error(SurfOptions { max_features: Some(0), ..valid }), "`max_features` is 0"),
        (surf.try_forward(image.clone().cast(DType::I32)).unwrap_err(), "is i32"),
        (
            surf.try_forward(Tensor::<3>::zeros([0, 9, 9], device)).unwrap_err(),
            "`images` is [0, 9, 9]",
        ),
        (surf.detect_masked(&responses, small_mask).unwrap_err(), "`mask` is [40, 39]"),
        (responses.with_octaves(Vec::new()).unwrap_err(), "`octaves` is []"),
        (
            surf.orient(images, Keypoints::upload(&[[], []], device)).unwrap_err(),
            "`keypoints.table` is [2, 1, 8]",
        ),
        (matcher.try_forward(&features, &extended).unwrap_err(), "`to.descriptors` is [1, "),
        (
            Matcher { ratio: 1.5, ..matcher }.try_forward(&features, &features).unwrap_err(),
            "`ratio` is 1.5",
        ),
    ] {
        assert!(error.to_string().contains(expected), "{error}");
    }
}
