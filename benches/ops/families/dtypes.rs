//! bf16, u16 and f64 beside f16, on a few workloads of each op family.

use std::any::Any;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::ImageKind;
use burn_imgproc::prelude::*;

use crate::harness::inputs::{UHD_BATCH, create_floats};
use crate::harness::{Suite, Workload};

const OPS: [(&str, [usize; 4]); 12] = [
    ("bilinear-2x", [16, 64, 256, 256]),
    ("bilinear-aa", [32, 3, 1080, 1920]),
    ("dilate-rect3", UHD_BATCH),
    ("dilate-rect63", UHD_BATCH),
    ("dilate-disc31", UHD_BATCH),
    ("top-hat", UHD_BATCH),
    ("sum", UHD_BATCH),
    ("variance", UHD_BATCH),
    ("minmax-loc", UHD_BATCH),
    ("to-row", UHD_BATCH),
    ("histogram256", UHD_BATCH),
    ("integral", UHD_BATCH),
];

fn run_op<K: ImageKind + 'static>(name: &str, x: Tensor<4, K>) -> Box<dyn Any> {
    let (white, sums) =
        if x.dtype().is_float() { (1.0, Sums::F32) } else { (65_536.0, Sums::WrappingU32) };
    match name {
        "bilinear-2x" => Box::new(x.resize(Resize::scale(2.0))),
        "bilinear-aa" => Box::new(x.resize([224, 224])),
        "dilate-rect3" => Box::new(x.dilate(Element::rect([3; 2]))),
        "dilate-rect63" => Box::new(x.dilate(Element::rect([63; 2]))),
        "dilate-disc31" => Box::new(x.dilate(Element::disc(15))),
        "top-hat" => Box::new(x.top_hat(Element::rect([5; 2]))),
        "sum" => Box::new(x.image_sum()),
        "variance" => Box::new(x.image_variance()),
        "minmax-loc" => Box::new(x.min_max_at()),
        "to-row" => Box::new(x.reduce_to_row(Reduction::Sum)),
        "histogram256" => Box::new(x.histogram(256, [0.0, white])),
        "integral" => Box::new(Integral::new().sums(sums).forward(x)),
        _ => unreachable!("{name} is not a workload"),
    }
}

pub fn register(suite: &mut Suite) {
    let mut add_workload =
        |workload: Workload, dtype| suite.gpu_workloads.push(workload.require_dtype(dtype));
    let format_id = |name, dtype: DType| format!("dtypes/{name}/{}", dtype.name());
    for (name, shape) in OPS {
        for dtype in [DType::F16, DType::BF16, DType::F64] {
            let input = create_floats(shape, dtype);
            add_workload(
                Workload::new(format_id(name, dtype), input, move |x| run_op(name, x)),
                dtype,
            );
        }
        let input = move |device: &Device| {
            (create_floats(shape, DType::F32)(device) * 65_535.0).int().cast(DType::U16)
        };
        add_workload(
            Workload::new(format_id(name, DType::U16), input, move |x| run_op(name, x)),
            DType::U16,
        );
    }
    for dtype in [DType::F16, DType::BF16] {
        let (id, logits) =
            (format_id("upsample-argmax", dtype), create_floats([8, 19, 128, 256], dtype));
        add_workload(Workload::new(id, logits, |x| x.resize_argmax([1024, 2048])), dtype);
    }
}
