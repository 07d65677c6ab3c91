//! Connected components, region statistics and filters.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, Regions};

use crate::harness::inputs::{
    PLANAR, SMALL_IMAGE, UHD_BATCH, UHD_IMAGE, create_bytes, create_floats,
};
use crate::harness::latency::LatencyCase;
use crate::harness::masks::{
    TOP_10_PERCENT, TOP_20_PERCENT, TOP_30_PERCENT, VOLUME, create_blobs, create_pattern,
    threshold_images,
};
use crate::harness::sweep::{Output, SweepOp, with_any_images};
use crate::harness::{Suite, Workload};

const TEXT_BATCH: [usize; 4] = [32, 1, 736, 1280];

/// It holds all components of the workloads `label/*`: a UHD image of noise has about 28,000.
const CAPACITY: usize = 1 << 15;

/// The labels, with the area and the box of each component.
fn measure<K: ImageKind>(
    connectivity: Connectivity,
    capacity: usize,
) -> impl Fn(Tensor<4, K>) -> Regions<4> + Clone {
    move |mask| mask.connected_components(connectivity).regions(capacity)
}

fn is_in_spiral(y: usize, x: usize) -> bool {
    let ring = y.min(x).min(UHD_BATCH[2] - 1 - y).min(UHD_BATCH[3] - 1 - x);
    ring.is_multiple_of(2) != (y == x + 1 && x == ring)
}

pub fn register(suite: &mut Suite) {
    use Connectivity::{Eight, Four, Six, TwentySix};
    let create_round_blobs = |shape| create_blobs(shape, &[8.0; 2], TOP_30_PERCENT);
    let (blobs, noise) = (create_round_blobs(UHD_BATCH), create_blobs(UHD_BATCH, &[], 0.0));
    let text = create_blobs(TEXT_BATCH, &[3.0, 12.0], TOP_10_PERCENT);
    let volume = create_blobs(VOLUME, &[4.0; 3], TOP_20_PERCENT);
    let checkerboard = create_pattern(UHD_BATCH, |y, x| (y + x).is_multiple_of(2));
    let create_table = move |device: &Device| {
        (measure(Eight, 1000)(text(device)), create_floats(TEXT_BATCH, DType::F32)(device))
    };
    suite.gpu_workloads.extend([
        Workload::new("label/blobs", blobs, measure(Eight, CAPACITY)),
        Workload::new("label/noise", noise, measure(Eight, CAPACITY)),
        Workload::new("label/text", text, measure(Eight, 1000)),
        Workload::new("volume/label", volume, measure(Six, CAPACITY)),
        Workload::new("other-label/volume-26", volume, measure(TwentySix, CAPACITY)),
        Workload::new(
            "other-label/spiral",
            create_pattern(UHD_BATCH, is_in_spiral),
            measure(Eight, CAPACITY),
        ),
        Workload::new("other-label/checkerboard-8", checkerboard, measure(Eight, CAPACITY)),
        Workload::new("other-label/checkerboard-4", checkerboard, measure(Four, CAPACITY)),
        Workload::new(
            "other-label/label-map",
            move |device| blobs(device).int(),
            measure(Eight, CAPACITY),
        ),
        Workload::new(
            "other-label/odd-width",
            create_round_blobs([16, 1, 2161, 3839]),
            measure(Eight, CAPACITY),
        ),
        Workload::new(
            "other-label/one-image",
            create_round_blobs([1, 1, 10_001, 13_000]),
            measure(Eight, 4 * CAPACITY),
        ),
        Workload::new(
            "other-label/tiny-images",
            create_blobs([256, 512, 28, 28], &[2.0; 2], TOP_30_PERCENT),
            measure(Eight, 16),
        ),
        Workload::new("other-label/remove-small", blobs, |mask| {
            mask.remove_small_objects(200, Eight)
        }),
        Workload::new("other-label/keep-largest", blobs, |mask| mask.keep_largest(10, Eight)),
        Workload::new("other-label/fill-holes", blobs, |mask| mask.fill_holes(Four)),
        Workload::new("other-label/text-covariances", create_table, |(table, _)| {
            table.covariances()
        }),
        Workload::new("other-label/text-rotated-boxes", create_table, |(table, _)| {
            table.rotated_boxes()
        }),
        Workload::new("other-label/text-intensities", create_table, |(table, scores)| {
            table.intensities(scores)
        }),
        Workload::new(
            "other-label/otsu",
            create_bytes(UHD_BATCH, PLANAR),
            ThresholdExt::otsu_threshold,
        ),
        Workload::new("small/label", create_round_blobs(SMALL_IMAGE), measure(Eight, 100)),
    ]);
    suite.cpu_workloads.extend([
        Workload::new("cpu-label/blobs", create_round_blobs(UHD_IMAGE), measure(Eight, CAPACITY)),
        Workload::new(
            "cpu-label/noise",
            create_blobs(UHD_IMAGE, &[], 0.0),
            measure(Eight, CAPACITY),
        ),
    ]);

    let run_module = |images| {
        let components = ConnectedComponents::default().try_forward(threshold_images(images)?);
        Some(components.map(|components| Output::from(components.labels)))
    };
    suite.sweep_ops.extend([
        SweepOp::new("label", run_module),
        SweepOp::new("otsu", |images| {
            Some(with_any_images!(images, |x| Otsu::default().try_forward(x).map(Output::from)))
        }),
    ]);
    suite.latency_cases.push(LatencyCase::new("label", |inputs, step| {
        measure(Eight, 1000)(inputs.slice_image(step).greater_elem(0.5))
    }));
}
