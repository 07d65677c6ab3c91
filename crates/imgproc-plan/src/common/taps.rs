//! The weight table of a resampling along one axis.

use std::ops::Range;

/// The float type of a table's weights: f64 for f64 images, and otherwise f32.
pub trait Weight: Copy + PartialEq + 'static {
    /// The weight nearest to `value`.
    fn from_f64(value: f64) -> Self;
}

impl Weight for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as Self
    }
}

impl Weight for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// A sparse weight matrix: for each output, a window of consecutive source samples and their weights.
///
/// An output whose window is empty is out of bounds, and takes a fill value.
#[derive(Clone, Debug)]
pub struct Taps<W = f32> {
    source_len: usize,
    first_samples: Vec<u32>,
    /// Entry `i` owns `weights[weight_offsets[i]..weight_offsets[i + 1]]`.
    weight_offsets: Vec<u32>,
    weights: Vec<W>,
    cycle: Cycle,
}

/// The source samples that one output reads.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a, W = f32> {
    /// The index of the first sample.
    pub first: usize,
    /// One weight for each sample.
    pub weights: &'a [W],
}

impl<W> Window<'_, W> {
    /// The indices of the samples.
    pub fn span(&self) -> Range<usize> {
        self.first..self.first + self.weights.len()
    }

    /// The samples from the lowest to the highest that any of `windows` reads.
    pub fn hull(windows: impl IntoIterator<Item = Self>) -> Range<usize> {
        let spans = windows.into_iter().map(|window| window.span()).filter(|span| !span.is_empty());
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }
}

/// A periodic range of windows that is stored once, which keeps the table of a long row small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// The output at which the first period starts.
    pub start: usize,
    /// The number of outputs in a period.
    pub period: usize,
    /// The distance in source samples from one period to the next.
    pub advance: usize,
    /// The number of periods after the first.
    pub repeat_count: usize,
}

impl Cycle {
    /// `start`, `period` and `advance` of a cycle that repeats are multiples of this, so that all
    /// periods have the same vector alignment in a kernel.
    pub const ALIGNMENT: usize = 4;

    /// Every output has an entry of its own.
    pub(crate) const NONE: Self = Self { start: 0, period: 1, advance: 0, repeat_count: 0 };
}

impl<W: Weight> Taps<W> {
    /// A table with no outputs yet, over `source_len` samples.
    pub(crate) fn new(source_len: usize, cycle: Cycle) -> Self {
        Self {
            source_len,
            first_samples: Vec::new(),
            weight_offsets: vec![0],
            weights: Vec::new(),
            cycle,
        }
    }

    /// Adds an entry.
    pub(crate) fn push(&mut self, first: usize, weights: impl IntoIterator<Item = W>) {
        let previous_len = self.weights.len();
        self.weights.extend(weights);
        // The kernels' unchecked reads depend on this.
        assert!(first + self.weights.len() - previous_len <= self.source_len);
        self.first_samples.push(first as u32);
        self.weight_offsets.push(self.weights.len() as u32);
    }

    /// The table that copies each sample.
    pub(crate) fn identity(len: usize) -> Self {
        let (period, repeat_count) = (Cycle::ALIGNMENT, (len / Cycle::ALIGNMENT).saturating_sub(1));
        let mut taps = Self::new(len, Cycle { start: 0, period, advance: period, repeat_count });
        let tail = period * (repeat_count + 1)..len;
        (0..period.min(len)).for_each(|sample| taps.push(sample, [W::from_f64(1.0)]));
        tail.for_each(|sample| taps.push(sample - period * repeat_count, [W::from_f64(1.0)]));
        taps
    }

    /// The number of source samples.
    pub fn source_len(&self) -> usize {
        self.source_len
    }

    /// The number of outputs.
    pub fn output_len(&self) -> usize {
        self.first_samples.len() + self.cycle.repeat_count * self.cycle.period
    }

    /// How outputs map to [`entries`](Self::entries).
    pub fn cycle(&self) -> Cycle {
        self.cycle
    }

