//! The parts of a plan: single erosions and dilations, and the groups that run together.

use serde::{Deserialize, Serialize};

use super::footprint::Footprint;

/// One erosion or dilation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stage {
    /// The structuring element.
    pub footprint: Footprint,
    /// Whether the stage takes the minimum, and not the maximum.
    pub is_erosion: bool,
}

impl Stage {
    /// The stage that copies its input.
    pub fn identity() -> Self {
        Self { footprint: Footprint::rect([[0; 2]; 2]), is_erosion: false }
    }

    /// Whether the element is a rectangle with several rows and several columns.
    pub fn is_separable(&self) -> bool {
        self.footprint.is_rect() && !self.footprint.size().contains(&1)
    }

    /// A rectangle as a horizontal and a vertical line, which equal it in either order. Any other
    /// stage is returned unchanged.
    pub fn separate_axes(&self) -> Vec<Self> {
        match self.footprint.halo() {
            [rows, columns] if self.is_separable() => {
                let create_line = |halo| Self { footprint: Footprint::rect(halo), ..*self };
                vec![create_line([[0; 2], columns]), create_line([rows, [0; 2]])]
            }
            _ => vec![self.clone()],
        }
    }
}

/// Consecutive stages that run without an intermediate image, and the region that they compute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    /// The stages, in order.
    pub stages: Vec<Stage>,
    /// The size of the input.
    pub input_size: [usize; 2],
    /// The coordinates in the input of the first output pixel.
    pub origin: [usize; 2],
    /// The size of the output.
    pub output_size: [usize; 2],
}

impl Pass {
    /// The sum of the halos of the stages: `[[up, down], [left, right]]`.
    pub fn halo(&self) -> [[usize; 2]; 2] {
        let sum_side = |axis: usize, side: usize| {
            self.stages.iter().map(|stage| stage.footprint.halo()[axis][side]).sum()
        };
        [0, 1].map(|axis| [sum_side(axis, 0), sum_side(axis, 1)])
    }

    /// The maximum distance from an output pixel to an input pixel that it reads, with any border.
    pub fn radius(&self) -> [usize; 2] {
        self.halo().map(|[before, after]| before.max(after))
    }
}
