//! The column table of the sliding-window kernel.

use imgproc_plan::{Cycle, Taps, Window};

/// The values of an output row that a unit computes. Eight were slower even for f16, because of
/// register pressure.
pub const LANE_COUNT: usize = Cycle::ALIGNMENT;

/// The bit that marks an out-of-bounds output, in the column table and in the row table.
pub const OUT_OF_BOUNDS_BIT: u32 = 1 << 31;

/// How much longer a shared run may be than a lane's own. Up to this, the saved loads outweigh the
/// multiplications by zero.
const MAX_EXTRA_SHARED_SAMPLES: usize = 4;

/// The consecutive samples that a unit loads from a source row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SampleRun {
    pub len: usize,
    /// Whether one run serves all lanes of the unit. Otherwise each lane has its own.
    pub is_shared: bool,
}

impl SampleRun {
    /// A run for each lane.
    pub fn per_lane(columns: &Taps) -> Self {
        Self { len: columns.max_window_len().max(1).next_multiple_of(2), is_shared: false }
    }

    /// One run for adjacent pixels of a channel if that is cheaper, as it is when enlarging.
    pub fn share_if_cheaper(self, columns: &Taps) -> Self {
        let entries: Vec<_> = columns.entries().collect();
        let hulls = entries.chunks(LANE_COUNT).map(|windows| Window::hull(windows.iter().copied()));
        let len = hulls.map(|hull| hull.len()).max().unwrap_or(0).max(1).next_multiple_of(2);
        match len <= self.len + MAX_EXTRA_SHARED_SAMPLES {
            true => Self { len, is_shared: true },
            false => self,
        }
    }

    /// The number of samples that a unit loads from each row.
    pub fn get_sample_count(self, lane_count: usize) -> usize {
        if self.is_shared { self.len } else { lane_count * self.len }
    }

    /// Encodes a matrix of words with one column for each entry. Row 0 has the first sample of the
    /// run, and each further row has one weight.
    pub fn encode_table(self, columns: &Taps) -> Vec<u32> {
        let entries: Vec<_> = columns.entries().collect();
        let pitch = entries.len().next_multiple_of(LANE_COUNT);
        let entries_per_run = if self.is_shared { LANE_COUNT } else { 1 };
        let mut table = vec![0; (1 + self.len) * pitch];
        for (entry, window) in entries.iter().enumerate() {
            let run_entries =
                entries[entry - entry % entries_per_run..].iter().take(entries_per_run);
            let first = Window::hull(run_entries.copied()).start;
            // A run that ends within the row needs no clamping.
            let first = first.min(columns.get_max_end(entry).saturating_sub(self.len));
            table[entry] =
                first as u32 | if window.weights.is_empty() { OUT_OF_BOUNDS_BIT } else { 0 };
            for (sample, weight) in window.span().zip(window.weights) {
                table[(1 + sample - first) * pitch + entry] = weight.to_bits();
            }
        }
        table
    }
}
