//! Wrong arguments, empty batches and stored options.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{
    Result, RoiPooling, create_affine_grid, estimate_homography, estimate_similarity,
};

use crate::support::devices;

const IDENTITY: [[f64; 3]; 2] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];

#[track_caller]
fn assert_rejects<T: std::fmt::Debug>(result: Result<T>, argument: &str) {
    assert_eq!(result.unwrap_err().argument(), argument);
}

#[test]
fn warps_reject_wrong_arguments() {
    let device = &Device::flex();
    let images = || Tensor::<4>::ones([2, 3, 4, 5], device);
    let labels = || Tensor::<2, Int>::ones([4, 5], (device, DType::I32));
    let warp = Warp::new;
    let error = warp().try_forward(images(), [[1.0, 2.0, 0.0], [2.0, 4.0, 0.0]]).unwrap_err();
    let expected = "`matrix` is [[1.0, 2.0, 0.0], [2.0, 4.0, 0.0]], but must be finite and not singular in f32";
    assert_eq!(error.to_string(), expected);
    assert_rejects(
        warp().inverse().try_forward(images(), [[1.0, 0.0, f64::NAN], IDENTITY[1]]),
        "`matrix`",
    );
    assert_rejects(
        warp().try_forward(images(), [IDENTITY[0], IDENTITY[1], [1.0, 1.0, 0.0]]),
        "`matrix`",
    );
    assert_rejects(
        warp().try_forward(images(), Tensor::<2>::ones([3, 2], device)),
        "the shape of `matrix`",
    );
    assert_rejects(
        warp().try_forward(images(), Tensor::<3>::ones([3, 2, 3], device)),
        "the batch shape of `matrix`",
    );
    assert_rejects(warp().size([0, 4]).try_forward(images(), IDENTITY), "`size`");
    assert_rejects(warp().size([1 << 24; 2]).try_forward(images(), IDENTITY), "the tensor");
    assert_rejects(warp().border(Border::Ignore).try_forward(images(), IDENTITY), "`border`");
    assert_rejects(warp().try_forward(labels(), IDENTITY), "`filter`");
    let with_nan = warp().nearest().border(Border::Constant(f64::NAN));
    assert_rejects(with_nan.try_forward(labels(), IDENTITY), "the constant of `border`");
    assert_rejects(
        warp().try_forward(Tensor::<1>::ones([4], device), IDENTITY),
        "the tensor's rank",
    );
    assert_rejects(
        GridSample::new().try_forward(images(), Tensor::<4>::ones([2, 4, 4, 3], device)),
        "the shape of `grid`",
    );
    assert_rejects(
        Remap::new().try_forward(images(), Tensor::<4>::ones([3, 4, 4, 2], device)),
        "the batch shape of `map`",
    );
    assert_rejects(
        create_affine_grid(Tensor::ones([1, 3, 3], device), [2, 2], false),
        "the shape of `theta`",
    );
    let dilate = Morph::new(
        Operation::Dilate,
        MorphOptions::new(Element::rect([3, 3])).border(Border::Wrap),
    );
    assert_rejects(dilate.try_forward(images()), "`border`");
}

