//! Resize, `resize_argmax` and the blur. `benches/baselines` times the `resize` ids in other libraries.

use std::cell::RefCell;
use std::rc::Rc;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};

use crate::harness::inputs::{
    FLOAT_DTYPES, INTERLEAVED, LARGE_WORKLOAD_BATCH, PLANAR, SMALL_IMAGE, UHD_IMAGE, create_bytes,
    create_dense_floats, create_floats, generate_bytes,
};
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Images, Output, SweepOp, with_any_images};
use crate::harness::{Suite, Workload};

const BLUR_SIGMA: f64 = 1.5;

pub fn register(suite: &mut Suite) {
    add_main_workloads(&mut suite.gpu_workloads);
    add_untuned_workloads(&mut suite.gpu_workloads);
    add_blur_workloads(&mut suite.gpu_workloads);
    add_argmax_workloads(&mut suite.gpu_workloads);
    add_cpu_workloads(&mut suite.cpu_workloads);
    add_argmax_workloads(&mut suite.cpu_workloads);
    add_sweep_ops(&mut suite.sweep_ops);
    suite.latency_cases.extend([
        LatencyCase::new("resize-up", |inputs, step| {
            inputs.image.clone().resize([1500 + step, 2500 + step])
        }),
        LatencyCase::new("resize-down", |inputs, step| {
            inputs.image.clone().resize(Resize::to([300 + step; 2]).bicubic())
        }),
        LatencyCase::new("blur", |inputs, step| inputs.slice_image(step).gaussian_blur(BLUR_SIGMA)),
    ]);
}

fn add_main_workloads(workloads: &mut Vec<Workload>) {
    for (name, shape, size, filter) in [
        ("nearest-2x", [16, 256, 80, 80], [160, 160], Filter::Nearest),
        ("bilinear-2x", [16, 64, 256, 256], [512, 512], Filter::Bilinear),
        ("bilinear-8x", [8, 19, 128, 256], [1024, 2048], Filter::Bilinear),
        ("bilinear-odd", [16, 21, 333, 517], [479, 641], Filter::Bilinear),
        ("bicubic-2x", [8, 3, 1080, 1920], [2160, 3840], Filter::Bicubic),
        ("bilinear-aa", [32, 3, 1080, 1920], [224, 224], Filter::Bilinear),
        ("bicubic-aa", [32, 3, 1080, 1920], [518, 518], Filter::Bicubic),
    ] {
        for dtype in FLOAT_DTYPES {
            let (id, input) =
                (format!("resize/{name}/{}", dtype.name()), create_floats(shape, dtype));
            let resize = Resize::to(size).filter(filter);
            workloads.push(Workload::new(id, input, move |x| x.resize(&resize)));
        }
    }
    let image = create_floats(SMALL_IMAGE, DType::F32);
    workloads.extend([
        Workload::new("small/add_scalar", image, |x| x.add_scalar(1.0)),
        Workload::new("small/resize-up", image, |x| x.resize([448, 448])),
        Workload::new("small/resize-down", image, |x| x.resize([96, 96])),
    ]);
}

