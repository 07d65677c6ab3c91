//! Validated structuring elements, and their decomposition into maxima of shifted images.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{MAX_SIDE, Result, validate_that};

/// The largest offset of any element. The iterations of a rectangle reach twice the image's side.
pub(super) const MAX_OFFSET: usize = 2 * MAX_SIDE;

/// A horizontal run of offsets from the anchor of a structuring element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Chord {
    /// The row offset.
    pub dy: isize,
    /// The first column offset.
    pub dx: isize,
    /// The number of offsets.
    pub len: usize,
}

/// A validated structuring element, as chords in row-major order.
///
/// Its *window* is the bounding box of its offsets and its anchor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Footprint {
    chords: Arc<[Chord]>,
    halo: [[usize; 2]; 2],
}

/// The offsets of a three-dimensional element that are in one slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElementSlice {
    /// The offset of the slice from that of the anchor.
    pub dz: isize,
    /// The offsets within the slice.
    pub footprint: Footprint,
}

/// The element of `slices`, rotated by 180° about its anchor.
pub(super) fn reflect_slices(slices: &[ElementSlice]) -> Vec<ElementSlice> {
    let reflect = |slice: &ElementSlice| ElementSlice {
        dz: -slice.dz,
        footprint: slice.footprint.reflected(),
    };
    slices.iter().rev().map(reflect).collect()
}

/// One step of a dilation through a table of running maxima, which starts as the image itself.
///
/// Offsets are `[y, x]`, from the top left corner of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableStep {
    /// `table[p] = max(table[p], table[p + offset])`.
    Extend([usize; 2]),
    /// `output[p] = max(output[p], table[p + offset])`.
    Lookup([usize; 2]),
}

impl Footprint {
    /// The footprint of `chords`, which must not be empty.
    pub fn new(mut chords: Vec<Chord>) -> Self {
        chords.sort_unstable();
        let get_max = |get_distance: fn(&Chord) -> isize| {
            chords.iter().map(get_distance).fold(0, isize::max) as usize
        };
        let halo = [
            [get_max(|chord| -chord.dy), get_max(|chord| chord.dy)],
            [get_max(|chord| -chord.dx), get_max(|chord| chord.dx + chord.len as isize - 1)],
        ];
        Self { chords: chords.into(), halo }
    }

    /// The full rectangle with this [`halo`](Self::halo).
    pub fn rect([[up, down], [left, right]]: [[usize; 2]; 2]) -> Self {
        let create_chord = |dy| Chord { dy, dx: -(left as isize), len: left + 1 + right };
        Self::new((-(up as isize)..=down as isize).map(create_chord).collect())
    }

    /// Checks a decoded footprint.
    pub(super) fn validate(&self) -> Result<()> {
        let is_within_max_offset = |chord: &Chord| {
            chord.dy.unsigned_abs().max(chord.dx.unsigned_abs()) <= MAX_OFFSET
                && (1..=2 * MAX_OFFSET + 1).contains(&chord.len)
        };
        let is_valid = !self.chords.is_empty()
            && self.chords.iter().all(is_within_max_offset)
            && *self == Self::new(self.chords.to_vec());
        validate_that(is_valid, "the halo of `element`", self.halo, "that of its chords")
    }

    /// The chords, in row-major order.
    pub fn chords(&self) -> &[Chord] {
        &self.chords
    }

    /// Each offset `[y, x]` from the anchor, in row-major order.
    pub fn offsets(&self) -> impl Iterator<Item = [isize; 2]> {
        self.chords
            .iter()
            .flat_map(|&Chord { dy, dx, len }| (dx..).take(len).map(move |dx| [dy, dx]))
    }

    /// The maximum distance from the anchor in each direction: `[[up, down], [left, right]]`.
    pub fn halo(&self) -> [[usize; 2]; 2] {
        self.halo
    }

    /// The size of the window.
    pub fn size(&self) -> [usize; 2] {
        self.halo.map(|[before, after]| before + 1 + after)
    }

