//! The convolution kernel: for wide blurs of floats, with one launch for each axis.

mod kernel;
mod launch;

pub use self::launch::convolve;
