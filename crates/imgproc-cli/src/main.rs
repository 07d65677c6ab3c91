//! The `imgproc` program: argument parsing and file I/O around the operators of `burn-imgproc`.

mod alpha;
mod commands;
mod console;
mod device;
mod dispatch;
mod draw;
mod error;
mod files;
mod memory;
mod number;
mod parse;
mod remote;
mod settings;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::console::escape_control_characters;
use crate::settings::Settings;

/// Image processing on a GPU or the CPU, with the conventions of Pillow, OpenCV and PyTorch.
///
/// Sizes are WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH, and points are X,Y or X,Y,Z. An input file is an
/// image (JPEG, PNG, WebP, TIFF, BMP, GIF or PNM), a multi-page TIFF stack, a NIfTI volume, or a
/// .safetensors or .npy tensor [.., H, W].
#[derive(Parser)]
#[command(name = "imgproc", version)]
struct Cli {
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    command: Command,
}

/// Parses the command line, or prints the help or a usage error and exits.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        // A usage error quotes its argument verbatim, so it is generated from escaped arguments.
        let escaped = std::env::args_os()
            .map(|argument| escape_control_characters(&argument.to_string_lossy()));
        Cli::try_parse_from(escaped).err().unwrap_or(error).exit()
    })
}

fn main() -> ExitCode {
    let Cli { settings, command } = parse_arguments();
    error::install_panic_hook();
    #[cfg(feature = "autotune")]
    device::enable_disk_cache();
    match error::catch_panic(|| command.run(settings)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error::report_error(&error);
            ExitCode::FAILURE
        }
    }
}