    /// The windows as stored.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Window<'_, W>> + Clone {
        (0..self.first_samples.len()).map(|entry| self.entry(entry, 0))
    }

    /// The window of each output.
    pub fn windows(&self) -> impl ExactSizeIterator<Item = Window<'_, W>> + Clone {
        (0..self.output_len()).map(|output| self.window(output))
    }

    /// The window of one output.
    #[inline(always)]
    pub fn window(&self, output: usize) -> Window<'_, W> {
        let Cycle { start, period, advance, repeat_count } = self.cycle;
        if repeat_count == 0 {
            return self.entry(output, 0);
        }
        let repeat_index = (output.saturating_sub(start) / period).min(repeat_count);
        self.entry(output - repeat_index * period, repeat_index * advance)
    }

    #[inline(always)]
    fn entry(&self, entry: usize, shift: usize) -> Window<'_, W> {
        let weights = self.weight_offsets[entry] as usize..self.weight_offsets[entry + 1] as usize;
        Window {
            first: self.first_samples[entry] as usize + shift,
            weights: &self.weights[weights],
        }
    }

    /// The samples from the lowest to the highest that any of `outputs` reads.
    pub fn span(&self, outputs: Range<usize>) -> Range<usize> {
        Window::hull(outputs.map(|output| self.window(output)))
    }

    /// The sample index at which a padded window of `entry` must end, to stay within the source in
    /// every period.
    pub fn get_max_end(&self, entry: usize) -> usize {
        let Cycle { start, advance, repeat_count, .. } = self.cycle;
        self.source_len - if entry < start { 0 } else { repeat_count * advance }
    }

    /// Whether a window padded to `len` samples fits before every [`get_max_end`](Self::get_max_end).
    pub fn fits_padded_window(&self, len: usize) -> bool {
        len <= self.get_max_end(self.cycle.start)
    }

    /// The length of the longest window.
    pub fn max_window_len(&self) -> usize {
        self.entries().map(|window| window.weights.len()).max().unwrap_or(0)
    }

    /// Whether any output takes the fill value.
    pub fn has_out_of_bounds(&self) -> bool {
        self.entries().any(|window| window.weights.is_empty())
    }

    /// Whether every output is a copy of one sample, or the fill value.
    pub fn only_copies(&self) -> bool {
        self.entries()
            .all(|window| window.weights.is_empty() || window.weights == [W::from_f64(1.0)])
    }

    /// The memory that the table takes.
    pub fn size_in_bytes(&self) -> usize {
        4 * (self.first_samples.len() + self.weight_offsets.len()) + size_of_val(&self.weights[..])
    }

    /// The table for only `outputs`.
    pub(crate) fn select_outputs(self, outputs: Range<usize>) -> Self {
        if outputs.len() == self.output_len() {
            return self;
        }
        let mut selected = Self::new(self.source_len, Cycle::NONE);
        for Window { first, weights } in outputs.map(|output| self.window(output)) {
            selected.push(first, weights.iter().copied());
        }
        selected
    }

    /// The table of the backward pass: each source sample gathers from the outputs that read it.
    pub(crate) fn transposed(&self) -> Self {
        let mut readers = vec![0u32..0; self.source_len];
        for (output, window) in (0..).zip(self.windows()) {
            for readers in &mut readers[window.span()] {
                *readers = if readers.end == 0 { output } else { readers.start }..output + 1;
            }
        }
        let mut transposed = Self::new(self.output_len(), Cycle::NONE);
        for (sample, readers) in readers.into_iter().enumerate() {
            let weight = |output| {
                let Window { first, weights } = self.window(output as usize);
                weights.get(sample.wrapping_sub(first)).copied().unwrap_or(W::from_f64(0.0))
            };
            transposed.push(readers.start as usize, readers.map(weight));
        }
        transposed
    }

    /// Two tables whose product is this one: partial sums of at most `max_len` samples, then their
    /// totals.
    pub(crate) fn split(&self, max_len: usize) -> (Self, Self) {
        let count = self.windows().map(|window| window.weights.len().div_ceil(max_len)).sum();
        let mut partial_sums = Self::new(self.source_len, Cycle::NONE);
        let mut totals = Self::new(count, Cycle::NONE);
        for window in self.windows() {
            let chunks = window.weights.chunks(max_len);
            totals.push(partial_sums.output_len(), chunks.clone().map(|_| W::from_f64(1.0)));
            for (first, chunk) in window.span().step_by(max_len).zip(chunks) {
                partial_sums.push(first, chunk.iter().copied());
            }
        }
        (partial_sums, totals)
    }

    /// The table that copies the outputs of this one, and has the same out-of-bounds outputs.
    pub(crate) fn create_output_copy(&self) -> Self {
        if !self.has_out_of_bounds() {
            return Self::identity(self.output_len());
        }
        let mut copy = Self::new(self.output_len(), Cycle::NONE);
        for (output, window) in self.windows().enumerate() {
            copy.push(output, window.weights.first().map(|_| W::from_f64(1.0)));
        }
        copy
    }
}