fn add_untuned_workloads(workloads: &mut Vec<Workload>) {
    for dtype in FLOAT_DTYPES {
        let format_id = |name| format!("other/{name}/{}", dtype.name());
        for (name, shape, resize) in [
            ("one-image-up", [1, 1, 5001, 7001], Resize::scale(1.5)),
            ("one-image-down", [1, 1, 9001, 12001], Resize::to([1000, 1333])),
            ("odd-down", [40, 3, 1001, 1333], Resize::to([299, 299])),
            ("plain-half", [32, 3, 1080, 1920], Resize::scale(0.5).antialias(false)),
            ("slightly-down", [32, 3, 1080, 1920], Resize::scale(0.9)),
            ("lanczos-up", [8, 3, 1080, 1920], Resize::scale(1.5).lanczos3()),
            ("thumbnail", [32, 3, 1080, 1920], Resize::to([8, 8]).area()),
            ("tiny-planes-up", [256, 2048, 7, 7], Resize::scale(2.0)),
            ("tiny-planes-down", [256, 512, 28, 28], Resize::to([7, 7])),
            ("long-row", [1, 1, 1, 30_000_000], Resize::scales([1.0, 2.0])),
        ] {
            let input = create_floats(shape, dtype);
            workloads.push(Workload::new(format_id(name), input, move |x| x.resize(&resize)));
        }
        for (name, shape, resize) in [
            ("nhwc-up", [16, 256, 256, 64], Resize::scale(2.0)),
            ("nhwc-down", [16, 512, 512, 64], Resize::scale(0.25)),
            ("nhwc-rgb-down", [32, 1080, 1920, 3], Resize::to([224, 224])),
        ] {
            let input = create_dense_floats(shape, INTERLEAVED, dtype);
            workloads.push(Workload::new(format_id(name), input, move |x| x.resize(&resize)));
        }
        let create_slice = move |device: &Device| {
            create_floats([16, 64, 320, 384], dtype)(device).slice([0..16, 0..64, 32..288, 0..256])
        };
        workloads
            .push(Workload::new(format_id("slice-up"), create_slice, |x| x.resize([512, 512])));
    }
    for (name, shape, axes, size) in [
        ("planar-down", [32, 3, 1080, 1920], PLANAR, [224, 224]),
        ("planar-up", [8, 3, 1080, 1920], PLANAR, [2160, 3840]),
        ("nhwc-rgb-down", [32, 1080, 1920, 3], INTERLEAVED, [224, 224]),
    ] {
        workloads.push(Workload::new(
            format!("other/{name}/u8"),
            create_bytes(shape, axes),
            move |x| x.resize(size),
        ));
    }
}

fn add_blur_workloads(workloads: &mut Vec<Workload>) {
    for dtype in FLOAT_DTYPES {
        let (name, planar) = (dtype.name(), create_floats(LARGE_WORKLOAD_BATCH, dtype));
        let rgb = create_dense_floats([8, 1944, 2592, 3], INTERLEAVED, dtype);
        workloads.extend([
            Workload::new(format!("large/blur-sigma8/{name}"), planar, |x| x.gaussian_blur(8.0)),
            Workload::new(format!("other/blur-sigma2/{name}"), planar, |x| x.gaussian_blur(2.0)),
            Workload::new(format!("other/blur-sigma8-rgb/{name}"), rgb, |x| x.gaussian_blur(8.0)),
        ]);
    }
}

fn add_argmax_workloads(workloads: &mut Vec<Workload>) {
    for (id, shape @ [n, c, h, w], size) in [
        ("pipeline/upsample-argmax", [8, 19, 128, 256], [1024, 2048]),
        ("other/argmax-odd", [8, 21, 65, 97], [1081, 1923]),
        ("other/argmax-150-classes", [16, 150, 128, 128], [512, 512]),
        ("other/argmax-2x", [8, 19, 512, 1024], [1024, 2048]),
    ] {
        let layer = ResizeArgmax::new(size).dtype(DType::U8);
        let run = move |x: Tensor<4>| layer.forward(x);
        let interleaved = create_dense_floats([n, h, w, c], INTERLEAVED, DType::F16);
        workloads.extend([
            Workload::new(id, create_floats(shape, DType::F16), run.clone()),
            Workload::new(format!("{id}-nhwc"), interleaved, run),
            Workload::new(format!("{id}-i32"), create_floats(shape, DType::F16), move |x| {
                x.resize_argmax(size)
            }),
        ]);
    }
}

