use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shows the progress of one download on standard error, if that is a terminal.
pub(super) struct DownloadProgressBar(ProgressBar);

impl DownloadProgressBar {
    pub fn new(filename: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_message(filename);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    fn set_progress(&self, completed_bytes: u64, total_bytes: u64) {
        self.0.set_length(total_bytes);
        self.0.set_position(completed_bytes);
    }
}

impl ProgressHandler for DownloadProgressBar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Progress { files } => {
                for file in files {
                    self.set_progress(file.bytes_completed, file.total_bytes);
                }
            }
            DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. } => {
                self.set_progress(*bytes_completed, *total_bytes);
            }
            DownloadEvent::Start { .. } => {}
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}
