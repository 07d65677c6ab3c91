//! The resize of volumes against the f64 reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, Rounding};
use fastrand::Rng;
use imgproc_kernels::ops::resize::resize_volume_in_slabs;
use imgproc_plan::ops::resize::Samples;

use crate::resize::reference::{Case, SourceMapping};
use crate::resize::run;
use crate::support::kernels::{gpu_devices, run_kernel};
use crate::support::{Host, View, devices, get_integer_range, gradient, sample_devices, tolerance};

/// Swaps the depth and the height.
const SWAP: [usize; 4] = [0, 2, 1, 3];

/// `depth` has the options of `slices`, and only its first axis is used.
#[derive(Debug)]
struct VolumeCase {
    slices: Case,
    depth: Case,
}

impl VolumeCase {
    fn new(slices: Case, [source_depth, output_depth]: [usize; 2]) -> Self {
        let slices = Case { rounding: Rounding::Once, ..slices };
        let depth = Case {
            source: [source_depth, 1],
            size: [output_depth, 1],
            mapping: SourceMapping::BySize,
            ..slices.clone()
        };
        Self { slices, depth }
    }

    fn random(rng: &mut Rng, max_side: usize) -> Self {
        let is_supported = |case: &Case| {
            !matches!(case.coordinates, Coordinates::CropAndResize { .. })
                && !matches!(case.mapping, SourceMapping::Region { .. })
        };
        let slices =
            std::iter::repeat_with(|| Case::random(rng, max_side)).find(is_supported).unwrap();
        let mut case = Self::new(slices, [rng.usize(1..12), rng.usize(1..12)]);
        if matches!(case.slices.mapping, SourceMapping::ByScale(_)) {
            case.depth.size[0] = case.depth.source[0] * 3 / 2;
            case.depth.mapping = SourceMapping::ByScale([1.5, 1.0]);
        }
        case
    }

    fn to_resize(&self) -> Resize {
        self.slices.apply_options(match self.slices.mapping {
            SourceMapping::ByScale([y, x]) => Resize::volume_scales([1.5, y, x]),
            _ => Resize::to_volume([self.depth.size[0], self.slices.size[0], self.slices.size[1]]),
        })
    }

    fn get_source_shape(&self, volume_count: usize) -> [usize; 4] {
        [volume_count, self.depth.source[0], self.slices.source[0], self.slices.source[1]]
    }

    fn compute_expected(&self, volumes: &Host, dtype: DType) -> Host {
        let (slices, matrix) =
            (self.slices.apply(volumes, false).permuted(SWAP), self.depth.build_matrix(0));
        let [count, height, _, width] = slices.shape;
        Host::from_fn([count, matrix.len(), height, width], |[n, z, y, x]| {
            let weights = matrix[z].iter().flatten().enumerate();
            let sum: f64 =
                weights.map(|(index, weight)| weight * slices.get([n, y, index, x])).sum();
            get_integer_range(dtype)
                .map_or(sum, |[lowest, highest]| (sum + 1e-9).round().clamp(lowest, highest))
        })
    }

    fn check(&self, dtype: DType, view: View, rng: &mut Rng) {
        let volumes = view.adapt_values(Host::random(self.get_source_shape(2), dtype, rng));
        let expected = self.compute_expected(&volumes, dtype);
        // Floats may be rounded after two axes, and again after the third.
        let max_error = tolerance(dtype) * if dtype.is_float() { 2.0 } else { 1.0 };
        for (name, device) in sample_devices(dtype) {
            let (actual, context) =
                (run(&volumes, &self.to_resize(), dtype, view, device), (name, dtype, view, self));
            actual.assert_close(&expected, max_error, context);
            if !dtype.is_float() {
                actual.assert_mostly_equal(&expected, 0.15, context);
            }
        }
    }
}

#[test]
fn resize_of_volumes_matches_reference() {
    use DType::*;
    let rng = &mut Rng::with_seed(1);
    for dtype in [F32, F16, U8, I16, BF16, F64, U16].into_iter().cycle().take(56) {
        VolumeCase::random(rng, 30).check(dtype, View::random(rng), rng);
    }
}

/// These span several strips and bands, or have long windows along the depth.
#[test]
fn resize_of_large_volumes_matches_reference() {
    let rng = &mut Rng::with_seed(2);
    let sizes = [
        ([40, 128], [80, 256], [5, 10], DType::F16),
        ([50, 300], [35, 211], [8, 10], DType::F32),
        ([33, 260], [40, 300], [9, 4], DType::U8),
        ([20, 30], [20, 30], [200, 3], DType::U8),
        ([20, 30], [9, 41], [200, 3], DType::I16),
        ([20, 30], [41, 9], [6, 6], DType::F32),
    ];
    for (source, size, depths, dtype) in sizes {
        VolumeCase::new(Case::plain(source, size, Filter::Bilinear), depths).check(
            dtype,
            View::Dense,
            rng,
        );
    }
}

