//! Frames and boxes for the tests.

use burn::prelude::*;
use burn_imgproc::{BoxFormat, Frames};

use crate::support::Host;

pub const BOX_FORMATS: [BoxFormat; 5] =
    [BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh, BoxFormat::Yxyx, BoxFormat::Yxhw];

/// Uploads images of shape `[1, 3, H, W]` as interleaved RGB frames.
pub fn upload(images: &[Host], device: &Device) -> Frames {
    let to_frame = |image: &Host| {
        let bytes: Vec<u8> =
            image.permuted([0, 2, 3, 1]).values.iter().map(|&value| value as u8).collect();
        (bytes, [image.shape[2], image.shape[3]])
    };
    Frames::upload(images.iter().map(to_frame), device).unwrap()
}

/// A box as the four values of `format`.
pub fn encode_box([left, top, right, bottom]: [f64; 4], format: BoxFormat) -> [f64; 4] {
    let (width, height) = (right - left, bottom - top);
    match format {
        BoxFormat::Xyxy => [left, top, right, bottom],
        BoxFormat::Xywh => [left, top, width, height],
        BoxFormat::Cxcywh => [left + width / 2.0, top + height / 2.0, width, height],
        BoxFormat::Yxyx => [top, left, bottom, right],
        BoxFormat::Yxhw => [top, left, height, width],
        _ => unimplemented!("{format:?}"),
    }
}
