//! Masks and label maps for tests.

use burn::prelude::*;
use burn::tensor::DType;
use fastrand::Rng;

use super::host::Host;
use super::recorded::read_cases;
use super::view::View;

/// A Bool tensor of `mask` that has `view`.
pub fn upload_mask(mask: &Host, view: View, device: &Device) -> Tensor<4, Bool> {
    let dtype = Tensor::<1, Bool>::from_bool([true], device).dtype();
    view.upload(mask, dtype, device)
}

/// Downloads a Bool tensor as zeros and ones.
pub fn download_mask(mask: Tensor<4, Bool>) -> Host {
    let shape = mask.dims();
    Host { shape, values: mask.into_data().iter::<bool>().map(f64::from).collect() }
}

/// Uploads a label map with `view`, as i32.
pub fn upload_labels(labels: &Host, view: View, device: &Device) -> Tensor<4, Int> {
    view.upload(labels, DType::I32, device)
}

/// A shape whose sides are often near a multiple of a word or a tile.
pub fn generate_shape(is_volume: bool, rng: &mut Rng) -> [usize; 4] {
    let width = rng.choice([1, 2, 5, 31, 32, 33, 64, 70, 131, 257, 300]).unwrap();
    match is_volume {
        true => [rng.usize(1..3), rng.usize(1..12), rng.usize(1..12), width.min(140)],
        false => {
            [rng.usize(1..3), rng.usize(1..3), rng.choice([1, 3, 9, 32, 33, 70]).unwrap(), width]
        }
    }
}

/// Values from 0 to `max_value`: noise of a random density, in cells of a random size.
pub fn generate_mask(shape: [usize; 4], max_value: u8, rng: &mut Rng) -> Host {
    let density = rng.choice([0.02, 0.25, 0.4, 0.5, 0.6, 0.8, 0.98]).unwrap();
    let cell =
        [1, rng.usize(1..3), rng.choice([1, 1, 3]).unwrap(), rng.choice([1, 1, 2, 11]).unwrap()];
    let cells = Host::from_fn(shape, |_| match rng.f64() < density {
        true => rng.u8(1..=max_value).into(),
        false => 0.0,
    });
    Host::from_fn(shape, |index| cells.get([0, 1, 2, 3].map(|axis| index[axis] / cell[axis])))
}

/// The coordinates `[z, y, x]` of pixel `index` in an image of `size`.
pub fn to_coordinates(index: usize, [_, height, width]: [usize; 3]) -> [usize; 3] {
    [index / (height * width), index / width % height, index % width]
}

/// The `[depth, height, width]` of the images of `host`, which have `axis_count` axes.
pub fn get_image_size(host: &Host, axis_count: usize) -> [usize; 3] {
    [if axis_count == 3 { host.shape[1] } else { 1 }, host.shape[2], host.shape[3]]
}

/// The values of a tensor of any rank.
pub fn download_values<const D: usize, K: burn_imgproc::ImageKind>(tensor: Tensor<D, K>) -> Host {
    Host::row(&tensor.into_data().iter::<f64>().collect::<Vec<_>>())
}

/// An array that `tests/fixtures/masks.py` recorded.
pub fn read_mask_fixture(name: &str) -> Host {
    let cases = read_cases(include_bytes!("../../fixtures/masks.safetensors"));
    cases.into_iter().find(|case| case.0 == name).expect("the fixture has the array").2
}