/// The slices have an odd area, so slabs start and end within words.
#[test]
fn resize_of_u8_volumes_in_slabs_matches_reference() {
    let rng = &mut Rng::with_seed(5);
    let case = VolumeCase::new(Case::plain([9, 20], [11, 23], Filter::Bilinear), [10, 13]);
    let plan = case.to_resize().options.plan_volume([10, 9, 20], Samples::Byte).unwrap();
    let volumes = Host::random(case.get_source_shape(3), DType::U8, rng);
    let expected = case.compute_expected(&volumes, DType::U8);
    for (name, device) in gpu_devices() {
        for slab_depth in [3, 5] {
            let input = View::Dense.upload::<Int>(&volumes, DType::U8, device);
            let actual = run_kernel(input, DType::U8, |client, input| {
                resize_volume_in_slabs(client, input, &plan, slab_depth)
            });
            actual.assert_close(&expected, 1.0, (name, slab_depth));
            actual.assert_mostly_equal(&expected, 0.01, (name, slab_depth));
        }
    }
}

/// For a linear op, the dot product of the gradient with any input equals the loss of that input.
#[test]
fn resize_gradient_is_transpose_of_forward_pass() {
    let rng = &mut Rng::with_seed(3);
    let dot = |a: &Host, b: &Host| a.values.iter().zip(&b.values).map(|(a, b)| a * b).sum::<f64>();
    for _ in 0..15 {
        let case = VolumeCase::random(rng, 14);
        let volumes = Host::random(case.get_source_shape(2), DType::F32, rng);
        let output = case.compute_expected(&volumes, DType::F32);
        let weights = Host::random(output.shape, DType::F32, rng);
        for (name, device) in sample_devices(DType::F32) {
            let actual = gradient(&volumes, &weights, DType::F32, View::Dense, device, |input| {
                input.resize(case.to_resize())
            });
            let error = dot(&actual, &volumes) - dot(&output, &weights);
            assert!(error.abs() < 1e-3, "{name}: the error is {error} for {case:?}");
        }
    }
}

#[test]
fn resize_argmax_of_volumes_selects_largest_resized_logit() {
    let rng = &mut Rng::with_seed(4);
    let upsample = VolumeCase::new(Case::plain([13, 45], [39, 136], Filter::Bilinear), [4, 12]);
    let cases: Vec<_> =
        [upsample].into_iter().chain((0..14).map(|_| VolumeCase::random(rng, 24))).collect();
    for (case, dtype) in cases.iter().zip([DType::F16, DType::F32].into_iter().cycle()) {
        let logits = Host::random(case.get_source_shape(rng.usize(1..16)), dtype, rng);
        let resized = case.compute_expected(&logits, dtype);
        for (name, device) in sample_devices(dtype) {
            let labels = Host::download(
                logits.upload::<Float>(dtype, device).resize_argmax(case.to_resize()),
            );
            let selected = Host::from_fn(labels.shape, |[_, z, y, x]| {
                resized.get([labels.get([0, z, y, x]) as usize, z, y, x])
            });
            let [class_count, depth, height, width] = resized.shape;
            let expected = Host::from_fn([1, depth, height, width], |[_, z, y, x]| {
                (0..class_count).map(|class| resized.get([class, z, y, x])).fold(f64::MIN, f64::max)
            });
            selected.assert_close(&expected, 2.0 * tolerance(dtype), (name, dtype, case));
        }
    }
}

/// At a scale of 3, every third output slice is a copy of one source slice.
#[test]
fn resize_argmax_of_volumes_ignores_nan_in_slice_with_zero_weight() {
    let logits =
        Host::from_fn(
            [2, 5, 2, 2],
            |[class, z, ..]| if z == 2 && class == 1 { f64::NAN } else { class as f64 },
        );
    let expected = Host::from_fn([1, 15, 2, 2], |[_, z, ..]| f64::from(!(5..=9).contains(&z)));
    for (name, device) in devices() {
        let labels = logits.upload::<Float>(DType::F32, device).resize_argmax([15, 2, 2]);
        Host::download(labels).assert_close(&expected, 0.0, name);
    }
}

#[test]
fn resize_by_spacing_places_voxels_at_output_spacing() {
    let resize = Resize::spacing([3.0, 1.0, 0.7], [1.0; 3]).antialias(false);
    let ramp = Host::from_fn([1, 4, 3, 11], |[_, z, _, x]| {
        3.0 * (z as f64 + 0.5) + 0.7 * (x as f64 + 0.5)
    });
    let expected = Host::from_fn([1, 12, 3, 8], |[_, z, _, x]| {
        (z as f64 + 0.5).clamp(1.5, 10.5) + (x as f64 + 0.5).clamp(0.35, 7.35)
    });
    for (name, device) in devices() {
        run(&ramp, &resize, DType::F32, View::Dense, device).assert_close(&expected, 1e-5, name);
    }
}

#[test]
fn resize_of_volumes_rejects_invalid_arguments() {
    let device = &devices()[0].1;
    let cases = [
        (Resize::spacing([0.0, 1.0, 1.0], [1.0; 3]), "`source`"),
        (Resize::spacing([1.0; 3], [1.0, f64::NAN, 1.0]), "`output`"),
        (Resize::to_volume([2; 3]).region([0.0; 2], [1.0; 2]), "`region`"),
        (Resize::to_volume([2; 3]).rounding(Rounding::EachPass), "EachPass"),
    ];
    for (resize, expected) in cases {
        let message =
            resize.try_forward(Tensor::<3>::ones([3; 3], device)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(Resize::to_volume([2; 3]).try_forward(Tensor::<2>::ones([3; 2], device)).is_err());
}
