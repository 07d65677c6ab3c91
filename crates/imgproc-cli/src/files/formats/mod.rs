//! One module for each file format. Each adapts a codec crate and rejects what that crate misreads.

pub mod bmp;
mod decoder;
pub mod gif;
pub mod jpeg;
pub mod nifti;
pub mod npy;
pub mod png;
pub mod pnm;
pub mod safetensors;
mod signature;
pub mod tiff;
pub mod webp;

pub use signature::Format;
