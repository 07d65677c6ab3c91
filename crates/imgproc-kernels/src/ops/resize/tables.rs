//! The weight tables of a kernel in device memory.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;
use imgproc_plan::{Cycle, Taps, Weight, Window};

use crate::device::TableUploader;
use crate::device::launch::bind_buffer;
use crate::device::types::Record;

/// The host's handles to a row table and a column table. Each kernel has its own encoding.
pub struct TableHandles {
    rows: Handle,
    columns: Handle,
    entry_count: usize,
    cycle: Cycle,
}

impl TableHandles {
    /// `columns` holds one or more encoded tables with the entry count and cycle of `column_taps`.
    pub fn upload<T: bytemuck::Pod, W: Weight>(
        uploader: &mut TableUploader,
        rows: &[[u32; 4]],
        columns: &[T],
        column_taps: &Taps<W>,
    ) -> Self {
        let (rows, columns) = (uploader.upload(rows), uploader.upload(columns));
        Self { rows, columns, entry_count: column_taps.entries().len(), cycle: column_taps.cycle() }
    }

    /// The kernel argument. The column table consists of 32-bit values.
    pub fn bind<C: CubePrimitive>(&self) -> TablesLaunch<C> {
        let Cycle { start, period, advance, repeat_count } = self.cycle;
        TablesLaunch {
            rows: bind_buffer(&self.rows, 4),
            columns: bind_buffer(&self.columns, 4),
            entries: EntryMapLaunch {
                count: self.entry_count,
                start,
                period_divisor: period,
                period,
                advance,
                repeat_count,
            },
        }
    }

    /// The kernel argument for a column table of f64 values.
    pub fn bind_f64(&self) -> TablesLaunch<f64> {
        TablesLaunch { columns: bind_buffer(&self.columns, size_of::<f64>()), ..self.bind::<f64>() }
    }
}

/// The taps that pad a window to `tap_count` read its last sample again. They divide its weight
/// among them, because zero times infinity is NaN. An empty window gives NaN, which is never the
/// maximum.
pub fn get_padded_weight(window: Option<&Window>, tap: usize, tap_count: usize) -> f32 {
    match window.and_then(|window| window.weights.split_last()) {
        Some((last, others)) => {
            others.get(tap).copied().unwrap_or(last / (tap_count - others.len()) as f32)
        }
        None => f32::NAN,
    }
}

/// The tables as a kernel reads them. `C` is an item of the column table.
#[derive(CubeType, CubeLaunch)]
pub struct Tables<C: CubePrimitive> {
    pub rows: Box<[Record]>,
    pub columns: Box<[C]>,
    pub entries: EntryMap,
}

/// The mapping from output columns to the entries of a column table: see [`Cycle`].
#[derive(CubeType, CubeLaunch)]
pub struct EntryMap {
    /// The number of entries.
    pub count: usize,
    start: usize,
    period_divisor: FastDivmod<usize>,
    period: usize,
    advance: usize,
    repeat_count: usize,
}

#[cube]
impl EntryMap {
    /// The entry of output column `x`, and the number of samples to add to that entry's window.
    pub fn find_entry(&self, x: usize) -> (usize, usize) {
        let period_index = self.period_divisor.div(max(x, self.start) - self.start);
        let repeat_index = min(period_index, self.repeat_count);
        (x - repeat_index * self.period, repeat_index * self.advance)
    }
}
