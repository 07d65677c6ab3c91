//! Burn's `interpolate`, against Burn's own implementations.

use burn::backend::ops::ModuleOps;
use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::module::interpolate;
use burn::tensor::ops::InterpolateMode::{Bicubic, Bilinear, Lanczos3, Nearest, NearestExact};
use burn::tensor::ops::InterpolateOptions;
use burn_cubecl::CubeBackend;
use burn_cubecl::ops::into_data_sync;
use fastrand::Rng;

use crate::harness::{compute_gradient, expect_replaced, for_each_gpu, upload_to_cpu, upsample};
use crate::support::kernels::resolve;
use crate::support::{Host, View};

/// Source and output sizes: enlarging, shrinking, both at once, and axes of length 1. For these, the
/// f64 coordinates of Flex's nearest mode have no rounding error that changes a sample.
const SIZES: [[[usize; 2]; 2]; 4] =
    [[[9, 12], [18, 31]], [[17, 23], [11, 16]], [[13, 8], [7, 21]], [[1, 10], [5, 1]]];

fn for_each_case(mut test: impl FnMut(&Host, [usize; 2], InterpolateOptions)) {
    let mut rng = Rng::with_seed(23);
    for [[height, width], size] in SIZES {
        let image = Host::random([2, 3, height, width], DType::F32, &mut rng);
        for mode in [Nearest, NearestExact, Bilinear, Bicubic, Lanczos3] {
            for align_corners in [false, true] {
                let options =
                    InterpolateOptions::new(mode.clone()).with_align_corners(align_corners);
                test(&image, size, options.with_output_size(size));
            }
        }
    }
}

/// Burn's GPU kernel, which a call below fusion still reaches.
fn run_builtin_kernel(input: Tensor<4>, size: [usize; 2], options: InterpolateOptions) -> Host {
    let data = into_data_sync(CubeBackend::interpolate(resolve(input), size, options));
    Host { shape: data.shape().dims(), values: data.iter::<f64>().collect() }
}

#[test]
fn interpolate_equals_burn_in_every_mode() {
    for_each_gpu(|name, device| {
        for_each_case(|image, size, options| {
            let input = || image.upload(DType::F32, device);
            let actual = expect_replaced("interpolate", || interpolate(input(), options.clone()));
            let expected = match options.mode {
                // Flex does not have this mode.
                NearestExact => run_builtin_kernel(input(), size, options.clone()),
                _ => Host::download(interpolate(upload_to_cpu(image), options.clone())),
            };
            actual.assert_close(&expected, 4e-6, (name, image.shape, options));
        });
    });
}

#[test]
fn interpolate_backward_equals_flex_or_is_adjoint_of_forward() {
    let compute_dot = |a: &Host, b: &Host| a.values.iter().zip(&b.values).map(|(a, b)| a * b).sum();
    for_each_gpu(|name, device| {
        let mut rng = Rng::with_seed(24);
        for_each_case(|image, [height, width], options| {
            let upstream = Host::random([2, 3, height, width], DType::F32, &mut rng);
            let op = |input| interpolate(input, options.clone());
            let differentiate = |device: &Device| {
                let [input, upstream] =
                    [image, &upstream].map(|host| host.upload(DType::F32, device));
                compute_gradient(input, upstream, op)
            };
            let actual = expect_replaced("interpolate_backward", || differentiate(device));
            let context = (name, image.shape, &options);
            // Flex does not have these backward passes.
            if matches!(options.mode, NearestExact | Lanczos3) {
                let output = Host::download(op(image.upload(DType::F32, device)));
                let [left, right]: [f64; 2] =
                    [compute_dot(&output, &upstream), compute_dot(image, &actual)];
                assert!((left - right).abs() < 1e-4, "{left} is not {right}: {context:?}");
            } else {
                actual.assert_close(&Host::download(differentiate(&Device::flex())), 1e-5, context);
            }
        });
    });
}

#[test]
fn interpolate_supports_each_float_dtype_in_channels_last_memory() {
    for_each_gpu(|name, device| {
        let dtypes = [(DType::F16, 2e-3), (DType::BF16, 8e-3), (DType::F64, 1e-14)];
        for (dtype, tolerance) in dtypes {
            if burn_imgproc::check_tensor(device, &[1], dtype).is_err() {
                continue;
            }
            // Every float type represents these values.
            let mut rng = Rng::with_seed(25);
            let image = Host::from_fn([2, 8, 6, 7], |_| f64::from(rng.i8(..)) / 128.0);
            let input = View::ChannelsLast.upload(&image, dtype, device);
            let actual = expect_replaced("interpolate", || upsample(input, Bilinear, [13, 15]));
            let expected = upsample(image.upload(DType::F64, &Device::flex()), Bilinear, [13, 15]);
            actual.assert_close(&Host::download(expected), tolerance, (name, dtype));
        }
    });
}
