//! Morphology of masks by large discs, against the CPU's general algorithm on u8.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;
use imgproc_plan::Pixel;
use imgproc_plan::ops::distance::DiscPlan;

use crate::support::masks::{download_mask, upload_mask};
use crate::support::{Host, View, devices};

#[test]
fn morphology_of_masks_by_large_discs_equals_that_of_u8() {
    let operations = [Operation::Dilate, Operation::Erode, Operation::Close, Operation::Open];
    let borders = [
        Border::Ignore,
        Border::Constant(0.0),
        Border::Constant(1.0),
        Border::Replicate,
        Border::Reflect,
        Border::Reflect101,
        Border::Ignore,
    ];
    for seed in 0..28 {
        let rng = &mut Rng::with_seed(seed as u64);
        let radius = rng.choice([32, 33, 40, 70]).unwrap();
        let element = match seed % 3 {
            0 => Element::ellipse([2 * radius + 1, 91]),
            1 if seed > 14 => Element::diamond(radius),
            _ => Element::disc(radius),
        };
        let options =
            MorphOptions::new(element).border(borders[seed % 7]).iterations(1 + seed / 24);
        let morph = Morph::new(operations[seed % 4], options);
        let shape = rng
            .choice([[1, 1, 170, 131], [2, 1, 97, 160], [1, 1, 20, 300], [1, 1, 250, 3]])
            .unwrap();
        let plan = morph.options.plan(morph.operation, [shape[2], shape[3]], Pixel::Bool).unwrap();
        assert!(DiscPlan::new(&plan, 32).is_some(), "{morph:?}");

        // A few pixels of the value that the first stage spreads.
        let (site_value, pixel_count) = (f64::from(seed % 2 == 0), shape.iter().product::<usize>());
        let mut mask = Host::from_fn(shape, |_| 1.0 - site_value);
        for _ in 0..rng.usize(1..6) {
            mask.values[rng.usize(..pixel_count)] = site_value;
        }
        let expected =
            Host::download(morph.forward(mask.upload::<Int>(DType::U8, &devices()[0].1)));
        let view = rng.choice([View::Uploaded, View::Dense, View::Transposed]).unwrap();
        for (name, device) in devices() {
            let actual = download_mask(morph.forward(upload_mask(&mask, view, device)));
            actual.assert_close(&expected, 0.0, (name, seed, view, &morph));
        }
    }
}

#[test]
fn disc_plan_rejects_elements_that_are_not_centered_and_convex() {
    let ring = (0..81 * 81).map(|index: usize| {
        (900..=1600)
            .contains(&((index / 81).abs_diff(40).pow(2) + (index % 81).abs_diff(40).pow(2)))
    });
    let hourglass =
        (0..81 * 81).map(|index: usize| (index % 81).abs_diff(40) <= (index / 81).abs_diff(40));
    for element in [
        Element::disc(40).anchor([40, 39]),
        Element::disc(40).anchor([39, 40]),
        Element::ellipse([80, 80]),
        Element::mask([81, 81], ring),
        Element::mask([81, 81], hourglass),
    ] {
        let plan =
            MorphOptions::new(element).plan(Operation::Dilate, [99, 99], Pixel::Bool).unwrap();
        assert_eq!(DiscPlan::new(&plan, 32), None);
    }
}
