//! Integral images.

use burn::prelude::*;
use burn_imgproc::ImageKind;
use burn_imgproc::prelude::*;

use crate::harness::inputs::{
    FLOAT_DTYPES, PLANAR, SMALL_IMAGE, UHD_BATCH, UNTUNED_REDUCTION_INPUTS, create_cpu_workloads,
    create_dtype_workloads, create_floats,
};
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Output, SweepOp, with_any_images};
use crate::harness::{Suite, Workload};

/// With 4-byte sums, as the other libraries' on a GPU.
fn integrate<K: ImageKind>(x: Tensor<4, K>) -> Tensor<4, K> {
    let sums = if x.dtype().is_float() { Sums::F32 } else { Sums::WrappingU32 };
    Integral::new().sums(sums).forward(x)
}

fn integrate_like_opencv<K: ImageKind>(x: Tensor<4, K>) -> Tensor<4, K> {
    Integral::new().padded().forward(x)
}

pub fn register(suite: &mut Suite) {
    let workloads = &mut suite.gpu_workloads;
    workloads.extend(create_dtype_workloads!("reduce/integral", UHD_BATCH, PLANAR, integrate));
    workloads.extend(create_dtype_workloads!(
        "reduce/integral-opencv",
        UHD_BATCH,
        PLANAR,
        integrate_like_opencv
    ));
    for dtype in FLOAT_DTYPES {
        let id = format!("burn/integral/{}", dtype.name());
        workloads
            .push(Workload::new(id, create_floats(UHD_BATCH, dtype), |x| x.cumsum(3).cumsum(2)));
    }
    for (input_name, shape, axes) in UNTUNED_REDUCTION_INPUTS {
        workloads.extend(create_dtype_workloads!(
            format!("other-reduce/{input_name}/integral"),
            shape,
            axes,
            integrate
        ));
    }
    let [small, ..] = create_dtype_workloads!("small/integral", SMALL_IMAGE, PLANAR, integrate);
    workloads.push(small);
    suite.cpu_workloads.extend(create_cpu_workloads!("cpu-reduce/integral", integrate_like_opencv));

    let run_module = |images| {
        Some(with_any_images!(images, |x| Integral::new().try_forward(x).map(Output::from)))
    };
    let op = SweepOp::new("integral", run_module)
        .method(|images| with_any_images!(images, |x| x.integral().into()));
    suite.sweep_ops.push(op.command("integral IN OUT"));
    suite
        .latency_cases
        .push(LatencyCase::new("integral", |inputs, step| inputs.slice_image(step).integral()));
}
