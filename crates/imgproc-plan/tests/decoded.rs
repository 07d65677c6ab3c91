//! A server accepts a decoded plan only if it fits its tensors and its own invariants.

use std::sync::Arc;

use imgproc_plan::Pixel;
use imgproc_plan::ops::morph::{Element, MorphOptions, Operation};
use imgproc_plan::ops::preprocess::crops::{BoxFormat, CropOptions, Fit};
use imgproc_plan::ops::preprocess::{Format, FrameSet, PreprocessOptions};
use imgproc_plan::ops::resize::{Filter, ResizePlan};
use imgproc_plan::ops::warp::{RemapOptions, RoiAlignOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Asserts that `validate` accepts `plan`, and rejects it after each change of one field.
#[track_caller]
fn assert_changes_are_rejected<Plan: Serialize + DeserializeOwned>(
    plan: &Plan,
    validate: impl Fn(&Plan) -> bool,
    changes: &[(&str, Value)],
) {
    assert!(validate(plan));
    for (pointer, value) in changes {
        let mut fields = serde_json::to_value(plan).unwrap();
        *fields.pointer_mut(pointer).expect(pointer) = value.clone();
        let changed = serde_json::from_str(&fields.to_string());
        assert!(!changed.is_ok_and(|plan| validate(&plan)), "{pointer} = {value}");
    }
}

#[test]
fn resize_rejects_other_size_and_unbounded_windows() {
    assert_changes_are_rejected(
        &ResizePlan::identity([8, 8]),
        |plan| plan.validate([8, 8]).is_ok(),
        &[
            ("/axes/0/source_len", json!(9)),
            ("/axes/1/output_len", json!(1u64 << 40)),
            ("/axes/0/unit", json!(0)),
            ("/axes/0/width", json!(1u64 << 50)),
            ("/axes/0/origin", json!(i64::MIN)),
        ],
    );
}

#[test]
fn morph_rejects_region_and_chords_beyond_their_bounds() {
    let plan =
        MorphOptions::new(Element::disc(2)).plan(Operation::Open, [8, 8], Pixel::F32).unwrap();
    assert_changes_are_rejected(
        &plan,
        |plan| plan.validate([8, 8], Pixel::F32).is_ok(),
        &[
            ("/origin/0", json!(1)),
            ("/input_size/1", json!(80)),
            ("/stages", json!([])),
            ("/stages/1/footprint/halo/0/0", json!(0)),
            ("/stages/0/footprint/chords/0/len", json!(500)),
        ],
    );
}

#[test]
fn preprocess_rejects_frames_beyond_their_tensor() {
    let frames = FrameSet::from_concatenated(Format::Rgb, [[8, 8].into(); 2].into_iter()).unwrap();
    let plan = PreprocessOptions::default().plan(Arc::new(frames)).unwrap();
    assert!(plan.validate(&[383]).is_err() && plan.validate(&[2, 8, 8, 3]).is_err());
    assert_changes_are_rejected(
        &plan,
        |plan| plan.validate(&[384]).is_ok(),
        &[
            ("/frames/layouts/0/0/offset", json!(1)),
            ("/frames/layouts/0/0/pitch", json!(240)),
            ("/frames/layouts/0/1", json!(1u64 << 50)),
            ("/step_indices/1", json!(1)),
            ("/geometries/0/frame_size/0", json!(4)),
            ("/geometries/0/resize/axes/0/source_len", json!(800)),
        ],
    );
}

#[test]
fn crops_accept_window_bounds_from_landscape_and_portrait_frames() {
    let sizes = [[1080, 1920].into(), [1920, 1080].into()];
    let frames = Arc::new(FrameSet::from_concatenated(Format::Rgb, sizes.into_iter()).unwrap());
    let options = CropOptions {
        size: [20, 20],
        boxes: BoxFormat::Xyxy,
        fit: Fit::Stretch,
        antialias: Some(true),
        filter: Some(Filter::Bicubic),
        unclipped: false,
    };
    let plan = options.plan(frames, 1, &PreprocessOptions::default(), || unreachable!()).unwrap();
    assert_eq!(plan.validate(&[2 * 1080 * 1920 * 3]), Ok(()));
}

#[test]
fn warps_reject_other_coordinates_and_unknown_modes() {
    let plan = RemapOptions::default().plan().unwrap();
    assert!(plan.validate(&[]).is_err() && plan.validate(&[1, 4, 4, 1]).is_err());
    let changes = [("/rule/border", json!(99))];
    assert_changes_are_rejected(&plan, |plan| plan.validate(&[1, 4, 4, 2]).is_ok(), &changes);

    assert_changes_are_rejected(
        &RoiAlignOptions::default().plan([2, 3, 8, 8], 6, 3).unwrap(),
        |plan| plan.validate(&[2, 3, 4]).is_ok(),
        &[
            ("/output_shape/0", json!(7)),
            ("/geometry/boxes_per_image", json!(1)),
            ("/geometry/image_count", json!(9.0)),
        ],
    );
}
