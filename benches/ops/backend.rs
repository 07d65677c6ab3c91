//! Burn's own ops, and pairs of ops, after `register_kernels`. With `BENCH_BURN_KERNELS` set, nothing
//! is registered, and the same workloads have ids that start with `burn/`.

use burn::prelude::*;
use burn::tensor::module::{adaptive_avg_pool2d, interpolate, max_pool2d};
use burn::tensor::ops::InterpolateMode::{self, Bicubic, Bilinear, Lanczos3, Nearest};
use burn::tensor::ops::{InterpolateOptions, MaxPoolOptions};
use burn_imgproc::prelude::*;

use crate::harness::inputs::{FLOAT_DTYPES, INTERLEAVED, create_dense_floats, create_floats};
use crate::harness::{Suite, Workload};

/// One of Burn's ops, with the arguments that follow its input.
#[derive(Clone)]
enum BurnOp {
    Interpolate(InterpolateMode, [usize; 2]),
    AdaptivePool(usize),
    MaxPool(usize),
}

impl BurnOp {
    fn run(&self, input: Tensor<4>) -> Tensor<4> {
        match *self {
            Self::Interpolate(ref mode, size) => {
                let options = InterpolateOptions::new(mode.clone()).with_align_corners(false);
                interpolate(input, options.with_output_size(size))
            }
            Self::AdaptivePool(side) => adaptive_avg_pool2d(input, [side; 2]),
            Self::MaxPool(side) => {
                let options = MaxPoolOptions::new([side; 2]).with_stride([1; 2]);
                max_pool2d(input, options.with_padding([side / 2; 2]))
            }
        }
    }
}

/// This must precede the first tensor op.
pub fn register(suite: &mut Suite) {
    let (op_group, pair_group) = match std::env::var_os("BENCH_BURN_KERNELS") {
        Some(_) => ("burn", "burn"),
        None => {
            burn_imgproc::register_kernels().expect("no tensor op has run");
            ("backend", "fused")
        }
    };
    add_op_workloads(&mut suite.gpu_workloads, op_group);
    add_pair_workloads(&mut suite.gpu_workloads, pair_group);
}

fn add_op_workloads(workloads: &mut Vec<Workload>, group: &str) {
    use BurnOp::{AdaptivePool, Interpolate, MaxPool};
    for (name, shape @ [n, c, h, w], op) in [
        ("nearest-2x", [16, 256, 80, 80], Interpolate(Nearest, [160, 160])),
        ("bilinear-2x", [16, 64, 256, 256], Interpolate(Bilinear, [512, 512])),
        ("bilinear-8x", [8, 19, 128, 256], Interpolate(Bilinear, [1024, 2048])),
        ("bilinear-odd", [16, 21, 333, 517], Interpolate(Bilinear, [479, 641])),
        ("bilinear-down", [16, 64, 384, 384], Interpolate(Bilinear, [160, 160])),
        ("bilinear-small", [1, 256, 20, 20], Interpolate(Bilinear, [40, 40])),
        ("bicubic-2x", [8, 3, 1080, 1920], Interpolate(Bicubic, [2160, 3840])),
        ("lanczos-2x", [8, 32, 200, 300], Interpolate(Lanczos3, [400, 600])),
        ("average-7-to-1", [512, 2048, 7, 7], AdaptivePool(1)),
        ("average-128-to-1", [8, 256, 128, 128], AdaptivePool(1)),
        ("average-60-to-6", [16, 1024, 60, 60], AdaptivePool(6)),
        ("average-14-to-7", [512, 512, 14, 14], AdaptivePool(7)),
        ("max-3", [32, 80, 128, 128], MaxPool(3)),
        ("max-5", [256, 256, 20, 20], MaxPool(5)),
        ("max-13", [128, 512, 19, 19], MaxPool(13)),
    ] {
        for dtype in FLOAT_DTYPES {
            let op = op.clone();
            let run = move |input| op.run(input);
            let format_id = |suffix| format!("{group}/{name}{suffix}/{}", dtype.name());
            let channels_last = create_dense_floats([n, h, w, c], INTERLEAVED, dtype);
            workloads.push(Workload::new(format_id(""), create_floats(shape, dtype), run.clone()));
            workloads.push(Workload::new(format_id("-nhwc"), channels_last, run));
        }
    }
}

fn add_pair_workloads(workloads: &mut Vec<Workload>, group: &str) {
    for dtype in FLOAT_DTYPES {
        let format_id = |name| format!("{group}/{name}/{}", dtype.name());
        let add_upsampled = |mode: InterpolateMode| {
            move |[top, lateral]: [Tensor<4>; 2]| {
                BurnOp::Interpolate(mode.clone(), [200, 336]).run(top) + lateral
            }
        };
        let create_planar = move |device: &Device| {
            [[16, 256, 100, 168], [16, 256, 200, 336]]
                .map(|shape| create_floats(shape, dtype)(device))
        };
        let create_channels_last = move |device: &Device| {
            [[16, 100, 168, 256], [16, 200, 336, 256]]
                .map(|shape| create_dense_floats(shape, INTERLEAVED, dtype)(device))
        };
        workloads.extend([
            Workload::new(format_id("upsample-add"), create_planar, add_upsampled(Nearest)),
            Workload::new(
                format_id("upsample-add-nhwc"),
                create_channels_last,
                add_upsampled(Nearest),
            ),
            Workload::new(format_id("bilinear-add"), create_planar, add_upsampled(Bilinear)),
            Workload::new(
                format_id("bilinear-add-nhwc"),
                create_channels_last,
                add_upsampled(Bilinear),
            ),
            Workload::new(
                format_id("upsample-threshold"),
                create_floats([1, 100, 270, 480], dtype),
                |x| x.resize([1080, 1920]).greater_elem(0.5),
            ),
        ]);
        let open_frame = |x: Tensor<4>| x.greater_elem(0.5).open(Element::rect([5, 5]));
        let create_frame = create_floats([1, 1, 1080, 1920], dtype);
        workloads.push(Workload::new(format_id("threshold-open5"), create_frame, open_frame));
    }
}
