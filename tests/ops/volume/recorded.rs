//! The outputs of PyTorch, SciPy and NumPy, which `tests/fixtures/volumes.py` recorded.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Convention;
use burn_imgproc::prelude::*;

use crate::support::recorded::{generate_noise, read_cases};
use crate::support::{Host, devices};

#[path = "../../../examples/brain.rs"]
#[expect(dead_code, reason = "the test does not call `main`")]
mod example;

fn read_expected(name: &str) -> Host {
    let cases = read_cases(include_bytes!("../../fixtures/volumes.safetensors"));
    cases.into_iter().find(|case| case.0 == name).expect("the case is recorded").2
}

#[test]
fn volume_ops_match_recorded_outputs() {
    type Op = fn(Tensor<4>) -> Tensor<4>;
    let cases: [(&str, Op); 8] = [
        ("trilinear", |input| input.resize(Resize::to_volume([9, 5, 13]).like(Convention::Torch))),
        ("nearest", |input| {
            input.resize(Resize::to_volume([9, 5, 13]).nearest().like(Convention::Torch))
        }),
        ("max_pool", |input| input.dilate(Element::cuboid([3, 5, 3]))),
        ("erode_ball", |input| {
            input.erode(MorphOptions::new(Element::ball(2)).border(Border::Reflect))
        }),
        ("close_cross", |input| {
            input.close(MorphOptions::new(Element::cross_3d([3; 3])).border(Border::Replicate))
        }),
        ("volume_quantiles", |input| input.volume_quantiles([0.005, 0.5, 0.995])),
        ("image_quantiles", |input| input.image_quantiles([0.3])),
        ("masked_quantiles", |input| {
            input.clone().masked(input.greater_elem(99)).volume_quantiles([0.1, 0.77])
        }),
    ];
    let volume = generate_noise([1, 6, 7, 8]);
    for (case, op) in cases {
        for (name, device) in devices() {
            Host::download(op(volume.upload(DType::F32, device))).assert_close(
                &read_expected(case),
                2e-4,
                (name, case),
            );
        }
    }
}

#[test]
fn brain_example_matches_scipy() {
    for (name, device) in devices() {
        let (scan, spacing) = example::read_scan(device).unwrap();
        let (input, percentiles) = example::prepare_input(scan.clone(), spacing);
        Host::download(percentiles).assert_close(&read_expected("brain_percentiles"), 1e-3, name);
        let [_, size @ ..] = scan.dims();
        let mask = example::extract_mask(example::simulate_network(input), size);
        // A logit within rounding error of a tie may select the other class.
        let (row_sums, expected) =
            (Host::download(mask.int().sum_dim(3)), read_expected("brain_row_sums"));
        row_sums.assert_close(&expected, 2.0, name);
        row_sums.assert_mostly_equal(&expected, 0.001, name);
    }
}
