//! Brute-force matching of descriptors.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Device, Int, Tensor};
use burn_imgproc::check_tensor;
use burn_imgproc::extension::{unwrap_or_panic, validate_same_device};
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::backend::SurfOps;
use crate::keypoints::Features;
use crate::validation::validate_device;

/// A ratio above 1 disables the ratio test.
const NO_RATIO_TEST: f32 = 2.0;

/// A brute-force matcher. It pairs each keypoint with its nearest neighbour in another image, by
/// the L2 distance between their descriptors.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
/// use burn_imgproc_surf::{Matcher, Surf, SurfOptions};
///
/// # let device = Device::flex();
/// device.seed(0);
/// let scene = Tensor::<2>::random([160, 200], Default::default(), &device).gaussian_blur(2.0);
/// let surf = Surf::new(SurfOptions { range: Some([0.35, 0.65]), ..Default::default() });
/// let [left, right] = [0, 16].map(|x| surf.forward(scene.clone().narrow(1, x, 184)));
///
/// let pairs = Matcher::default().forward(&left, &right).download().remove(0);
/// let [left, right] = [left, right].map(|features| features.keypoints.download().remove(0));
/// let inliers = pairs.iter().filter(|&&(a, b)| (left[a].x - right[b].x - 16.0).abs() < 0.1);
/// assert!(2 * inliers.count() > pairs.len());
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[doc(alias = "BFMatcher")]
pub struct Matcher {
    /// Lowe's ratio test: the nearest distance must be below `ratio` times the second nearest. The
    /// default is 0.7.
    pub ratio: f32,
    /// Whether to drop a pair whose Laplacians have opposite signs. The default is true.
    pub same_sign: bool,
    /// Whether the two keypoints must be mutual nearest neighbours. The default is false.
    pub cross_check: bool,
}

impl Default for Matcher {
    fn default() -> Self {
        Self { ratio: 0.7, same_sign: true, cross_check: false }
    }
}

/// The output of a [`Matcher`], with an entry for each row of its argument `from`.
#[derive(Clone, Debug)]
pub struct Matches {
    /// `[N, K]` of i32: the matching row of `to`, or -1.
    pub rows: Tensor<2, Int>,
    /// `[N, K]` of f32: the distance to the nearest neighbour, even if it is not a match. It is
    /// above 10¹⁸ if there is no neighbour.
    pub distances: Tensor<2>,
}

impl Matches {
    /// Copies each image's pairs `(row of from, row of to)` to the host. It synchronizes with the
    /// device.
    pub fn download(&self) -> Vec<Vec<(usize, usize)>> {
        let rows: Vec<i32> = self.rows.to_data().iter().collect();
        let to_pair = |(from_row, &to_row)| Some((from_row, usize::try_from(to_row).ok()?));
        let images = rows.chunks(self.rows.dims()[1]);
        images.map(|rows| rows.iter().enumerate().filter_map(to_pair).collect()).collect()
    }
}

impl Matcher {
    /// Matches each image of `from` to the corresponding image of `to`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(&self, from: &Features, to: &Features) -> Matches {
        unwrap_or_panic("matching", self.try_forward(from, to))
    }

    /// Matches each image of `from` to the corresponding image of `to`, without synchronizing.
    ///
    /// If either has one image, it is broadcast. Keypoints without an angle are ignored.
    ///
    /// # Errors
    ///
    /// - `self.ratio` is not above 0 and at most 1.
    /// - `from` and `to` differ in device, descriptor length or number of images.
    /// - Their keypoints or descriptors do not have the shapes that [`Features`] documents.
    pub fn try_forward(&self, from: &Features, to: &Features) -> Result<Matches> {
        if !(self.ratio > 0.0 && self.ratio <= 1.0) {
            return Err(Error::new("`ratio`", self.ratio, "above 0 and at most 1"));
        }
        let [from_image_count, _, descriptor_len] = from.descriptors.dims();
        let image_count = from_image_count.max(to.descriptors.dims()[0]);
        let device = from.descriptors.device().without_autodiff();
        validate_device(&device)?;
        let from = broadcast_features("from", from, image_count, descriptor_len, &device)?;
        let to = broadcast_features("to", to, image_count, descriptor_len, &device)?;

        let find_nearest = |queries: &[Tensor<3>; 2], candidates: &[Tensor<3>; 2], ratio| {
            let [[a, b], [c, d]] =
                [queries, candidates].map(|tensors| tensors.clone().map(Tensor::into_dispatch));
            <Dispatch as SurfOps>::find_nearest(a, b, c, d, ratio, self.same_sign)
        };
        let (mut rows, distances) = find_nearest(&from, &to, self.ratio);
        if self.cross_check {
            let (reverse_rows, _) = find_nearest(&to, &from, NO_RATIO_TEST);
            rows = <Dispatch as SurfOps>::keep_mutual_matches(rows, reverse_rows);
        }
        Ok(Matches {
            rows: Tensor::from_dispatch(rows),
            distances: Tensor::from_dispatch(distances),
        })
    }
}

/// Validates `features`, which errors call `parameter`. Returns their keypoint table and their f32
/// descriptors, each for `image_count` images.
fn broadcast_features(
    parameter: &str,
    features: &Features,
    image_count: usize,
    descriptor_len: usize,
    device: &Device,
) -> Result<[Tensor<3>; 2]> {
    let descriptors = features.descriptors.clone().without_autodiff();
    let shape = descriptors.dims();
    let table =
        features.keypoints.get_valid_table(&format!("{parameter}.keypoints"), shape[0], device)?;
    let row_count = table.dims()[1];
    let is_broadcastable = [1, image_count].contains(&shape[0]) && shape[0] > 0;
    let is_supported_len = [64, 128].contains(&descriptor_len);
    if !is_broadcastable || !is_supported_len || shape[1..] != [row_count, descriptor_len] {
        return Err(Error::new(
            format_args!("the shape of `{parameter}.descriptors`"),
            format_args!("{shape:?}"),
            format_args!(
                "[N, {row_count}, L], where N is 1 or the number of images in the other argument, \
                 and L is 64 or 128 in both"
            ),
        ));
    }
    validate_same_device(&format!("the device of `{parameter}`"), &descriptors.device(), device)?;
    check_tensor(device, &[image_count, row_count, descriptor_len], DType::F32)?;
    let tensors = [table, descriptors.cast(DType::F32)];
    Ok(tensors.map(|tensor| tensor.expand([image_count as i64, -1, -1])))
}
