//! The division of a batch into groups of images that share their source positions.

use crate::common::ratio::gcd;
use crate::{Extent, Layout};

/// The images of a warp as *groups*. The channels of a group use one coordinate set, so the taps of
/// an output pixel are computed once for all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WarpLayout {
    /// The input, with one image for each group. Its channels may be planar.
    pub groups: Layout,
    /// The input, with the channel order that the output has.
    pub images: Layout,
    /// The number of consecutive groups that use one coordinate set.
    pub groups_per_set: usize,
}

impl WarpLayout {
    /// The groups of a batch with `layout`, which is not empty, for `set_count` coordinate sets.
    pub fn new(layout: &Layout, set_count: usize) -> Self {
        let images_per_set = layout.image_count() * layout.channels.len / set_count;
        if layout.channels.len > 1 && images_per_set.is_multiple_of(layout.channels.len) {
            let groups_per_set = images_per_set / layout.channels.len;
            return Self { groups: layout.clone(), images: layout.clone(), groups_per_set };
        }
        let images = layout.to_planar();
        let mut groups = images.clone();
        let inner = groups.batch_axes.last_mut().expect("a layout has a batch axis");
        let len = gcd(inner.len as i128, images_per_set as i128) as usize;
        groups.channels = Extent { len, stride: inner.stride };
        *inner = Extent { len: inner.len / len, stride: inner.stride * len as isize };
        Self { groups, images, groups_per_set: images_per_set / len }
    }

    /// Whether the channels of a pixel are adjacent in the output.
    pub fn is_interleaved(&self) -> bool {
        self.images.channels.len > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_hold_the_channels_that_share_a_coordinate_set() {
        let (planar, interleaved) = ([60, 20, 5, 1], [60, 1, 15, 3]);
        for (strides, set_count, expected) in [
            (planar, 1, (6, 1, false)),
            (planar, 2, (3, 1, false)),
            (planar, 6, (1, 1, false)),
            (interleaved, 1, (3, 2, true)),
            (interleaved, 6, (1, 1, false)),
        ] {
            let layout = WarpLayout::new(&Layout::new(&[2, 3, 4, 5], strides), set_count);
            let channel_count = layout.groups.channels.len;
            assert_eq!((channel_count, layout.groups_per_set, layout.is_interleaved()), expected);
            assert_eq!(layout.groups.image_count() * channel_count, 6);
        }
    }
}
