//! The division of the channels of each group into *layers*. A cube computes a tile of one layer.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::Layout;

use super::tiling::{TileShape, UNITS_PER_CUBE, WorkItem};
use crate::device::launch::FULL_OCCUPANCY_UNIT_COUNT;
use crate::primitives::view::{View, bind_view};

/// The layers of a launch.
pub(super) struct Layers<'a> {
    groups: &'a Layout,
    output_size: [usize; 2],
    channels_per_layer: usize,
    layers_per_group: usize,
    /// The number of layers in all groups.
    pub count: usize,
}

impl<'a> Layers<'a> {
    /// The fewest layers that occupy the device. A unit gets a multiple of `channels_per_step`
    /// channels, and about `max_channels_per_unit` at most.
    pub fn new(
        groups: &'a Layout,
        shape: &TileShape,
        output_size: [usize; 2],
        [channels_per_step, max_channels_per_unit]: [usize; 2],
    ) -> Self {
        let (group_count, channel_count) = (groups.image_count(), groups.channels.len);
        let tile_count: usize = shape.count_tiles(output_size).iter().product();
        let min_layer_count =
            (2 * FULL_OCCUPANCY_UNIT_COUNT).div_ceil(group_count * tile_count * UNITS_PER_CUBE);
        let channels_per_layer = (channel_count.div_ceil(min_layer_count))
            .min(max_channels_per_unit * shape.lane_count)
            .next_multiple_of(channels_per_step * shape.lane_count);
        let layers_per_group = channel_count.div_ceil(channels_per_layer);
        let count = group_count * layers_per_group;
        Self { groups, output_size, channels_per_layer, layers_per_group, count }
    }

    /// The kernel argument for an output without padding.
    pub fn bind(&self, is_interleaved: bool, fill: InputScalar) -> LayerParamsLaunch {
        let ([height, width], channel_count) = (self.output_size, self.groups.channels.len);
        let (output_channel_stride, output_column_stride) =
            if is_interleaved { (1, channel_count) } else { (height * width, 1) };
        LayerParamsLaunch {
            view: bind_view(self.groups),
            layers_per_group: self.layers_per_group,
            channels_per_layer: self.channels_per_layer,
            channel_count,
            output_group_stride: channel_count * height * width,
            output_channel_stride,
            output_row_stride: width * output_column_stride,
            output_column_stride,
            fill,
        }
    }
}

/// [`Layers`] on the device, with the strides of the input and the output.
#[derive(CubeType, CubeLaunch)]
pub(super) struct LayerParams {
    pub view: View,
    layers_per_group: FastDivmod<usize>,
    channels_per_layer: usize,
    channel_count: usize,
    output_group_stride: usize,
    pub output_channel_stride: usize,
    pub output_row_stride: usize,
    output_column_stride: usize,
    /// The fill value in the type of the output buffer.
    pub fill: InputScalar,
}

/// The channels `first`, `first + step`, ... below `end`, of one column of one group.
#[derive(CubeType)]
pub(super) struct ChannelRange {
    pub group: usize,
    pub first: usize,
    pub end: usize,
    pub step: usize,
    /// The index of the group in the input.
    pub input_start: usize,
    /// The index of the first row and channel of the column in the output.
    pub output_start: usize,
}

#[cube]
impl LayerParams {
    /// The channels of `item`, which is one of `lane_count` units that share a pixel.
    pub fn get_channels(&self, item: &WorkItem, lane_count: u32) -> ChannelRange {
        let (group, layer_in_group) = self.layers_per_group.div_mod(item.layer);
        let first_channel = layer_in_group * self.channels_per_layer;
        ChannelRange {
            group,
            first: first_channel + item.lane as usize,
            end: min(first_channel + self.channels_per_layer, self.channel_count),
            step: lane_count as usize,
            input_start: self.view.get_image_offset(group),
            output_start: group * self.output_group_stride
                + item.column as usize * self.output_column_stride,
        }
    }
}
