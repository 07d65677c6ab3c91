//! Limits on the size of an image.

use super::error::{Error, Result};

/// The maximum height or width of an image. It keeps every index into a weight table within 32 bits.
pub const MAX_SIDE: usize = 1 << 26;

/// The maximum pixel count of an image in a reduction. It keeps counts and indices within an i32.
pub const MAX_MEASURED_PIXELS: usize = i32::MAX as usize;

/// Rejects an image size with a side of zero or above [`MAX_SIDE`].
pub fn validate_size(argument: &str, size: [usize; 2]) -> Result<()> {
    if size.iter().all(|side| (1..=MAX_SIDE).contains(side)) {
        return Ok(());
    }
    let allowed = format_args!("from 1 to {MAX_SIDE} on each side");
    Err(Error::new(argument, format_size(size), allowed))
}

/// Rejects an image of more than [`MAX_MEASURED_PIXELS`]. An empty image is valid.
pub fn validate_pixel_count(size @ [height, width]: [usize; 2]) -> Result<()> {
    if height.saturating_mul(width) <= MAX_MEASURED_PIXELS {
        return Ok(());
    }
    let allowed = format_args!("at most {MAX_MEASURED_PIXELS} pixels");
    Err(Error::new("the size of `images`", format_size(size), allowed))
}

fn format_size([height, width]: [usize; 2]) -> String {
    format!("{height} high and {width} wide")
}

/// Rejects a tensor in host memory that exceeds 16 GiB, or whose bytes `can_allocate` declines. A
/// failed allocation aborts the process, so a mistyped size must be rejected before it.
pub fn validate_host_tensor(
    shape: &[usize],
    element_bytes: usize,
    can_allocate: impl FnOnce(usize) -> bool,
) -> Result<()> {
    let bytes = shape.iter().fold(element_bytes as f64, |bytes, &len| bytes * len as f64);
    let allowed = match bytes <= (16u64 << 30) as f64 {
        false => "at most 16 GiB on the CPU",
        true if can_allocate(bytes as usize) => return Ok(()),
        true => "within the memory that this process can allocate",
    };
    Err(Error::new("the tensor", format_args!("{shape:?}, {bytes} bytes"), allowed))
}
