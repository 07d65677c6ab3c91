//! Resize, morphology and reductions of volumes, and quantiles.

use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Convention, ResizeArgmax, Statistic};

use crate::harness::inputs::{
    FLOAT_DTYPES, PLANAR, UHD_BATCH, create_dense_floats, create_dtype_workloads,
};
use crate::harness::masks::{TOP_20_PERCENT, VOLUME, create_blobs};
use crate::harness::{Suite, Workload};

const SMALL_VOLUME: [usize; 4] = [1, 32, 48, 48];

fn create_trilinear(size: [usize; 3]) -> Resize {
    Resize::to_volume(size).like(Convention::Torch)
}

pub fn register(suite: &mut Suite) {
    let workloads = &mut suite.gpu_workloads;
    for dtype in FLOAT_DTYPES {
        let (name, create_input) =
            (dtype.name(), |shape| create_dense_floats(shape, PLANAR, dtype));
        workloads.extend([
            Workload::new(format!("volume/dilate-cube5/{name}"), create_input(VOLUME), |input| {
                input.dilate(Element::cuboid([5; 3]))
            }),
            Workload::new(format!("volume/trilinear-2x/{name}"), create_input([64; 4]), |input| {
                input.resize(create_trilinear([128; 3]))
            }),
            Workload::new(format!("volume/resample/{name}"), create_input(VOLUME), |input| {
                input.resize(create_trilinear([480, 361, 361]))
            }),
            Workload::new(format!("reduce/quantiles/{name}"), create_input(UHD_BATCH), |input| {
                input.image_quantiles([0.01, 0.99])
            }),
        ]);
    }
    let create_small = create_dense_floats(SMALL_VOLUME, PLANAR, DType::F32);
    workloads.extend([
        Workload::new(
            "volume/dilate-ball7/bool",
            create_blobs(VOLUME, &[4.0; 3], TOP_20_PERCENT),
            |mask| mask.dilate(Element::ball(3)),
        ),
        Workload::new(
            "volume/upsample-argmax",
            create_dense_floats([14, 128, 171, 171], PLANAR, DType::F16),
            |logits| {
                logits.resize_argmax(ResizeArgmax {
                    dtype: DType::U8,
                    resize: create_trilinear([384, 512, 512]),
                })
            },
        ),
        Workload::new("small/volume-resize", create_small, |input| input.resize([48, 64, 64])),
        Workload::new("small/volume-quantiles", create_small, |input| {
            input.volume_quantiles([0.01, 0.99])
        }),
    ]);
    let shape = [1, 301, 487, 533];
    workloads.extend(create_dtype_workloads!(
        "other-volume/shrink-antialias",
        shape,
        PLANAR,
        |input| input.resize([128; 3])
    ));
    workloads.extend(create_dtype_workloads!(
        "other-volume/shrink-slightly",
        shape,
        PLANAR,
        |input| input.resize(Resize::to_volume([280, 450, 500]).bicubic())
    ));
    workloads
        .extend(create_dtype_workloads!("other-volume/close-ball5", shape, PLANAR, |input| input
            .close(Element::ball(2))));
    workloads
        .extend(create_dtype_workloads!("other-volume/quantiles", shape, PLANAR, |input| input
            .volume_quantiles([0.005, 0.995])));
    workloads.extend(create_dtype_workloads!(
        "other-volume/top-hat-ball5",
        shape,
        PLANAR,
        |input| { input.top_hat(Element::ball(2)) }
    ));
    workloads.extend(create_dtype_workloads!("other-volume/statistics", shape, PLANAR, |input| {
        input.volume_statistics([Statistic::Mean, Statistic::Variance])
    }));
}