    /// The longer side of the window.
    pub fn max_side(&self) -> usize {
        let [height, width] = self.size();
        height.max(width)
    }

    /// Whether the footprint fills its window.
    pub fn is_rect(&self) -> bool {
        let [height, width] = self.size();
        self.chords.len() == height && self.chords.iter().all(|chord| chord.len == width)
    }

    /// The chords from the shortest to the longest, if each spans the columns of those before it.
    /// That holds for a disc, an ellipse, a diamond and a cross.
    pub fn to_nested_chords(&self) -> Option<Vec<Chord>> {
        let mut chords = self.chords.to_vec();
        chords.sort_by_key(|chord| chord.len);
        let is_nested = |[inner, outer]: &[Chord; 2]| {
            (0..=(outer.len - inner.len) as isize).contains(&(inner.dx - outer.dx))
        };
        chords.array_windows().all(is_nested).then_some(chords)
    }

    pub(super) fn reflected(&self) -> Self {
        let reflect =
            |&Chord { dy, dx, len }: &Chord| Chord { dy: -dy, dx: 1 - dx - len as isize, len };
        Self::new(self.chords.iter().map(reflect).collect())
    }

    /// Two disjoint footprints whose union is this one, which must have at least two offsets.
    pub fn bisect(&self) -> [Self; 2] {
        match self.chords[..] {
            [chord @ Chord { dx, len, .. }] => [
                vec![Chord { len: len / 2, ..chord }],
                vec![Chord { dx: dx + (len / 2) as isize, len: len - len / 2, ..chord }],
            ],
            _ => <[_; 2]>::from(self.chords.split_at(self.chords.len() / 2)).map(<[Chord]>::to_vec),
        }
        .map(Self::new)
    }

    /// The steps of a dilation by this footprint. A rectangle needs only a logarithmic number.
    pub fn to_table_steps(&self) -> Vec<TableStep> {
        if !self.is_rect() {
            let corner = self.halo.map(|[before, _]| -(before as isize));
            return TableStep::from_chords(self.chords.to_vec(), corner);
        }
        let get_shifts = |side: usize| {
            let lens = std::iter::successors(Some(1), |len| Some(2 * len));
            lens.take_while(move |&len| len < side).map(move |len| len.min(side - len))
        };
        let [height, width] = self.size();
        let offsets =
            get_shifts(height).map(|dy| [dy, 0]).chain(get_shifts(width).map(|dx| [0, dx]));
        offsets.map(TableStep::Extend).chain([TableStep::Lookup([0, 0])]).collect()
    }
}

impl TableStep {
    /// Urbach and Wilkinson's algorithm: a chord is two overlapping runs whose length is a power of
    /// two. `corner` is the offset of the window from the anchor.
    pub fn from_chords(mut chords: Vec<Chord>, corner: [isize; 2]) -> Vec<Self> {
        chords.sort_by_key(|chord| chord.len);
        let (mut steps, mut run_len) = (Vec::new(), 1);
        for Chord { dy, dx, len } in chords {
            while 2 * run_len <= len {
                steps.push(Self::Extend([0, run_len]));
                run_len *= 2;
            }
            let [y, x] = [dy - corner[0], dx - corner[1]].map(|offset| offset as usize);
            steps.push(Self::Lookup([y, x]));
            steps.extend((len > run_len).then_some(Self::Lookup([y, x + len - run_len])));
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisect_partitions_offsets_of_one_chord_and_of_several() {
        for halo in [[[0, 0], [0, 1]], [[0, 0], [4, 2]], [[1, 3], [2, 0]]] {
            let footprint = Footprint::rect(halo);
            let halves = footprint.bisect();
            assert!(halves.iter().all(|half| half.offsets().next().is_some()));
            assert!(halves.iter().flat_map(Footprint::offsets).eq(footprint.offsets()));
        }
    }
}
