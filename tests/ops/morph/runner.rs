//! Creates test images, and runs an operation on a tensor of any kind.

use burn::prelude::*;
use burn::tensor::{BoolStore, DType};
use burn_imgproc::Morph;
use fastrand::Rng;
use half::bf16;

use crate::support::{Host, View, get_integer_range};

/// Stands for Bool, in whichever type the device stores it.
pub const MASK: DType = DType::Bool(BoolStore::Native);

pub const DTYPES: [DType; 4] = [DType::F32, DType::F16, DType::U8, MASK];

pub fn run_morph(image: &Host, morph: &Morph, dtype: DType, view: View, device: &Device) -> Host {
    match dtype {
        MASK => Host::download(
            morph.forward(view.upload::<Int>(image, DType::I32, device).bool()).int(),
        ),
        _ if !dtype.is_float() => {
            view.download(morph.forward(view.upload::<Int>(image, dtype, device)))
        }
        _ => Host::download(morph.forward(view.upload::<Float>(image, dtype, device))),
    }
}

/// The lowest and the highest value of `dtype`.
pub fn get_value_range(dtype: DType) -> [f64; 2] {
    match dtype {
        MASK => [0.0, 1.0],
        _ => get_integer_range(dtype).unwrap_or([f64::NEG_INFINITY, f64::INFINITY]),
    }
}

/// Noise on a ramp, so that a large element does not make the output constant. Floats include a few
/// non-finite values.
pub fn create_image(shape: [usize; 4], dtype: DType, rng: &mut Rng) -> Host {
    let pixel_fraction = 1.0 / (shape[2] * shape[3]) as f64;
    let density = rng.choice([2.0 * pixel_fraction, 0.5, 1.0 - 2.0 * pixel_fraction]).unwrap();
    Host::from_fn(shape, |[.., y, x]| {
        let intensity = (100 * y / shape[2] + 100 * x / shape[3] + rng.usize(..56)) as f64;
        match dtype {
            MASK => f64::from(rng.f64() < density),
            DType::U8 => intensity,
            _ if !dtype.is_float() => {
                let [lowest, highest] = get_value_range(dtype);
                (lowest + (intensity + rng.f64()) / 256.0 * (highest - lowest)).floor()
            }
            _ if rng.f64() < pixel_fraction => {
                rng.choice([f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY]).unwrap()
            }
            // Many of these differ only in their low word.
            DType::F64 => (intensity - 128.0) / 4.0 + rng.f64() * 1e-12,
            // Differences of these need rounding.
            DType::BF16 => bf16::from_f64((intensity - 128.0).powi(3)).to_f64(),
            _ => (intensity - 128.0) / 4.0,
        }
    })
}
