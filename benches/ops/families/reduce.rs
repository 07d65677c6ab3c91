//! Statistics and histograms.

use std::any::Any;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, Statistics};

use crate::harness::inputs::{
    FLOAT_DTYPES, LARGE_WORKLOAD_BATCH, PLANAR, SMALL_IMAGE, UHD_BATCH, UNTUNED_REDUCTION_INPUTS,
    create_cpu_workloads, create_dtype_workloads, create_floats,
};
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Images, Output, SweepOp, with_any_images};
use crate::harness::{Suite, Workload};

/// The ops that Burn's own reductions can also compute.
const BASIC_OPS: [&str; 6] =
    ["sum", "minmax", "minmax-loc", "count-nonzero", "to-row", "to-column"];

fn run_op<K: ImageKind + 'static>(name: &str, x: Tensor<4, K>) -> Box<dyn Any> {
    let range = [0.0, if x.dtype().is_float() { 1.0 } else { 256.0 }];
    match name {
        "sum" => Box::new(x.image_sum()),
        "variance" => Box::new(x.image_variance()),
        "minmax" => Box::new(x.min_max()),
        "minmax-loc" => Box::new(x.min_max_at()),
        "count-nonzero" => Box::new(x.count_nonzero()),
        "all" => Box::new(x.statistics(Statistic::ALL)),
        "to-row" => Box::new(x.reduce_to_row(Reduction::Sum)),
        "to-column" => Box::new(x.reduce_to_column(Reduction::Sum)),
        "histogram256" => Box::new(x.histogram(256, range)),
        "histogram4096" => Box::new(x.histogram(4096, range)),
        "histogram65536" => Box::new(x.histogram(65536, range)),
        _ => unreachable!("{name} is not a workload"),
    }
}

fn run_burn_op(name: &str, x: Tensor<4>) -> Box<dyn Any> {
    let flatten = || x.clone().flatten::<2>(1, 3);
    match name {
        "sum" => Box::new(flatten().sum_dim(1)),
        "minmax" => Box::new((flatten().min_dim(1), flatten().max_dim(1))),
        "minmax-loc" => {
            Box::new((flatten().min_dim_with_indices(1), flatten().max_dim_with_indices(1)))
        }
        "count-nonzero" => Box::new(flatten().not_equal_elem(0).int().sum_dim(1)),
        "to-row" => Box::new(x.sum_dim(2)),
        _ => Box::new(x.sum_dim(3)),
    }
}

pub fn register(suite: &mut Suite) {
    let workloads = &mut suite.gpu_workloads;
    let other_ops = ["histogram256", "variance", "all", "histogram4096", "histogram65536"];
    for name in BASIC_OPS.into_iter().chain(other_ops) {
        workloads.extend(create_dtype_workloads!(
            format!("reduce/{name}"),
            UHD_BATCH,
            PLANAR,
            move |x| run_op(name, x)
        ));
    }
    for (name, dtype) in
        BASIC_OPS.into_iter().flat_map(|name| FLOAT_DTYPES.map(|dtype| (name, dtype)))
    {
        let id = format!("burn/{name}/{}", dtype.name());
        workloads.push(Workload::new(id, create_floats(UHD_BATCH, dtype), move |x| {
            run_burn_op(name, x)
        }));
    }
    let create_large = create_floats(LARGE_WORKLOAD_BATCH, DType::F32);
    workloads.push(Workload::new("large/histogram65536/f32", create_large, |x| {
        run_op("histogram65536", x)
    }));
    add_untuned_workloads(workloads);
    for name in ["sum", "minmax-loc", "histogram256"] {
        let [small, ..] =
            create_dtype_workloads!(format!("small/{name}"), SMALL_IMAGE, PLANAR, move |x| run_op(
                name, x
            ));
        workloads.push(small);
    }
    for name in BASIC_OPS.into_iter().chain(["histogram256"]) {
        suite
            .cpu_workloads
            .extend(create_cpu_workloads!(format!("cpu-reduce/{name}"), move |x| run_op(name, x)));
    }
    add_sweep_ops(&mut suite.sweep_ops);
    suite.latency_cases.extend([
        LatencyCase::new("statistics", |inputs, step| {
            inputs.slice_image(step).statistics(Statistic::ALL).mean
        }),
        LatencyCase::new("histogram", |inputs, step| {
            inputs.slice_image(step).histogram(200 + step, [0.0, 1.0])
        }),
    ]);
}

