//! Deterministic reductions: an accumulator of statistics, its merge within a cube, and the
//! partition of the work among cubes and units.

mod accumulator;
mod partition;
mod scaling;

pub use accumulator::{Accumulator, AccumulatorConfig, Extremum, INVALID_INDEX};
pub use partition::{UnitGroups, UnitGroupsLaunch, UnitWork, WorkPartition, WorkShape};
