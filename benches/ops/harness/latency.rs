//! Costs that occur once, which criterion cannot time: the first call, and a new image size.

use std::any::Any;
use std::time::{Duration, Instant};

use burn::prelude::*;
use burn::tensor::DType;

use super::inputs::{PLANAR, create_bytes, create_floats};

pub struct LatencyInputs {
    /// One 1080p image of f32 with three channels.
    pub image: Tensor<4>,
    /// One 1080p RGB frame.
    pub frame: Tensor<4, Int>,
}

impl LatencyInputs {
    /// A slice of the image with a different height for each `step`.
    pub fn slice_image(&self, step: usize) -> Tensor<4> {
        self.image.clone().slice([0..1, 0..3, 0..900 + step, 0..1920])
    }
}

type Op = Box<dyn Fn(&LatencyInputs, usize) -> Box<dyn Any>>;

pub struct LatencyCase {
    name: &'static str,
    op: Op,
}

impl LatencyCase {
    /// `op` uses a different size for each step.
    pub fn new<O: 'static>(
        name: &'static str,
        op: impl Fn(&LatencyInputs, usize) -> O + 'static,
    ) -> Self {
        Self { name, op: Box::new(move |inputs, step| Box::new(op(inputs, step))) }
    }
}

pub fn report(cases: Vec<LatencyCase>, device: &Device) {
    let inputs = LatencyInputs {
        image: create_floats([1, 3, 1080, 1920], DType::F32)(device),
        frame: create_bytes([1, 1080, 1920, 3], PLANAR)(device),
    };
    for LatencyCase { name, op } in cases {
        let time_step = |step| {
            device.sync().expect("the synchronization succeeds");
            let start = Instant::now();
            let _output = op(&inputs, step);
            device.sync().expect("the synchronization succeeds");
            start.elapsed()
        };
        let time_median = || {
            let mut times: Vec<Duration> = (1..=21).map(time_step).collect();
            times.sort();
            times[times.len() / 2]
        };
        let [first, new, known] =
            [time_step(0), time_median(), time_median()].map(|time| time.as_micros());
        println!("{name}: first call {first} µs, new size {new} µs, known size {known} µs");
    }
}
