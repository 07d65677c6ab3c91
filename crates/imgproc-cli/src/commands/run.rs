use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{DType, TensorData};
use burn_imgproc_onnx::{Graph, Port, Value};
use clap::Args;

use crate::console::{escape_control_characters, print_output};
use crate::files::{Frame, OutputFile, read_frames, read_named_tensors};
use crate::memory::check_available_memory;
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// An ONNX preprocessing or postprocessing graph
    #[arg(value_name = "GRAPH.onnx")]
    graph: PathBuf,
    /// Images, which are passed as 8-bit RGB to a graph with one input
    #[arg(value_name = "IMAGE", required_unless_present = "inputs", conflicts_with = "inputs")]
    images: Vec<PathBuf>,
    /// A .safetensors file with the graph's inputs by name. A sequence is NAME.0, NAME.1, and so on
    #[arg(long, value_name = "IN")]
    inputs: Option<PathBuf>,
    /// A .safetensors file for the graph's outputs by name
    #[arg(long, value_name = "OUT")]
    output: PathBuf,
    /// Print the execution plan: where each node ran, and which nodes were fused
    #[arg(long)]
    plan: bool,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output_file = OutputFile::for_tensors(&self.output)?;
        ensure!(
            settings.dtype().is_none(),
            "--dtype does not apply to `run`: the graph defines its data types"
        );
        let graph = Graph::load(&self.graph)?;
        let runs = match &self.inputs {
            Some(path) => vec![
                match_named_inputs(&graph, read_named_tensors(path)?)
                    .with_context(|| format!("cannot use {}", path.display()))?,
            ],
            None => read_image_inputs(graph.inputs(), &self.images)?
                .into_iter()
                .map(|input| vec![input])
                .collect(),
        };
        let (device, is_repeated) = (settings.open_device()?, runs.len() > 1);
        let mut results = vec![(is_repeated, Vec::new()); graph.outputs().len()];
        let mut plans = String::new();
        for inputs in runs {
            let outputs = if self.plan {
                let (outputs, plan) = graph.explain(inputs, &device)?;
                plans += &plan.to_string();
                outputs
            } else {
                graph.try_forward(inputs, &device)?
            };
            for ((is_sequence, items), output) in results.iter_mut().zip(outputs) {
                *is_sequence |= output.is_sequence();
                for item in output.into_items()? {
                    items.push(item.into_data()?);
                }
            }
        }
        let mut tensors = Vec::new();
        for (Port { name, .. }, (is_sequence, items)) in graph.outputs().iter().zip(results) {
            let get_name =
                |index| if is_sequence { format!("{name}.{index}") } else { name.clone() };
            tensors.extend((0..).map(get_name).zip(items));
        }
        output_file.write_tensors(&tensors)?;
        let lines = plans.lines().map(|line| escape_control_characters(line) + "\n");
        Ok(print_output(&lines.collect::<String>())?)
    }
}

/// Assigns the tensors of a file to the graph's inputs by name.
fn match_named_inputs(
    graph: &Graph,
    mut tensors: BTreeMap<String, TensorData>,
) -> Result<Vec<Value>> {
    let ports = || graph.inputs().iter().chain(graph.optional_inputs());
    let available_names: Vec<_> = tensors.keys().cloned().collect();
    let mut take_input = |port: &Port| -> Result<Value> {
        let name = &port.name;
        if port.is_sequence {
            let items = (0..).map_while(|index| tensors.remove(&format!("{name}.{index}")));
            return Ok(Value::sequence(items)?);
        }
        let describe_missing = || {
            format!(
                "the graph takes {name:?}, which is {port}, but the file has {available_names:?}"
            )
        };
        let value = tensors.remove(name).map(Value::from).or_else(|| graph.get_default_value(name));
        value.with_context(describe_missing)
    };
    let inputs = ports().map(&mut take_input).collect::<Result<_>>()?;
    if let Some(unused_name) = tensors.keys().next() {
        let format_name = |port: &Port| {
            format!("{}{}", port.name, if port.is_sequence { ".0, .1, .." } else { "" })
        };
        bail!(
            "it has the unused tensor {unused_name:?}, but the graph takes {:?}",
            ports().map(format_name).collect::<Vec<_>>()
        );
    }
    Ok(inputs)
}

/// Returns the input of each run: one for all images if the graph takes a batch or a sequence, and
/// otherwise one for each image.
fn read_image_inputs(ports: &[Port], paths: &[PathBuf]) -> Result<Vec<Value>> {
    let [port] = ports else {
        bail!("the graph has {} inputs; pass them with --inputs", ports.len())
    };
    ensure!(
        port.dtype.is_none_or(|dtype| dtype == DType::U8),
        "the graph takes {port}, but images are u8; pass a tensor with --inputs"
    );
    let (files, error_count) = read_frames(paths);
    ensure!(error_count == 0, "no output was written, because {error_count} inputs failed");
    let (frames, frame_paths): (Vec<_>, Vec<_>) = (files.into_iter().zip(paths))
        .flat_map(|(frames, path)| frames.into_iter().map(move |frame| (frame, path)))
        .unzip();
    check_available_memory(frames.iter().map(|(pixels, _)| pixels.len()).sum())?;

    if !port.is_sequence
        && let Some(batch) = stack_frames(port, &frames)
    {
        return Ok(vec![batch.into()]);
    }
    let inputs = frames.chunks(1).zip(frame_paths).map(|(frame, path)| {
        let [height, width] = frame[0].1;
        stack_frames(port, frame).map(Value::from).with_context(|| {
            format!("the graph takes {port}, but {} is {width}x{height} RGB", path.display())
        })
    });
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    Ok(if port.is_sequence { vec![Value::sequence(inputs)?] } else { inputs })
}

/// Stacks `frames` in the first layout that `port` accepts: HWC, NHWC, CHW or NCHW. Returns `None`
/// if it accepts none, or if the frames differ in size.
fn stack_frames(port: &Port, frames: &[Frame]) -> Option<TensorData> {
    let (frame_count, size @ [height, width]) = (frames.len(), frames[0].1);
    let layouts =
        [(true, [frame_count, height, width, 3]), (false, [frame_count, 3, height, width])];
    let (is_interleaved, shape) = (layouts.iter())
        .flat_map(|(is_interleaved, shape)| {
            [&shape[1..], &shape[..]].map(|shape| (*is_interleaved, shape))
        })
        .filter(|(_, shape)| shape.len() == 4 || frame_count == 1)
        .find(|(_, shape)| {
            port.accepts_shape(shape) && frames.iter().all(|frame| frame.1 == size)
        })?;
    let mut samples = Vec::with_capacity(frame_count * height * width * 3);
    for (pixels, _) in frames {
        match is_interleaved {
            true => samples.extend(pixels),
            false => samples.extend((0..3).flat_map(|channel| pixels[channel..].iter().step_by(3))),
        }
    }
    Some(TensorData::new::<u8, _>(samples, shape))
}
