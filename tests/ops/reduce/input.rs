//! The inputs of the reduction tests.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, Masked, Scope};
use fastrand::Rng;

use crate::support::{Host, View, get_integer_range};

pub const DTYPES: [DType; 3] = [DType::F32, DType::F16, DType::U8];
pub const SCOPES: [Scope; 3] = [Scope::Image, Scope::Column, Scope::Row];

/// An image and its mask on the host, and their memory layouts on a device.
#[derive(Clone)]
pub struct Input {
    pub image: Host,
    pub dtype: DType,
    pub view: View,
    pub mask: Option<(Host, View)>,
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mask = self.mask.as_ref().map(|(mask, view)| (mask.shape, view));
        (self.image.shape, self.dtype, self.view, mask).fmt(f)
    }
}

impl Input {
    pub fn plain(image: Host, dtype: DType) -> Self {
        Self { image, dtype, view: View::Uploaded, mask: None }
    }

    /// Noise with zeros and ties. A third of the inputs have a mask, which may be broadcast or empty.
    pub fn random(shape: [usize; 4], dtype: DType, rng: &mut Rng) -> Self {
        let (view, mut image) = (View::random(rng), Host::random(shape, dtype, rng));
        let common = match get_integer_range(dtype) {
            Some([lowest, highest]) => [lowest, highest, if lowest < 0.0 { 0.0 } else { 7.0 }],
            None => [0.0, 1.0, -1.0],
        };
        for _ in 0..image.values.len() / 8 {
            let index = rng.usize(..image.values.len());
            image.values[index] = rng.choice(common).unwrap();
        }
        let mask = (rng.u8(..3) == 0).then(|| {
            let shape = shape.map(|len| if rng.u8(..4) == 0 { 1 } else { len });
            let (density, view) = (rng.choice([0.0, 0.02, 0.5, 0.9]).unwrap(), View::random(rng));
            (view.adapt_values(Host::from_fn(shape, |_| f64::from(rng.f64() < density))), view)
        });
        Self { image: view.adapt_values(image), dtype, view, mask }
    }

    /// Replaces up to three pixels of a float image by some of `values`.
    pub fn insert_randomly(mut self, values: &[f64], rng: &mut Rng) -> Self {
        for _ in 0..if self.dtype.is_float() { rng.usize(..4) } else { 0 } {
            let index = rng.usize(..self.image.values.len());
            self.image.values[index] = *rng.choice(values).unwrap();
        }
        Self { image: self.view.adapt_values(self.image), ..self }
    }

    pub fn is_selected(&self, index: [usize; 4]) -> bool {
        let is_set = |(mask, _): &(Host, _)| {
            mask.get(std::array::from_fn(|axis| index[axis] % mask.shape[axis])) != 0.0
        };
        self.mask.as_ref().is_none_or(is_set)
    }

    pub fn with_mask<K: ImageKind>(&self, images: Tensor<4, K>) -> Masked<4, K> {
        let Some((mask, view)) = &self.mask else { return images.into() };
        let device = images.device();
        let dtype = Tensor::<1, Bool>::from_bool([true], &device).dtype();
        images.masked(view.upload::<Bool>(mask, dtype, &device))
    }

    pub fn upload<K: ImageKind>(&self, device: &Device) -> Masked<4, K> {
        self.with_mask(self.view.upload(&self.image, self.dtype, device))
    }
}

/// Small shapes, whose rows are often a multiple of the vector size.
pub fn create_random_shape(rng: &mut Rng) -> [usize; 4] {
    let width = rng.usize(1..14) * rng.choice([1, 4, 16]).unwrap();
    [rng.usize(1..3), rng.choice([1, 3, 4, 40]).unwrap(), rng.choice([1, 2, 8, 33]).unwrap(), width]
}

/// Shapes that need several cubes along each axis.
pub const LARGE_SHAPES: [[usize; 4]; 6] = [
    [1, 2, 300, 1024],
    [1, 3, 520, 260],
    [2, 1, 1, 140_001],
    [1, 1, 70_001, 2],
    [1, 3, 290, 1101],
    [30, 70, 7, 7],
];

/// Images and rows that start at every offset in a vector. Some rows are constant. The others have
/// tied extrema among their first and last values, which may be in an unaligned head or tail.
pub fn list_unaligned_inputs() -> impl Iterator<Item = Input> {
    const WIDTH: usize = 1037;
    let image = Host::from_fn([1, 17, 3, WIDTH], |[_, c, y, x]| match x {
        _ if y < c % 3 => 100.0,
        _ if [c + y, WIDTH - 1 - c].contains(&x) => 250.0,
        _ if [WIDTH - 20 + c, WIDTH - 1].contains(&x) => 0.0,
        _ => (1 + (c + 7 * y + 13 * x) % 200) as f64,
    });
    let cases =
        DTYPES.into_iter().flat_map(|dtype| [View::Dense, View::Sliced].map(|view| (dtype, view)));
    cases.map(move |(dtype, view)| Input { view, ..Input::plain(image.clone(), dtype) })
}
