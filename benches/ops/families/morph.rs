//! Morphology.

use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::cube::{into_handle, launch};
use burn_imgproc::extension::get_pixel_type;
use burn_imgproc::prelude::*;
use imgproc_kernels::ops::morph::morph_backward;

use crate::harness::inputs::{
    FLOAT_DTYPES, INTERLEAVED, LARGE_WORKLOAD_BATCH, PLANAR, SMALL_IMAGE, UHD_BATCH,
    create_cpu_workloads, create_dense_floats, create_dtype_workloads, create_floats,
};
use crate::harness::kernels::resolve_floats;
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Output, SweepOp, with_any_images};
use crate::harness::{Suite, Workload};

/// The element sizes in `docs/morphology.svg`.
const ELEMENT_SIDES: [usize; 12] = [3, 5, 7, 11, 15, 21, 31, 43, 63, 79, 101, 151];

fn create_dilation(element: Element) -> Morph {
    Morph::new(Operation::Dilate, element)
}

fn create_square(operation: Operation, side: usize) -> Morph {
    Morph::new(operation, Element::rect([side; 2]))
}

fn bind<K: burn_imgproc::ImageKind>(
    morph: &Morph,
) -> impl Fn(Tensor<4, K>) -> Tensor<4, K> + Clone + use<K> {
    let morph = morph.clone();
    move |x| morph.forward(x)
}

/// Workloads of f32, f16, u8 and Bool, on memory of `shape` that is permuted by `axes`.
fn create_workloads(id: &str, shape: [usize; 4], axes: [usize; 4], morph: &Morph) -> [Workload; 4] {
    let create_flat = create_floats([1, 1, 1, shape.iter().product()], DType::F16);
    let create_mask =
        move |device: &Device| create_flat(device).greater_elem(0.99).reshape(shape).permute(axes);
    let [single, half, bytes] = create_dtype_workloads!(id, shape, axes, bind(morph));
    [single, half, bytes, Workload::new(format!("{id}/bool"), create_mask, bind(morph))]
}

pub fn register(suite: &mut Suite) {
    for (name, morph) in [
        ("dilate-rect3", create_square(Operation::Dilate, 3)),
        ("dilate-rect15", create_square(Operation::Dilate, 15)),
        ("dilate-rect63", create_square(Operation::Dilate, 63)),
        ("open-rect5", create_square(Operation::Open, 5)),
        ("dilate-disc7", create_dilation(Element::disc(3))),
        ("dilate-disc31", create_dilation(Element::disc(15))),
    ] {
        suite.gpu_workloads.extend(create_workloads(
            &format!("morph/{name}"),
            UHD_BATCH,
            PLANAR,
            &morph,
        ));
        suite
            .cpu_workloads
            .extend(create_cpu_workloads!(format!("cpu-morph/{name}"), bind(&morph)));
    }
    for (name, morph) in [
        ("dilate-disc151", create_dilation(Element::disc(75))),
        ("tophat-disc51", Morph::new(Operation::TopHat, Element::disc(25))),
    ] {
        let id = format!("large/{name}");
        suite.gpu_workloads.extend(create_dtype_workloads!(
            id,
            LARGE_WORKLOAD_BATCH,
            PLANAR,
            bind(&morph)
        ));
    }
    add_backward_workloads(&mut suite.gpu_workloads);
    add_untuned_workloads(&mut suite.gpu_workloads);
    add_sweep_ops(&mut suite.sweep_ops);

    suite.latency_cases.push(LatencyCase::new("top-hat", |inputs, step| {
        inputs.slice_image(step).morph(Operation::TopHat, Element::rect([9; 2]))
    }));
    for (name, element) in [
        ("dilate-rect15", Element::rect([15; 2])),
        ("dilate-rect63", Element::rect([63; 2])),
        ("dilate-disc31", Element::disc(15)),
        ("dilate-disc63", Element::disc(31)),
    ] {
        suite.latency_cases.push(LatencyCase::new(name, move |inputs, step| {
            let options =
                MorphOptions::new(element.clone()).region([0; 2], [900 + step, 1800 + step]);
            inputs.image.clone().dilate(options)
        }));
    }
}

