//! The tables of the argmax kernel. A run is a range of output rows for which the same source rows
//! are loaded, or the same for the slices and the columns of a volume.

use std::ops::Range;

use imgproc_plan::{Taps, Window};

use crate::device::TableUploader;
use crate::ops::resize::select::is_window_unrolled;
use crate::ops::resize::tables::{TableHandles, get_padded_weight};

/// With more rows, their weights and their running maxima would not fit in registers.
const MAX_RUN_LEN: usize = 8;

/// The same for each axis of a volume.
const MAX_VOLUME_RUN_LEN: usize = 4;

/// The same for the product of the three.
const MAX_LABEL_COUNT: usize = 32;

/// Zero weights cost a test for each tap, so groups are merged only if at most this fraction remains.
const MAX_MERGED_GROUP_RATIO: f64 = 0.6;

/// The properties of the tables that the kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowConfig {
    /// The maximum number of output rows in a run.
    pub run_len: usize,
    /// The length to which the vertical and the horizontal windows are padded.
    pub tap_counts: [usize; 2],
    /// The same two lengths along the depth, for a volume: slices in a run, and taps.
    pub depth: Option<[usize; 2]>,
    /// The maximum number of output columns in a run, which is 1 except for a volume.
    pub column_count: usize,
    /// Whether any weight is zero, along the depth, the height and the width. Such a tap must not
    /// propagate a NaN or an infinity.
    pub has_zero_weights: [bool; 3],
}

impl WindowConfig {
    /// The maximum number of output slices in a run.
    pub fn slice_count(self) -> usize {
        self.depth.map_or(1, |[slice_count, _]| slice_count)
    }

    /// The number of labels that a unit computes at once in one slice.
    pub fn run_area(self) -> usize {
        self.run_len * self.column_count
    }

    /// The same in all slices of a run.
    pub fn label_count(self) -> usize {
        self.slice_count() * self.run_area()
    }

    /// The length to which the windows along the depth are padded.
    pub fn depth_tap_count(self) -> usize {
        self.depth.map_or(1, |[_, tap_count]| tap_count)
    }
}

pub struct ArgmaxTables {
    /// The first table has a record `[first sample, last sample, first output, output end]` for each
    /// run of rows, of slices and of columns. The second has the f32 weights in the same order: a
    /// matrix of taps by outputs for each run. The columns of an image have a record for each entry
    /// instead, and one matrix of taps by entries.
    pub handles: TableHandles,
    pub run_count: usize,
    pub depth_run_count: usize,
    pub units_per_row: usize,
    /// The indices of the first record and of the first weight of the columns.
    pub column_starts: [usize; 2],
    pub config: WindowConfig,
}

/// The two tables on the host.
#[derive(Default)]
struct TableEncoder {
    records: Vec<[u32; 4]>,
    weights: Vec<f32>,
}

impl TableEncoder {
    fn push_record(&mut self, samples: Range<usize>, outputs: Range<usize>) {
        let last = samples.start + samples.len().saturating_sub(1);
        self.records
            .push([samples.start, last, outputs.start, outputs.end].map(|field| field as u32));
    }

    /// Appends the entries of `taps`, padded to `tap_count`.
    fn push_entries(&mut self, taps: &Taps, tap_count: usize) {
        taps.entries().for_each(|window| self.push_record(window.span(), 0..0));
        for tap in 0..tap_count {
            let get_weight = |window| get_padded_weight(Some(&window), tap, tap_count);
            self.weights.extend(taps.entries().map(get_weight));
        }
    }

    /// Appends the runs of `taps`, and returns their length and their tap count. `select_len` gets
    /// the mean number of consecutive outputs that read the same samples.
    fn push_runs(&mut self, taps: &Taps, select_len: impl Fn(usize) -> usize) -> [usize; 2] {
        let tap_count = taps.max_window_len().next_power_of_two();
        let windows: Vec<_> = taps.windows().collect();
        let (groups, mean_len) = group_windows(&windows, taps.max_window_len());
        let (run_len, mut start) = (select_len(mean_len), 0);
        for run in groups.into_iter().flat_map(|windows| windows.chunks(run_len)) {
            let hull = Window::hull(run.iter().copied());
            let extend_weights = |window: &Window| -> Vec<f32> {
                let get_weight =
                    |sample: usize| window.weights.get(sample.wrapping_sub(window.first));
                hull.clone().map(|sample| get_weight(sample).copied().unwrap_or(0.0)).collect()
            };
            let weights: Vec<_> = run.iter().map(extend_weights).collect();
            let get_weight = |i: usize| {
                let window =
                    weights.get(i % run_len).map(|weights| Window { first: hull.start, weights });
                get_padded_weight(window.as_ref(), i / run_len, tap_count)
            };
            self.weights.extend((0..tap_count * run_len).map(get_weight));
            self.push_record(hull, start..start + run.len());
            start += run.len();
        }
        [run_len, tap_count]
    }
}

