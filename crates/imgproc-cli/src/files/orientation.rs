//! Reorients a NIfTI volume to RAS (right, anterior, superior), as CMTK does.

use ndarray::{ArrayBase, Axis, Ix3, RawData};

use super::geometry::Geometry;

/// For each of the axes `[superior, anterior, right]`, the axis of the stored array `[k, j, i]` and
/// whether it is flipped.
pub struct Orientation([(usize, bool); 3]);

impl Orientation {
    /// Assigns each of `i`, `j` and `k`, in that order, to the nearest unassigned world axis.
    pub fn new(geometry: &Geometry) -> Self {
        let (mut axes, mut unassigned) = ([(0, false); 3], vec![0, 1, 2]);
        for (index, direction) in geometry.compute_directions().into_iter().enumerate() {
            unassigned.sort_by(|&a: &usize, &b| direction[b].abs().total_cmp(&direction[a].abs()));
            let nearest = unassigned.remove(0);
            axes[2 - nearest] = (2 - index, direction[nearest] < 0.0);
        }
        Self(axes)
    }

    fn flip_stored_axes<S: RawData>(&self, stored: &mut ArrayBase<S, Ix3>) {
        for (axis, _) in self.0.into_iter().filter(|&(_, is_flipped)| is_flipped) {
            stored.invert_axis(Axis(axis));
        }
    }

    /// Reorders one value for each stored axis.
    pub fn permute_values<T: Copy>(&self, values: [T; 3]) -> [T; 3] {
        self.0.map(|(axis, _)| values[axis])
    }

    pub fn reorient_voxels<S: RawData>(&self, mut stored: ArrayBase<S, Ix3>) -> ArrayBase<S, Ix3> {
        self.flip_stored_axes(&mut stored);
        stored.permuted_axes(self.permute_values([0, 1, 2]))
    }

    /// The inverse of [`Self::reorient_voxels`].
    pub fn restore_stored_axes<S: RawData>(&self, voxels: ArrayBase<S, Ix3>) -> ArrayBase<S, Ix3> {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&axis| self.0[axis].0);
        let mut stored = voxels.permuted_axes(order);
        self.flip_stored_axes(&mut stored);
        stored
    }
}
