//! The distance transform, and the morphology of masks by large discs.

use burn::prelude::*;
use burn_imgproc::prelude::*;

use crate::harness::inputs::{LARGE_WORKLOAD_BATCH, SMALL_IMAGE, UHD_BATCH, UHD_IMAGE};
use crate::harness::latency::LatencyCase;
use crate::harness::masks::{
    TOP_20_PERCENT, TOP_30_PERCENT, VOLUME, create_blobs, create_pattern, threshold_images,
};
use crate::harness::sweep::{Output, SweepOp};
use crate::harness::{Suite, Workload};

fn transform(mask: Tensor<4, Bool>) -> Tensor<4> {
    mask.distance_transform()
}

fn dilate_by_disc(side: usize) -> impl Fn(Tensor<4, Bool>) -> Tensor<4, Bool> + Clone {
    move |mask| mask.dilate(Element::disc(side / 2))
}

pub fn register(suite: &mut Suite) {
    let create_round_blobs = |shape| create_blobs(shape, &[8.0; 2], TOP_30_PERCENT);
    let blobs = create_round_blobs(UHD_BATCH);
    suite.gpu_workloads.extend([
        Workload::new("distance/euclidean", blobs, transform),
        Workload::new("volume/distance", create_blobs(VOLUME, &[4.0; 3], TOP_20_PERCENT), |mask| {
            DistanceTransform::new().spacing([1.0; 3]).forward(mask)
        }),
        Workload::new(
            "large/dilate-disc151/bool",
            create_round_blobs(LARGE_WORKLOAD_BATCH),
            dilate_by_disc(151),
        ),
        Workload::new("other-distance/indices", blobs, |mask| {
            DistanceTransform::new().forward_with_indices(mask)
        }),
        Workload::new("other-distance/signed", blobs, |mask| {
            DistanceTransform::new().signed().forward(mask)
        }),
        Workload::new("other-distance/noise", create_blobs(UHD_BATCH, &[], 0.0), transform),
        Workload::new(
            "other-distance/diagonal",
            create_pattern(UHD_BATCH, |y, x| y != x),
            transform,
        ),
        Workload::new(
            "other-distance/few-zeros",
            create_pattern(UHD_BATCH, |y, x| (y * UHD_BATCH[3] + x) % 1_000_003 != 77),
            transform,
        ),
        Workload::new(
            "other-distance/odd-width",
            create_round_blobs([16, 1, 2161, 3839]),
            transform,
        ),
        Workload::new(
            "other-distance/tiny-images",
            create_blobs([256, 512, 28, 28], &[2.0; 2], TOP_30_PERCENT),
            transform,
        ),
        Workload::new("small/distance", create_round_blobs(SMALL_IMAGE), transform),
    ]);
    suite.gpu_workloads.extend([15, 21, 31, 43, 601].map(|side| {
        let id = format!("other-distance/dilate-disc{side}");
        Workload::new(id, create_round_blobs(LARGE_WORKLOAD_BATCH), dilate_by_disc(side))
    }));
    suite.cpu_workloads.extend([
        Workload::new("cpu-distance/euclidean", create_round_blobs(UHD_IMAGE), transform),
        Workload::new(
            "cpu-distance/dilate-disc151",
            create_round_blobs(UHD_IMAGE),
            dilate_by_disc(151),
        ),
    ]);

    suite.sweep_ops.push(SweepOp::new("distance", |images| {
        Some(DistanceTransform::new().try_forward(threshold_images(images)?).map(Output::from))
    }));
    suite.latency_cases.push(LatencyCase::new("distance", |inputs, step| {
        transform(inputs.slice_image(step).greater_elem(0.1))
    }));
}
