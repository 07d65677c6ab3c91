//! Downloading u8 outputs, which Burn cannot copy on WGSL.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::support::{Host, devices};

type Op = fn(Tensor<4, Int>) -> Tensor<4, Int>;

const OPS: [(&str, Op); 2] = [
    ("dilate", |images| images.dilate(Element::rect([3, 3]))),
    ("resize", |images| images.resize(Resize::to([5, 3]).nearest())),
];

/// The output of `op` on `image` permuted by `axes`, from a contiguous input on the CPU.
fn compute_expected(image: &Host, axes: [usize; 4], op: Op) -> Host {
    Host::download(op(image.permuted(axes).upload::<Int>(DType::U8, &Device::flex())))
}

fn generate_cases(seed: u64, max_unit_axis_count: usize) -> Vec<(Host, [usize; 4])> {
    let rng = &mut Rng::with_seed(seed);
    let mut cases = vec![([2, 12, 2, 1], [0, 3, 1, 2]), ([4, 2, 1, 53], [1, 0, 3, 2])];
    for _ in 0..30 {
        let (mut shape, mut axes) = ([(); 4].map(|()| rng.usize(2..7)), [0, 1, 2, 3]);
        (0..rng.usize(..=max_unit_axis_count)).for_each(|_| shape[rng.usize(..4)] = 1);
        rng.shuffle(&mut axes);
        cases.push((shape, axes));
    }
    cases.into_iter().map(|(shape, axes)| (Host::random(shape, DType::U8, rng), axes)).collect()
}

#[test]
fn u8_output_permuted_back_is_downloadable() {
    for (image, axes) in generate_cases(210, 1) {
        let inverse = [0, 1, 2, 3].map(|axis| axes.iter().position(|&a| a == axis).unwrap());
        for (op_name, op) in OPS {
            let expected = compute_expected(&image, axes, op).permuted(inverse);
            for (name, device) in devices() {
                let output = op(image.upload::<Int>(DType::U8, device).permute(axes));
                let context = (name, op_name, image.shape, axes);
                Host::download(output.permute(inverse)).assert_close(&expected, 0.0, context);
            }
        }
    }
}

#[test]
fn into_downloadable_reads_u8_output_in_any_order() {
    for (image, axes) in generate_cases(211, 3) {
        for (op_name, op) in OPS {
            let expected = compute_expected(&image, axes, op);
            for (name, device) in devices() {
                let output = op(image.upload::<Int>(DType::U8, device).permute(axes));
                let context = (name, op_name, image.shape, axes);
                Host::download(output.into_downloadable()).assert_close(&expected, 0.0, context);
            }
        }
    }
}
