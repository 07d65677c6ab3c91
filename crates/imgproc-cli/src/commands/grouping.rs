//! The options that select between slices and volumes for the reductions.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use crate::files::{Array, Grouping};

#[derive(Args)]
#[group(multiple = false)]
pub struct GroupingOptions {
    /// Compute one result for each 3-D volume (default for NIfTI)
    #[arg(long)]
    volume: bool,
    /// Compute one result for each 2-D slice (default for other files)
    #[arg(long)]
    slices: bool,
}

impl GroupingOptions {
    /// Reads the file at `path` as slices or as volumes.
    pub fn read_array(&self, path: &Path) -> Result<Array> {
        let mut array = Array::read(path)?;
        if self.volume || self.slices {
            array.set_grouping(if self.volume { Grouping::Volumes } else { Grouping::Slices })?;
        }
        Ok(array)
    }
}
