//! What a pool needs from the memory of a slot.

use burn::tensor::{Int, Tensor};
use imgproc_plan::Result;

/// A pool calls these methods in their order here. It may omit the last two.
pub trait Staging: Send {
    /// Waits until the device has read the previous batch, and allocates `len` bytes.
    fn prepare(&mut self, len: usize) -> Result<()>;

    /// At least the bytes that were prepared.
    fn get_bytes(&mut self) -> &mut [u8];

    /// Starts the upload of the first `len` bytes.
    fn upload(&mut self, len: usize) -> Tensor<1, Int>;
}