/// Beside `fast_image_resize`. Both use every core and allocate their output.
fn add_cpu_workloads(workloads: &mut Vec<Workload>) {
    for (name, source @ [height, width], size, filter) in [
        ("bilinear-aa", [1080, 1920], [224, 224], Filter::Bilinear),
        ("bicubic-aa", [1080, 1920], [518, 518], Filter::Bicubic),
        ("lanczos-aa", [3000, 4000], [600, 800], Filter::Lanczos3),
        ("bilinear-2x", [540, 960], [1080, 1920], Filter::Bilinear),
        ("bicubic-2x", [540, 960], [1080, 1920], Filter::Bicubic),
        ("nearest-2x", [540, 960], [1080, 1920], Filter::Nearest),
    ] {
        let create_resize = move || Resize::to(size).filter(filter);
        let (id, shape) = (format!("cpu/{name}"), [1, 1, height, width]);
        let rgb = create_bytes([1, height, width, 3], INTERLEAVED);
        workloads.extend([
            Workload::new(format!("{id}/f32"), create_floats(shape, DType::F32), move |x| {
                x.resize(create_resize())
            }),
            Workload::new(format!("{id}/u8"), create_bytes(shape, PLANAR), move |x| {
                x.resize(create_resize())
            }),
            Workload::new(format!("{id}/rgb"), rgb, move |x| x.resize(create_resize())),
        ]);
        for (kind, pixel) in
            [("f32", PixelType::F32), ("u8", PixelType::U8), ("rgb", PixelType::U8x3)]
        {
            let id = format!("{id}/{kind}/fast_image_resize");
            workloads.push(create_baseline(id, pixel, source, size, filter));
        }
    }
    let image = create_floats(UHD_IMAGE, DType::F32);
    workloads.push(Workload::new("cpu-blur/sigma1.5/f32", image, |x| x.gaussian_blur(BLUR_SIGMA)));
}

fn create_baseline(
    id: String,
    pixel: PixelType,
    [height, width]: [usize; 2],
    size: [usize; 2],
    filter: Filter,
) -> Workload {
    let options = ResizeOptions::new().resize_alg(match filter {
        Filter::Nearest => ResizeAlg::Nearest,
        Filter::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
        Filter::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
        _ => ResizeAlg::Convolution(FilterType::Lanczos3),
    });
    let create_input = move |_: &Device| {
        let bytes = generate_bytes(height * width * pixel.size());
        let pixels = match pixel {
            PixelType::F32 => bytes[..height * width]
                .iter()
                .flat_map(|&byte| f32::from(byte).to_ne_bytes())
                .collect(),
            _ => bytes,
        };
        Rc::new((pixels, RefCell::new(Resizer::new())))
    };
    Workload::new(id, create_input, move |input| {
        let source = ImageRef::new(width as u32, height as u32, &input.0, pixel).unwrap();
        let mut output = Image::new(size[1] as u32, size[0] as u32, pixel);
        input.1.borrow_mut().resize(&source, &mut output, &options).unwrap();
        output
    })
}

fn add_sweep_ops(ops: &mut Vec<SweepOp>) {
    let create_op = |name, scale, filter| {
        let layer = Resize::scale(scale).filter(filter);
        let resize = layer.clone();
        SweepOp::new(name, move |images| {
            Some(with_any_images!(images, |x| layer.try_forward(x).map(Output::from)))
        })
        .method(move |images| with_any_images!(images, |x| x.resize(&resize).into()))
    };
    let (blur, argmax) =
        (Blur::new([BLUR_SIGMA; 2]), ResizeArgmax::new(Resize::scale(1.5)).dtype(DType::U8));
    let argmax_options = argmax.clone();
    let expect_floats = |images: Images| images.into_floats().expect("the module accepted them");
    ops.extend([
        create_op("shrink", 0.3, Filter::Bilinear)
            .graph(include_bytes!("../graphs/shrink.onnx"))
            .command("resize IN OUT --scale 0.3"),
        create_op("enlarge", 1.5, Filter::Bicubic)
            .graph(include_bytes!("../graphs/enlarge.onnx"))
            .command("resize IN OUT --scale 1.5 --filter bicubic"),
        create_op("nearest", 1.5, Filter::Nearest)
            .graph(include_bytes!("../graphs/nearest.onnx"))
            .command("resize IN OUT --scale 1.5 --filter nearest"),
        SweepOp::new("blur", move |images| {
            Some(blur.try_forward(images.into_floats()?).map(Output::from))
        })
        .method(move |images| expect_floats(images).gaussian_blur(BLUR_SIGMA).into()),
        SweepOp::new("argmax", move |images| {
            Some(argmax.try_forward(images.into_floats()?).map(Output::from))
        })
        .method(move |images| expect_floats(images).resize_argmax(&argmax_options).into()),
    ]);
}
