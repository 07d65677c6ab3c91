//! One module for each command, with its arguments and its implementation.

mod classify;
mod detect;
mod devices;
mod distance;
mod grouping;
mod histogram;
mod integral;
mod label;
mod listing;
mod locate;
mod model;
mod morph;
mod preprocess;
mod resize;
mod run;
mod segment;
mod serve;
mod stats;
mod streaming;
mod surf;
mod warp;

use anyhow::Result;
use clap::Subcommand;

use crate::device::DeviceSelector;
use crate::remote::Server;
use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Command {
    /// Classify images with a pretrained ResNet
    Classify(classify::Arguments),
    /// Detect objects with a pretrained DETR, and draw their labelled bounding boxes
    Detect(detect::Arguments),
    /// Localize an image's top class with a class activation map (CAM), and draw its bounding box
    Locate(locate::Arguments),
    /// Resize, crop and normalize images into a model's input [N, 3, H, W], using its config
    Preprocess(preprocess::Arguments),
    /// Resize (scale, resample) an image, a stack, a volume or a tensor
    Resize(resize::Arguments),
    /// Apply an affine or perspective transform (rotate, shear, shift), like OpenCV's warps
    Warp(warp::Arguments),
    /// Apply morphology: erosion, dilation, opening, closing, gradient, top-hat or black-hat
    Morph(morph::Arguments),
    /// Label the connected components (blobs, regions) of a mask, and measure them
    Label(label::Arguments),
    /// Compute the exact Euclidean distance transform: each pixel's distance to the nearest zero
    Distance(distance::Arguments),
    /// Print statistics of each channel, slice or volume: sum, mean, variance, extrema and quantiles
    Stats(stats::Arguments),
    /// Compute the histogram of each channel, slice or volume, as a tensor [.., N] or a plot
    Histogram(histogram::Arguments),
    /// Compute the integral image (summed-area table), with OpenCV's first row and column of zeros
    Integral(integral::Arguments),
    /// Run an ONNX preprocessing or postprocessing graph
    Run(run::Arguments),
    /// Segment the foreground of a volume or an image with a level set, like CMTK's levelset
    Segment(segment::Arguments),
    /// Detect SURF keypoints and compute their descriptors, like OpenCV (Cargo feature `surf`)
    Surf(surf::Arguments),
    /// Serve a device to other machines, which select it with --device ws://… (Cargo feature `remote`)
    Serve(serve::Arguments),
    /// List the GPUs and the CPU that --device can select
    Devices,
}

impl Command {
    pub fn run(self, settings: Settings) -> Result<()> {
        // These commands supervise their own servers, or use none.
        let is_supervised =
            !matches!(self, Self::Classify(_) | Self::Detect(_) | Self::Serve(_) | Self::Devices);
        match settings.devices() {
            [DeviceSelector::Remote(url)] if is_supervised => {
                Server::connect(url)?.supervise(move || self.execute(&settings))?
            }
            _ => self.execute(&settings),
        }
    }

    fn execute(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Serve(arguments) => arguments.run(settings),
            Self::Classify(arguments) => arguments.run(settings),
            Self::Detect(arguments) => arguments.run(settings),
            Self::Locate(arguments) => arguments.run(settings),
            Self::Preprocess(arguments) => arguments.run(settings),
            Self::Resize(arguments) => arguments.run(settings),
            Self::Warp(arguments) => arguments.run(settings),
            Self::Morph(arguments) => arguments.run(settings),
            Self::Label(arguments) => arguments.run(settings),
            Self::Distance(arguments) => arguments.run(settings),
            Self::Stats(arguments) => arguments.run(settings),
            Self::Histogram(arguments) => arguments.run(settings),
            Self::Integral(arguments) => arguments.run(settings),
            Self::Run(arguments) => arguments.run(settings),
            Self::Segment(arguments) => arguments.run(settings),
            Self::Surf(arguments) => arguments.run(settings),
            Self::Devices => devices::print_devices(),
        }
    }
}
