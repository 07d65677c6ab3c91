//! The shared-tile kernel: for shrinking floats and 16-bit integers with long windows.

mod blueprint;
mod kernel;
mod launch;

pub use self::blueprint::SharedTileBlueprint;
pub use self::launch::SharedTile;
