//! Border tables. The host applies a [`Border`] to out-of-bounds coordinates and uploads the source
//! indices, so one compiled kernel serves every border mode.

use cubecl::prelude::*;
use cubecl::server::Handle;
use imgproc_plan::Border;

use crate::device::TableUploader;
use crate::device::launch::bind_buffer;

/// The table entry of a coordinate that has no source index. The kernel uses a fill value there.
pub const OUT_OF_BOUNDS: u32 = u32::MAX;

/// The source index, or [`OUT_OF_BOUNDS`], for each of `coordinates` on an axis of `len` pixels.
///
/// The indices are those of a flat axis with `channel_count` interleaved values in each pixel, so
/// each coordinate has that many entries.
pub fn build_index_table(
    border: Border,
    coordinates: impl Iterator<Item = isize>,
    len: usize,
    channel_count: usize,
) -> Vec<u32> {
    let get_entries = |coordinate| {
        let pixel_index = border.get_source_index(coordinate, len);
        (0..channel_count).map(move |channel| {
            pixel_index.map_or(OUT_OF_BOUNDS, |index| (index * channel_count + channel) as u32)
        })
    };
    coordinates.flat_map(get_entries).collect()
}

/// The source indices of the padding at both ends of an axis, in device memory.
pub struct BorderTable {
    entries: Handle,
    padding: usize,
    len: usize,
}

impl BorderTable {
    /// The table for `padding` pixels, at least 1, at each end of an axis of `len` pixels. See
    /// [`build_index_table`] for `channel_count`.
    pub fn new(
        uploader: &mut TableUploader,
        border: Border,
        len: usize,
        padding: usize,
        channel_count: usize,
    ) -> Self {
        let coordinates = (-(padding as isize)..0).chain((len as isize..).take(padding));
        Self {
            entries: uploader.upload(&build_index_table(border, coordinates, len, channel_count)),
            padding: padding * channel_count,
            len: len * channel_count,
        }
    }

    /// The table as a kernel argument.
    pub fn bind(&self) -> PaddedAxisLaunch {
        PaddedAxisLaunch {
            entries: bind_buffer(&self.entries, 4),
            padding: self.padding,
            len: self.len,
        }
    }
}

/// An axis with a [`BorderTable`]. A *padded index* is a coordinate plus `padding`, so it is never
/// negative.
#[derive(CubeType, CubeLaunch)]
pub struct PaddedAxis {
    /// The entries for the padding before the axis, then those for the padding after it.
    entries: Box<[u32]>,
    /// The number of values in the padding at each end.
    pub padding: usize,
    /// The number of values on the axis, without padding.
    pub len: usize,
}

#[cube]
impl PaddedAxis {
    /// The source index for `padded_index`, or [`OUT_OF_BOUNDS`]. An in-bounds index needs no load.
    /// An index beyond the padding gives the last entry.
    pub fn get_source_index(&self, padded_index: usize) -> u32 {
        let mut source_index = (padded_index - self.padding) as u32;
        if source_index >= self.len as u32 {
            let entry = select(padded_index < self.padding, padded_index, padded_index - self.len);
            source_index = self.entries[min(entry, 2 * self.padding - 1)];
        }
        source_index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn index_table_expands_channels_and_marks_missing_sources() {
        assert_eq!(build_index_table(Border::Reflect101, -1..2, 3, 2), [2, 3, 0, 1, 2, 3]);
        assert_eq!(build_index_table(Border::Ignore, 2..4, 3, 1), [2, OUT_OF_BOUNDS]);
    }
}