/// The backward pass of a dilation alone. Through autodiff, each call would need a forward pass too.
fn add_backward_workloads(workloads: &mut Vec<Workload>) {
    let create_rect = |side| Element::rect([side; 2]);
    for (id, shape, axes, element) in [
        ("backward/dilate-rect3", UHD_BATCH, PLANAR, create_rect(3)),
        ("backward/dilate-rect15", UHD_BATCH, PLANAR, create_rect(15)),
        ("other-backward/rect31", UHD_BATCH, PLANAR, create_rect(31)),
        ("other-backward/disc7", UHD_BATCH, PLANAR, Element::disc(3)),
        ("other-backward/odd-width", [16, 1, 2161, 3839], PLANAR, create_rect(3)),
        ("other-backward/tiny-planes", [256, 512, 28, 28], PLANAR, create_rect(3)),
        ("other-backward/rgb", [5, 2160, 3840, 3], INTERLEAVED, create_rect(3)),
        ("other-backward/nhwc", [32, 256, 256, 64], INTERLEAVED, create_rect(3)),
    ] {
        for dtype in FLOAT_DTYPES {
            let size = [shape[axes[2]], shape[axes[3]]];
            let pixel = get_pixel_type(dtype).expect("floats are supported");
            let plan = MorphOptions::new(element.clone()).plan(Operation::Dilate, size, pixel);
            let plan = Arc::new(plan.expect("the options are valid"));
            let create_input = create_dense_floats(shape, axes, dtype);
            workloads.push(Workload::new(
                format!("{id}/{}", dtype.name()),
                move |device| {
                    (resolve_floats(create_input(device)), resolve_floats(create_input(device)))
                },
                move |(input, gradient)| {
                    launch(input, dtype, |client, input| {
                        morph_backward(client, input, into_handle(gradient), &plan)
                    })
                },
            ));
        }
    }
}

fn add_untuned_workloads(workloads: &mut Vec<Workload>) {
    for (name, shape, axes, morph) in [
        ("odd-width", [16, 1, 2161, 3839], PLANAR, create_square(Operation::Dilate, 3)),
        ("one-image", [1, 1, 10_001, 13_000], PLANAR, create_square(Operation::Erode, 15)),
        ("tiny-planes", [256, 512, 28, 28], PLANAR, create_square(Operation::Dilate, 3)),
        ("long-row", [1, 1, 2, 60_000_000], PLANAR, create_dilation(Element::rect([1, 15]))),
        ("rgb", [5, 2160, 3840, 3], INTERLEAVED, create_square(Operation::Dilate, 3)),
        ("rgb-rect63", [5, 2160, 3840, 3], INTERLEAVED, create_square(Operation::Dilate, 63)),
        ("rgb-disc31", [5, 2160, 3840, 3], INTERLEAVED, create_dilation(Element::disc(15))),
        ("nhwc", [32, 256, 256, 64], INTERLEAVED, create_square(Operation::Dilate, 3)),
        ("nhwc-rect31", [32, 256, 256, 64], INTERLEAVED, create_square(Operation::Dilate, 31)),
        ("gradient", UHD_BATCH, PLANAR, create_square(Operation::Gradient, 3)),
        ("top-hat", UHD_BATCH, PLANAR, create_square(Operation::TopHat, 5)),
    ] {
        workloads.extend(create_workloads(&format!("other-morph/{name}"), shape, axes, &morph));
    }
    for side in ELEMENT_SIDES {
        for (name, element) in
            [("rect", Element::rect([side; 2])), ("disc", Element::disc(side / 2))]
        {
            let id = format!("sides/{name}{side}");
            let [single, _, bytes, _] =
                create_workloads(&id, UHD_BATCH, PLANAR, &create_dilation(element));
            workloads.extend([single, bytes]);
        }
    }
    let opening = Morph::new(Operation::Open, Element::disc(2));
    let [small, ..] = create_workloads("small/open", SMALL_IMAGE, PLANAR, &opening);
    workloads.push(small);
}

fn add_sweep_ops(ops: &mut Vec<SweepOp>) {
    let create_op = |name, layer: Morph| {
        let Morph { operation, options } = layer.clone();
        SweepOp::new(name, move |images| {
            Some(with_any_images!(images, |x| layer.try_forward(x).map(Output::from)))
        })
        .method(move |images| with_any_images!(images, |x| x.morph(operation, &options).into()))
    };
    ops.extend([
        create_op("dilate", create_square(Operation::Dilate, 5))
            .graph(include_bytes!("../graphs/dilate.onnx"))
            .command("morph dilate IN OUT --element rect:5x5"),
        create_op("open", Morph::new(Operation::Open, Element::disc(2)))
            .command("morph open IN OUT --element disc:2"),
        create_op("top-hat", create_square(Operation::TopHat, 9))
            .command("morph tophat IN OUT --element rect:9x9"),
    ]);
}