#[test]
fn crops_roi_align_and_estimates_reject_wrong_arguments() {
    let device = &Device::flex();
    let frames = || Frames::upload([([0; 12], [2, 2])], device).unwrap();
    let boxes = |shape| CropRegions::RotatedBoxes(Tensor::ones(shape, device));
    let crops = WarpCrops::new([2, 2]);
    assert_rejects(crops.try_forward(frames(), boxes([1, 1, 4])), "the shape of `regions`");
    assert_rejects(crops.try_forward(frames(), boxes([2, 1, 5])), "the shape of `regions`");
    let matrices = CropRegions::Matrices(Tensor::ones([1, 1, 4, 3], device));
    assert_rejects(crops.try_forward(frames(), matrices), "the shape of `regions`");
    let (_, mapping) = crops.forward(frames(), boxes([1, 2, 5]));
    assert_rejects(mapping.points(Tensor::ones([1, 1, 2], device)), "the shape of `points`");
    assert_rejects(
        crops.border(Border::Constant(-1.0)).try_forward(frames(), boxes([1, 1, 5])),
        "the constant of `border`",
    );

    let (features, rows) =
        (Tensor::<4>::ones([1, 1, 4, 4], device), Tensor::<2>::ones([1, 5], device));
    let mut roi_align = RoiAlign::new([2, 2]);
    assert_rejects(
        roi_align.try_forward(features.clone(), Tensor::<2>::ones([1, 4], device)),
        "the shape of `boxes`",
    );
    assert_rejects(
        roi_align.clone().sampling_ratio(241).try_forward(features.clone(), rows.clone()),
        "`sampling_ratio`",
    );
    assert_rejects(
        roi_align.clone().spatial_scale(f64::NAN).try_forward(features, rows),
        "`spatial_scale`",
    );
    roi_align.options.pooling = RoiPooling::MaxWeightedTap;
    let autodiff = &device.clone().autodiff();
    let tracked = Tensor::<4>::ones([1, 1, 4, 4], autodiff).require_grad();
    assert_rejects(
        roi_align.try_forward(tracked, Tensor::<2>::ones([1, 5], autodiff)),
        "`pooling`",
    );

    let points = |count| Tensor::<2>::ones([count, 2], device);
    assert_rejects(estimate_similarity(points(1), points(1)), "the shape of `source`");
    assert_rejects(estimate_similarity(points(5), points(4)), "the shape of `target`");
    assert_rejects(estimate_homography(points(5), points(5)), "the shape of `source`");
}

#[test]
fn empty_batches_give_empty_outputs() {
    for (_, device) in devices() {
        let images = Tensor::<4>::empty([0, 3, 4, 5], device);
        let matrices = Tensor::<3>::empty([0, 2, 3], device);
        assert_eq!(images.warp(matrices, Warp::new().size([2, 6])).dims(), [0, 3, 2, 6]);
        let features = Tensor::<4>::empty([2, 3, 4, 5], device);
        let grid = Tensor::<4>::empty([2, 0, 7, 2], device);
        assert_eq!(features.clone().grid_sample(grid, GridSample::new()).dims(), [2, 3, 0, 7]);
        let map = Tensor::<3>::empty([5, 0, 2], device);
        assert_eq!(features.clone().remap(map, Remap::new()).dims(), [2, 3, 5, 0]);
        assert_eq!(
            features.roi_align(Tensor::<2>::empty([0, 5], device), [7, 7]).dims(),
            [0, 3, 7, 7]
        );
        let landmarks = Tensor::<4>::empty([1, 0, 5, 2], device);
        let matrices = estimate_similarity(landmarks, Tensor::<2>::empty([5, 2], device)).unwrap();
        let frames = Frames::upload([([0; 12], [2, 2])], device).unwrap();
        let (crops, mapping) =
            WarpCrops::new([2, 6]).forward(frames, CropRegions::Matrices(matrices));
        assert_eq!((crops.dims(), mapping.matrices().dims()), ([0, 3, 2, 6], [0, 3, 3]));
    }
}

#[test]
fn options_load_from_json_with_defaults() {
    let json = r#"{"options": {"size": [4, 5], "filter": "bicubic", "border": "wrap"}}"#;
    let expected = Warp::new().size([4, 5]).bicubic().border(Border::Wrap);
    assert_eq!(serde_json::from_str::<Warp>(json).unwrap(), expected);
    let crops = WarpCrops::new([48, 320]).antialias(true).border(Border::Replicate);
    assert_eq!(
        serde_json::from_str::<WarpCrops>(&serde_json::to_string(&crops).unwrap()).unwrap(),
        crops
    );
}
