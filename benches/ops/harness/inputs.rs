//! Random inputs. Each function returns a constructor, which runs only if its workload is selected.

use burn::prelude::*;
use burn::tensor::{DType, Distribution};
use burn_imgproc::prelude::*;
use burn_imgproc::{IMAGENET_MEAN, IMAGENET_STD};

pub const UHD_BATCH: [usize; 4] = [16, 1, 2160, 3840];
pub const UHD_IMAGE: [usize; 4] = [1, 1, 2160, 3840];
pub const LARGE_WORKLOAD_BATCH: [usize; 4] = [24, 1, 1944, 2592];
pub const SMALL_IMAGE: [usize; 4] = [1, 3, 224, 224];
pub const FLOAT_DTYPES: [DType; 2] = [DType::F32, DType::F16];

/// The permutations that view NCHW and NHWC memory as NCHW.
pub const PLANAR: [usize; 4] = [0, 1, 2, 3];
pub const INTERLEAVED: [usize; 4] = [0, 3, 1, 2];

pub fn create_floats(shape: [usize; 4], dtype: DType) -> impl Fn(&Device) -> Tensor<4> + Copy {
    move |device| Tensor::<4>::random(shape, Distribution::Default, device).cast(dtype)
}

/// Without the padding that CUDA adds to rows, and permuted by `axes`.
pub fn create_dense_floats(
    shape: [usize; 4],
    axes: [usize; 4],
    dtype: DType,
) -> impl Fn(&Device) -> Tensor<4> + Copy {
    let create_flat = create_floats([1, 1, 1, shape.iter().product()], dtype);
    move |device| create_flat(device).reshape(shape).permute(axes)
}

pub fn generate_bytes(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::fill(&mut bytes);
    bytes
}

/// Permuted by `axes`. It is uploaded flat, because CUDA would pad each interleaved pixel to 16 bytes.
pub fn create_bytes(
    shape: [usize; 4],
    axes: [usize; 4],
) -> impl Fn(&Device) -> Tensor<4, Int> + Copy {
    let len = shape.iter().product();
    move |device| {
        let data = TensorData::new(generate_bytes(len), [len]);
        Tensor::<1, Int>::from_data(data, (device, DType::U8)).reshape(shape).permute(axes)
    }
}

/// The preprocessing of an ImageNet classifier, to f16.
pub fn create_classifier_preprocess() -> Preprocess {
    Preprocess::new(Resize::shortest(256))
        .crop([224, 224])
        .normalize(IMAGENET_MEAN, IMAGENET_STD)
        .dtype(DType::F16)
}

/// Shapes and layouts that reductions and integral images were not tuned for.
pub const UNTUNED_REDUCTION_INPUTS: [(&str, [usize; 4], [usize; 4]); 6] = [
    ("odd-width", [16, 1, 2161, 3839], PLANAR),
    ("one-image", [1, 1, 10_001, 13_000], PLANAR),
    ("tiny-planes", [256, 512, 28, 28], PLANAR),
    ("long-row", [1, 1, 1, 120_000_000], PLANAR),
    ("rgb", [5, 2160, 3840, 3], INTERLEAVED),
    ("nhwc", [32, 256, 256, 64], INTERLEAVED),
];

/// The workloads `{id}/f32`, `{id}/f16` and `{id}/u8` of an op, on dense memory of `shape` that is
/// permuted by `axes`. The closure is instantiated for each tensor kind.
macro_rules! create_dtype_workloads {
    ($id:expr, $shape:expr, $axes:expr, $op:expr) => {{
        use burn::tensor::DType;
        use $crate::harness::Workload;
        use $crate::harness::inputs::{create_bytes, create_dense_floats};
        let id = $id;
        [
            Workload::new(format!("{id}/f32"), create_dense_floats($shape, $axes, DType::F32), $op),
            Workload::new(format!("{id}/f16"), create_dense_floats($shape, $axes, DType::F16), $op),
            Workload::new(format!("{id}/u8"), create_bytes($shape, $axes), $op),
        ]
    }};
}
pub(crate) use create_dtype_workloads;

/// The workloads `{id}/f32`, `{id}/u8` and `{id}/rgb` of an op on one UHD image, which
/// `benches/opencv.py` also times.
macro_rules! create_cpu_workloads {
    ($id:expr, $op:expr) => {{
        use $crate::harness::inputs::{INTERLEAVED, PLANAR, UHD_IMAGE, create_bytes};
        let id = $id;
        let [floats, _, bytes] =
            $crate::harness::inputs::create_dtype_workloads!(&id, UHD_IMAGE, PLANAR, $op);
        let create_rgb = create_bytes([1, 2160, 3840, 3], INTERLEAVED);
        [floats, bytes, $crate::harness::Workload::new(format!("{id}/rgb"), create_rgb, $op)]
    }};
}
pub(crate) use create_cpu_workloads;
