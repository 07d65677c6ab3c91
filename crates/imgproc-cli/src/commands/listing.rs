//! The printed results of the commands that process many images.

use std::mem::replace;
use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::console::{escape_control_characters, print_output};
use crate::error::report_error;

/// An image, or a page of a stack.
#[derive(Serialize)]
pub struct Source {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<usize>,
}

impl Source {
    /// The source of each of the `page_count` images in a file.
    pub fn list_pages(path: &Path, page_count: usize) -> impl Iterator<Item = Self> {
        (0..page_count).map(move |index| Self {
            file: path.display().to_string(),
            page: (page_count > 1).then_some(index),
        })
    }

    /// Formats the line that precedes the results of this image.
    pub fn format_heading(&self) -> String {
        let page = self.page.map_or_default(|index| format!(" [{index}]"));
        escape_control_characters(&self.file) + &page + "\n"
    }
}

/// The formatted entry of each page of a file.
pub type FileResult = Result<Vec<String>>;

/// Prints the results of many files as they become known: as text, or as a JSON array with one entry on
/// each line.
pub struct Listing {
    progress: ProgressBar,
    file_count: usize,
    is_json: bool,
    is_array_open: bool,
    error_count: usize,
}

impl Listing {
    pub fn new(file_count: usize, is_json: bool) -> Self {
        let progress = ProgressBar::new(file_count as u64);
        Self { progress, file_count, is_json, is_array_open: false, error_count: 0 }
    }

    /// Prints the entries or the error of the next file.
    pub fn print_file(&mut self, result: FileResult) -> Result<()> {
        match result {
            Ok(entries) => {
                for entry in entries {
                    let separator = if replace(&mut self.is_array_open, true) { ',' } else { '[' };
                    let text = if self.is_json { format!("{separator}{entry}\n") } else { entry };
                    self.progress.suspend(|| print_output(&text))?;
                }
            }
            Err(error) if self.file_count == 1 && !self.is_json => return Err(error),
            Err(error) => {
                self.progress.suspend(|| report_error(&error));
                self.error_count += 1;
            }
        }
        self.progress.inc(1);
        Ok(())
    }

    /// Ends the output. It fails if any file was not `participle`, such as "classified".
    pub fn finish(self, participle: &str) -> Result<()> {
        self.progress.finish_and_clear();
        if self.is_json {
            print_output(if self.is_array_open { "]\n" } else { "[]\n" })?;
        }
        let Self { error_count, file_count, .. } = self;
        ensure!(error_count == 0, "{error_count} of {file_count} files were not {participle}");
        Ok(())
    }
}
