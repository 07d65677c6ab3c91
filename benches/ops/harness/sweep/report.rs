//! Runs the sweep and prints its ranking.

use burn::prelude::*;

use super::bound::{LowerBound, time_call};
use super::inputs::Input;
use super::op::{Interface, SweepOp};
use super::program::Program;

/// The value count of a typical input. As f32, it is far larger than the device's caches.
const GPU_VALUE_COUNT: usize = 128 << 20;
const CPU_VALUE_COUNT: usize = 32 << 20;

/// Prints the rows whose ids contain all comma-separated words of `filter`, the slowest first.
pub fn report(ops: &[SweepOp], device_name: &str, device: &Device, filter: &str) {
    let is_cpu = device_name == "cpu";
    let (bound, program) = (LowerBound::measure(device, is_cpu), Program::find(device_name));
    eprintln!("1 GB takes {:.2?}, and a small call {:.1?}", bound.per_gigabyte, bound.per_call);
    let mut rows = Vec::new();
    for input in Input::list(if is_cpu { CPU_VALUE_COUNT } else { GPU_VALUE_COUNT }) {
        let interfaces = &Interface::ALL[..if input.uses_all_interfaces() { 4 } else { 1 }];
        let mut images = None;
        for (op, &interface) in ops.iter().flat_map(|op| interfaces.iter().map(move |i| (op, i))) {
            let id = format!("{}/{}/{}/{interface:?}", op.name, input.name, input.dtype.name());
            let id = id.to_lowercase();
            if !filter.split(',').all(|word| id.contains(word)) {
                continue;
            }
            let images = images.get_or_insert_with(|| input.create(device)).clone();
            let (images, byte_count) = match images.and_then(|x| Ok((op.run_module(x.clone())?, x)))
            {
                Ok((None, _)) => continue,
                Ok((Some(output), images)) => (images, input.byte_count() + output.byte_count),
                Err(error) => {
                    eprintln!("{id} is rejected: {error}");
                    continue;
                }
            };
            let measured = match interface {
                Interface::Program => program.as_ref().zip(op.command).map(|(program, command)| {
                    (program.time_command(command, &input), program.bound)
                }),
                _ => op.create_call(interface, images).map(|call| (time_call(call, device), bound)),
            };
            if let Some((time, bound)) = measured {
                rows.push((time.div_duration_f64(bound.get_duration(byte_count)), time, id));
            }
        }
    }
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (ratio, time, id) in rows {
        println!("{ratio:7.1} × bound {:10} µs  {id}", time.as_micros());
    }
}
