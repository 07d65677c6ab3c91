//! Strided tensors on a device.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::cube::get_client;
use burn_imgproc::{ImageKind, LayoutExt};
use fastrand::Rng;

use super::host::Host;

/// The memory layout of a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    Uploaded,
    Dense,
    ChannelsLast,
    /// Channels last with padding between pixels, as CUDA makes of an uploaded `[N, H, W, 3]`.
    SpacedPixels,
    Transposed,
    BatchSwapped,
    Broadcast,
    Sliced,
    Flipped,
}

impl View {
    pub fn random(rng: &mut Rng) -> Self {
        use View::*;
        let views = [
            Uploaded,
            Dense,
            ChannelsLast,
            ChannelsLast,
            Transposed,
            BatchSwapped,
            Broadcast,
            Sliced,
            Flipped,
        ];
        views[rng.usize(..views.len())]
    }

    /// Changes `image` so that this view can represent it.
    pub fn adapt_values(self, image: Host) -> Host {
        match self {
            Self::Broadcast => Host::from_fn(image.shape, |[n, _, y, x]| image.get([n, 0, y, x])),
            _ => image,
        }
    }

    pub fn upload<K: ImageKind>(self, image: &Host, dtype: DType, device: &Device) -> Tensor<4, K> {
        let [n, c, h, w] = image.shape;
        let upload_dense = |image: Host| image.upload_dense::<K>(dtype, device);
        match self {
            Self::Uploaded => image.upload(dtype, device),
            // Burn itself cannot slice or flip u8 on WGSL.
            Self::Sliced | Self::Flipped if dtype == DType::U8 && !has_u8(device) => {
                upload_dense(image.clone())
            }
            Self::Dense => upload_dense(image.clone()),
            Self::ChannelsLast => upload_dense(image.permuted([0, 2, 3, 1])).permute([0, 3, 1, 2]),
            Self::SpacedPixels => upload_dense(image.permuted([2, 3, 0, 1])).permute([2, 3, 0, 1]),
            Self::Transposed => upload_dense(image.permuted([0, 1, 3, 2])).swap_dims(2, 3),
            Self::BatchSwapped => upload_dense(image.permuted([1, 0, 2, 3])).swap_dims(0, 1),
            Self::Broadcast => upload_dense(Host::from_fn([n, 1, h, w], |index| image.get(index)))
                .expand(image.shape),
            Self::Flipped => upload_dense(Host::from_fn(image.shape, |[n, c, y, x]| {
                image.get([n, c, h - 1 - y, w - 1 - x])
            }))
            .flip([2, 3]),
            // Rows of 256 values keep the start aligned, so that a GPU can make a view and not a copy.
            Self::Sliced => {
                let get_source_index = |[n, c, y, x]: [usize; 4]| {
                    (1..=h).contains(&y).then_some([n, c, y.wrapping_sub(1), x]).filter(|_| x < w)
                };
                let padded = Host::from_fn([n, c, h + 2, (w + 1).next_multiple_of(256)], |index| {
                    get_source_index(index).map_or(99.0, |index| image.get(index))
                });
                upload_dense(padded).slice([0..n, 0..c, 1..h + 1, 0..w])
            }
        }
    }

    /// Reads the output of an op whose input had this view.
    pub fn download<K: ImageKind>(self, tensor: Tensor<4, K>) -> Host {
        match self {
            Self::ChannelsLast | Self::SpacedPixels | Self::Transposed | Self::BatchSwapped => {
                Host::download(tensor.into_downloadable())
            }
            _ => Host::download(tensor),
        }
    }
}

fn has_u8(device: &Device) -> bool {
    get_client(device).is_none_or(|client| client.limits.has_u8)
}