fn add_untuned_workloads(workloads: &mut Vec<Workload>) {
    for (input_name, shape, axes) in UNTUNED_REDUCTION_INPUTS {
        for name in ["sum", "minmax-loc", "to-row", "to-column", "histogram256"] {
            let id = format!("other-reduce/{input_name}/{name}");
            workloads.extend(create_dtype_workloads!(id, shape, axes, move |x| run_op(name, x)));
        }
    }
    for dtype in FLOAT_DTYPES {
        let format_id = |name| format!("other-reduce/{name}/{}", dtype.name());
        let create_slice = move |device: &Device| {
            create_floats([16, 1, 2400, 4096], dtype)(device).slice([
                0..16,
                0..1,
                64..2224,
                0..3840,
            ])
        };
        workloads.push(Workload::new(format_id("slice/sum"), create_slice, |x| x.image_sum()));
        let create_batch = create_floats(UHD_BATCH, dtype);
        let create_masked = move |device: &Device| {
            create_batch(device).masked(create_batch(device).greater_elem(0.5))
        };
        workloads.push(Workload::new(format_id("masked/mean"), create_masked, |x| x.image_mean()));
    }
    let cat = image::load_from_memory(include_bytes!("../../../examples/cat.jpg"));
    add_tiled_histograms(workloads, "photograph", cat.expect("it is a JPEG").into_luma8());
    add_tiled_histograms(workloads, "constant", image::GrayImage::from_pixel(1, 1, [128].into()));
}

/// The histogram of a UHD batch that is tiled with `tile`.
fn add_tiled_histograms(workloads: &mut Vec<Workload>, name: &str, tile: image::GrayImage) {
    let generate_pixels = move || {
        let (height, width) = (tile.height() as usize, tile.width() as usize);
        let get_row = |y: usize| {
            tile.as_raw()[y % height * width..][..width].iter().cycle().take(UHD_BATCH[3])
        };
        (0..UHD_BATCH[0] * UHD_BATCH[2]).flat_map(get_row).copied().collect::<Vec<u8>>()
    };
    let format_id = |dtype: DType| format!("other-reduce/{name}/histogram256/{}", dtype.name());
    for dtype in FLOAT_DTYPES {
        let generate_pixels = generate_pixels.clone();
        let create_input = move |device: &Device| {
            let values =
                generate_pixels().into_iter().map(|pixel| f32::from(pixel) / 255.0).collect();
            Tensor::<4>::from_data(TensorData::new(values, UHD_BATCH), device).cast(dtype)
        };
        workloads
            .push(Workload::new(format_id(dtype), create_input, |x| run_op("histogram256", x)));
    }
    let create_input = move |device: &Device| {
        Tensor::<4, Int>::from_data(
            TensorData::new(generate_pixels(), UHD_BATCH),
            (device, DType::U8),
        )
    };
    workloads
        .push(Workload::new(format_id(DType::U8), create_input, |x| run_op("histogram256", x)));
}

fn to_output(statistics: Statistics<4>) -> Output {
    let Statistics { sum, mean, variance, min, max, min_at, max_at, nonzero, count } = statistics;
    let floats = [sum, mean, variance, min, max].into_iter().flatten().map(Output::from);
    let integers = [min_at, max_at, nonzero, count].into_iter().flatten().map(Output::from);
    floats.chain(integers).collect::<Vec<_>>().into()
}

fn add_sweep_ops(ops: &mut Vec<SweepOp>) {
    use Statistic::*;
    let create_op = |name, layer: Reduce| {
        SweepOp::new(name, move |images| {
            Some(with_any_images!(images, |x| layer.try_forward(x).map(to_output)))
        })
    };
    let create_image_op = |name, statistics: &'static [Statistic]| {
        let run_method = move |images: Images| {
            with_any_images!(images, |x| to_output(x.statistics(statistics.to_vec())))
        };
        create_op(name, Reduce::new(statistics.to_vec())).method(run_method)
    };
    let histogram = Histogram::new(64, [0.0, 256.0]);
    ops.extend([
        create_image_op("mean", &[Mean]).float_graph(include_bytes!("../graphs/mean.onnx")),
        create_image_op("extremes", &[Min, Max, MinAt, MaxAt]),
        create_image_op("statistics", &Statistic::ALL).command("stats IN"),
        create_op("to-row", Reduce::new([Max]).to_row())
            .method(|images| with_any_images!(images, |x| x.reduce_to_row(Reduction::Max).into()))
            .graph(include_bytes!("../graphs/to-row.onnx")),
        create_op("to-column", Reduce::new([Mean]).to_column())
            .method(|images| {
                with_any_images!(images, |x| x.reduce_to_column(Reduction::Mean).into())
            })
            .float_graph(include_bytes!("../graphs/to-column.onnx")),
        SweepOp::new("histogram", move |images| {
            Some(with_any_images!(images, |x| histogram.try_forward(x).map(Output::from)))
        })
        .method(|images| with_any_images!(images, |x| x.histogram(64, [0.0, 256.0]).into()))
        .command("histogram IN OUT --bins 64 --range 0,256"),
    ]);
}
