//! Parallel decoding of the frames of a batch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::image::Frame;
use super::input::read_image;
use crate::error::report_error;

/// Reads one frame from an image, or one from each page of a stack.
pub fn read_file_frames(path: &Path) -> Result<Vec<Frame>> {
    read_image(path)?.into_frames().with_context(|| format!("cannot use {}", path.display()))
}

/// Returns the frames of the readable files, in order, and the number of unreadable files. Their
/// errors are printed.
pub fn read_frames(paths: &[PathBuf]) -> (Vec<Vec<Frame>>, usize) {
    let results: Vec<_> = paths.par_iter().map(|path| read_file_frames(path)).collect();
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    let error_count = errors.inspect(|error| report_error(error)).count();
    (results.into_iter().flatten().collect(), error_count)
}
