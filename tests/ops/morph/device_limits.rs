//! The kernels at the limits of small devices: WebGPU's minimum shared memory and cube size, and
//! Mesa's 65,535 loop iterations for each unit.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::get_pixel_type;
use burn_imgproc::extension::has_kernels;
use burn_imgproc::prelude::*;
use burn_imgproc::{MAX_ELEMENT_SIDE, Method};
use fastrand::Rng;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;

use super::reference::Case;
use super::runner::{DTYPES, MASK, create_image, get_value_range, run_morph};
use crate::support::kernels::{gpu_devices, run_kernel, to_webgpu_minimum};
use crate::support::sample_devices;
use crate::support::{Host, View, gradient};

#[test]
fn each_method_equals_reference_at_webgpu_minimum() {
    use {Method::*, Operation::*};
    let rng = &mut Rng::with_seed(33);
    for (method, operation, size, channel_count, dtype) in [
        (Registers, Open, [3, 3], 1, DType::F32),
        (Registers, Gradient, [2, 5], 8, DType::F16),
        (Registers, Erode, [5, 3], 3, DType::U8),
        (Lines, TopHat, [19, 21], 1, DType::U8),
        // The widest halos, with channels as columns and as separate images.
        (Lines, Dilate, [1, 79], 2, DType::F32),
        (Lines, Erode, [3, 79], 3, DType::F16),
        (NestedChords, Erode, [2, 7], 1, DType::F32),
        (Chords, BlackHat, [9, 6], 2, DType::F32),
        (Chords, Dilate, [2, 140], 1, DType::U8),
    ] {
        let (case, size) = (Case::rect(operation, size), [11, 150]);
        let image = create_image([1, channel_count, size[0], size[1]], dtype, rng);
        let expected = case.compute_expected(&image, get_value_range(dtype));
        let options = case.to_morph().options.method(method);
        let plan = options.plan(operation, size, get_pixel_type(dtype).unwrap()).unwrap();
        let launch = |client: &KernelClient, input: TensorHandle| {
            imgproc_kernels::ops::morph::morph(&to_webgpu_minimum(client), input, &plan)
        };
        for (name, device) in gpu_devices() {
            let view = View::ChannelsLast;
            let actual = match dtype {
                DType::U8 => run_kernel(view.upload::<Int>(&image, dtype, device), dtype, launch),
                _ => run_kernel(view.upload::<Float>(&image, dtype, device), dtype, launch),
            };
            actual.assert_close(&expected, 0.0, (name, method, operation, dtype));
        }
    }
}

/// On wgpu this element takes several launches. Each image has its extremes in other rows, so the
/// rows of every launch decide some output.
#[test]
fn largest_disc_equals_definition() {
    let radius = MAX_ELEMENT_SIDE / 2;
    let (origin, size) = ([radius, 0], [3, 2]);
    let options = MorphOptions::new(Element::disc(radius)).region(origin, size);
    let extreme_rows = [[1, 1500], [700, 2049], [1300, 300], [2049, 900]];
    for (dtype, operation) in DTYPES.into_iter().zip([
        Operation::Gradient,
        Operation::Erode,
        Operation::Gradient,
        Operation::Dilate,
    ]) {
        let [low, background, high] =
            if dtype == MASK { [0.0, 0.0, 1.0] } else { [3.0, 50.0, 200.0] };
        let image =
            Host::from_fn([1, 4, MAX_ELEMENT_SIDE + 2, 2], |[_, c, y, x]| {
                match extreme_rows[c].map(|row| [row, 0] == [y, x]) {
                    [true, _] => high,
                    [_, true] => low,
                    _ => background,
                }
            });
        let expected = Host::from_fn([1, 4, size[0], size[1]], |[_, c, y, x]| {
            let is_covered =
                |row: usize| row.abs_diff(origin[0] + y).pow(2) + x * x <= radius * radius;
            let maximum = if is_covered(extreme_rows[c][0]) { high } else { background };
            let minimum = if is_covered(extreme_rows[c][1]) { low } else { background };
            match operation {
                Operation::Erode => minimum,
                Operation::Dilate => maximum,
                _ => maximum - minimum,
            }
        });
        let morph = Morph::new(operation, options.clone());
        for (name, device) in sample_devices(DType::F32).filter(|(_, device)| has_kernels(device)) {
            run_morph(&image, &morph, dtype, View::Dense, device).assert_close(
                &expected,
                0.0,
                (name, dtype),
            );
        }
    }
}

/// Asserts that every output of a dilation sends its gradient to the one nonzero pixel, at `peak`.
fn assert_peak_receives_all_gradients(options: MorphOptions, size: [usize; 2], peak: [usize; 2]) {
    let [height, width] = options.region.map_or(size, |[_, size]| size);
    let image = Host::from_fn([1, 1, size[0], size[1]], |index| f64::from(index[2..] == peak));
    let weights = Host::from_fn([1, 1, height, width], |_| 1.0);
    let expected = Host::from_fn(image.shape, |index| image.get(index) * (height * width) as f64);
    for (name, device) in gpu_devices() {
        gradient(&image, &weights, DType::F32, View::Dense, device, |input| input.dilate(&options))
            .assert_close(&expected, 0.0, name);
    }
}

/// The argmax is the last of 65,024 offsets.
#[test]
fn backward_scans_whole_element_of_largest_area() {
    let element = Element::mask([255, 255], (0..255 * 255).map(|index| index > 0));
    let options = MorphOptions::new(element).region([127, 127], [1, 1]);
    assert_peak_receives_all_gradients(options, [255, 255], [254, 254]);
}

/// On wgpu this window takes the flat loop. The region makes its extent differ between pixels, and
/// makes it empty for some.
#[test]
fn backward_with_largest_window_routes_each_gradient_to_its_source() {
    let element = Element::mask([255, 255], (0..255 * 255).map(|index| index == 255 * 255 - 1));
    let options = MorphOptions::new(element).region([1, 2], [3, 5]);
    let image = Host::from_fn([1, 1, 140, 141], |_| 0.0);
    let weights = Host::from_fn([1, 1, 3, 5], |[.., y, x]| (1 + 5 * y + x) as f64);
    let expected = Host::from_fn(image.shape, |[.., y, x]| match (y, x) {
        (128..131, 129..134) => weights.get([0, 0, y - 128, x - 129]),
        _ => 0.0,
    });
    for (name, device) in gpu_devices() {
        gradient(&image, &weights, DType::F32, View::Dense, device, |input| input.dilate(&options))
            .assert_close(&expected, 0.0, name);
    }
}

/// Nested loops over the window would take three iterations for each of the 22,000 outputs.
#[test]
#[ignore = "takes minutes of CPU time on Mesa"]
fn backward_gathers_from_whole_window_of_tall_rectangle() {
    let element = Element::rect([MAX_ELEMENT_SIDE, 1]).anchor([0, 0]);
    assert_peak_receives_all_gradients(
        MorphOptions::new(element).iterations(11),
        [22_000, 1],
        [21_999, 0],
    );
}
