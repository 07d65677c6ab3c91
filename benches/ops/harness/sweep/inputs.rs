//! The inputs of the sweep.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::{Result, check_tensor};

use crate::harness::inputs::generate_bytes;

#[derive(Clone)]
pub enum Images {
    Floats(Tensor<4>),
    Bytes(Tensor<4, Int>),
}

impl Images {
    pub fn into_floats(self) -> Option<Tensor<4>> {
        match self {
            Self::Floats(tensor) => Some(tensor),
            Self::Bytes(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum MemoryLayout {
    Dense,
    Interleaved,
    /// Part of larger images.
    Sliced,
}

pub struct Input {
    pub name: &'static str,
    pub shape: [usize; 4],
    pub dtype: DType,
    memory: MemoryLayout,
}

impl Input {
    /// Each input has about `value_count` values, except the first and the last.
    pub fn list(value_count: usize) -> impl Iterator<Item = Self> {
        use MemoryLayout::*;
        let fill_batch = |[c, h, w]: [usize; 3]| [value_count.div_ceil(c * h * w), c, h, w];
        let inputs = [
            ("small", [1, 3, 224, 224], Dense),
            ("odd-width", fill_batch([3, 1081, 1917]), Dense),
            ("one-image", [1, 1, value_count.isqrt() * 3 / 4, value_count.isqrt() * 4 / 3], Dense),
            ("tiny-planes", fill_batch([96, 19, 23]), Dense),
            ("long-rows", [1, 1, 4, value_count / 4 - 1], Dense),
            ("rgb", fill_batch([3, 1200, 1600]), Interleaved),
            ("nhwc", fill_batch([48, 150, 200]), Interleaved),
            ("slice", fill_batch([3, 900, 1100]), Sliced),
            ("ten-times", [10 * value_count / (3000 * 4000), 1, 3000, 4000], Dense),
        ];
        inputs.into_iter().flat_map(|(name, shape, memory)| {
            // Burn cannot slice bytes on every device.
            let types = [DType::F32, DType::F16, DType::U8].into_iter();
            let types = types.take(if memory == Sliced { 2 } else { 3 });
            types.map(move |dtype| Self { name, shape, dtype, memory })
        })
    }

    /// Interfaces differ in their cost per call and per byte, which three sizes show.
    pub fn uses_all_interfaces(&self) -> bool {
        ["small", "odd-width", "ten-times"].contains(&self.name)
    }

    pub fn byte_count(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    /// `len` random integers from 0 to 255, as the input's dtype.
    pub fn generate_data(&self, len: usize) -> TensorData {
        TensorData::new(generate_bytes(len), [len]).convert_dtype(self.dtype)
    }

    pub fn create(&self, device: &Device) -> Result<Images> {
        let [n, c, h, w] = self.shape;
        let stored = match self.memory {
            MemoryLayout::Dense => self.shape,
            MemoryLayout::Interleaved => [n, h, w, c],
            MemoryLayout::Sliced => [n, c, h + 100, (w + 1).next_multiple_of(256)],
        };
        check_tensor(device, &stored, self.dtype)?;
        let (data, options) = (self.generate_data(stored.iter().product()), (device, self.dtype));
        Ok(match self.dtype {
            DType::U8 => {
                Images::Bytes(self.create_view(Tensor::<1, Int>::from_data(data, options), stored))
            }
            _ => Images::Floats(self.create_view(Tensor::<1>::from_data(data, options), stored)),
        })
    }

    fn create_view<K: burn_imgproc::ImageKind>(
        &self,
        flat: Tensor<1, K>,
        stored: [usize; 4],
    ) -> Tensor<4, K> {
        let ([n, c, h, w], stored) = (self.shape, flat.reshape(stored));
        match self.memory {
            MemoryLayout::Dense => stored,
            MemoryLayout::Interleaved => stored.permute([0, 3, 1, 2]),
            MemoryLayout::Sliced => stored.slice([0..n, 0..c, 50..50 + h, 0..w]),
        }
    }
}