/// Divides `windows` into groups that read at most `max_span_len` samples, and returns those with
/// their mean length.
///
/// An output at the position of a sample has a shorter window than its neighbours. If such outputs are
/// frequent, as at a scale of exactly 3, they join a neighbour's group, which gives them zero weights.
fn group_windows<'a>(
    windows: &'a [Window<'a>],
    max_span_len: usize,
) -> (Vec<&'a [Window<'a>]>, usize) {
    let equal_spans: Vec<_> = windows.chunk_by(|a, b| a.span() == b.span()).collect();
    let (mut merged, mut remaining) = (Vec::new(), windows);
    while let Some((first, others)) = remaining.split_first() {
        let mut hull = first.span();
        let try_extend_hull = |window: &&Window| {
            let span = window.span();
            hull = hull.start.min(span.start)..hull.end.max(span.end);
            span.is_empty() == first.weights.is_empty() && hull.len() <= max_span_len
        };
        let group_len = 1 + others.iter().take_while(try_extend_hull).count();
        merged.push(&remaining[..group_len]);
        remaining = &remaining[group_len..];
    }
    if merged.len() as f64 <= MAX_MERGED_GROUP_RATIO * equal_spans.len() as f64 {
        // The groups at the borders are longer than the others, so the mean is not rounded up.
        let mean_len = (windows.len() + merged.len() / 2) / merged.len();
        (merged, mean_len)
    } else {
        let mean_len = windows.len().div_ceil(equal_spans.len());
        (equal_spans, mean_len)
    }
}

impl ArgmaxTables {
    /// Unless `allows_column_runs`, a unit has only one column of a volume.
    pub fn upload(
        uploader: &mut TableUploader,
        [row_taps, column_taps]: &[Taps; 2],
        depth_taps: Option<&Taps>,
        allows_column_runs: bool,
    ) -> Self {
        let mut encoder = TableEncoder::default();
        // Powers of two limit the number of kernels, but a volume would pay for padding three times.
        let [run_len, vertical_tap_count] = encoder.push_runs(row_taps, |len| match depth_taps {
            Some(_) => len.min(MAX_VOLUME_RUN_LEN),
            None => len.next_power_of_two().min(MAX_RUN_LEN),
        });
        let (run_count, first_depth_weight) = (encoder.records.len(), encoder.weights.len());
        let depth =
            depth_taps.map(|taps| encoder.push_runs(taps, |len| len.min(MAX_VOLUME_RUN_LEN)));
        let column_starts @ [first_column_record, first_column_weight] =
            [encoder.records.len(), encoder.weights.len()];
        let horizontal_tap_count = column_taps.max_window_len().next_power_of_two();
        let (column_count, units_per_row) = match depth {
            Some([slice_count, depth_tap_count]) => {
                let is_unrolled =
                    is_window_unrolled([depth_tap_count, vertical_tap_count, horizontal_tap_count]);
                let max_len = match allows_column_runs && is_unrolled {
                    true => (MAX_LABEL_COUNT / (slice_count * run_len)).min(MAX_VOLUME_RUN_LEN),
                    false => 1,
                };
                let [column_count, _] = encoder.push_runs(column_taps, |len| len.min(max_len));
                (column_count, encoder.records.len() - first_column_record)
            }
            None => {
                encoder.push_entries(column_taps, horizontal_tap_count);
                (1, column_taps.output_len())
            }
        };
        let TableEncoder { records, weights } = encoder;
        let weight_ranges = [
            first_depth_weight..first_column_weight,
            0..first_depth_weight,
            first_column_weight..weights.len(),
        ];
        Self {
            handles: TableHandles::upload(uploader, &records, &weights, column_taps),
            run_count,
            depth_run_count: (first_column_record - run_count).max(1),
            units_per_row,
            column_starts,
            config: WindowConfig {
                run_len,
                tap_counts: [vertical_tap_count, horizontal_tap_count],
                depth,
                column_count,
                has_zero_weights: weight_ranges.map(|range| weights[range].contains(&0.0)),
            },
        }
    }
}
