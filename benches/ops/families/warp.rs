//! Warps, grid sampling, warped crops and RoIAlign.

use burn::prelude::*;
use burn::tensor::{DType, Distribution};
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, create_affine_grid};
use fastrand::Rng;

use crate::harness::inputs::{
    FLOAT_DTYPES, INTERLEAVED, PLANAR, SMALL_IMAGE, create_bytes, create_cpu_workloads,
    create_dense_floats, create_dtype_workloads,
};
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Output, SweepOp, with_any_images};
use crate::harness::{Suite, Workload};

const FRAMES: [usize; 4] = [32, 1080, 1920, 3];
const PLANAR_FRAMES: [usize; 4] = [32, 3, 1080, 1920];

/// The rotation by 10 degrees about the center of `images`.
fn create_rotation<K: ImageKind>(images: &Tensor<4, K>) -> [[f64; 3]; 2] {
    let ((sin, cos), [.., y, x]) =
        (10f64.to_radians().sin_cos(), images.dims().map(|len| len as f64 / 2.0));
    [[cos, -sin, x - x * cos + y * sin], [sin, cos, y - x * sin - y * cos]]
}

fn rotate<K: ImageKind>(images: Tensor<4, K>, warp: Warp) -> Tensor<4, K> {
    let matrix = create_rotation(&images);
    images.warp(matrix, warp)
}

fn rotate_bilinear<K: ImageKind>(images: Tensor<4, K>) -> Tensor<4, K> {
    rotate(images, Warp::new())
}

fn tilt(images: Tensor<4, Int>) -> Tensor<4, Int> {
    let [first, second] = create_rotation(&images);
    images.warp([first, second, [2e-5, 1e-5, 1.0]], Warp::new())
}

/// Without the padding that CUDA adds to rows.
fn upload_dense<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::<1>::from_floats(&values[..], device).reshape(shape)
}

/// The identity grid, plus a smooth flow field.
fn create_flow_grid(dtype: DType, device: &Device) -> Tensor<4> {
    let theta = upload_dense([1.0, 0.0, 0.0, 0.0, 1.0, 0.0].repeat(16), [16, 2, 3], device);
    let identity = create_affine_grid(theta, [128, 256], false).expect("the shapes are valid");
    let flow = Tensor::<4>::random([16, 2, 8, 16], Distribution::Normal(0.0, 0.05), device);
    let grid = (identity + flow.resize([128, 256]).permute([0, 2, 3, 1])).cast(dtype);
    grid.flatten::<1>(0, 3).reshape([16, 128, 256, 2])
}

/// 32 squares in each frame, 80 to 240 pixels wide, and rotated by up to half a radian.
fn create_face_boxes(device: &Device) -> CropRegions {
    let rng = &mut Rng::with_seed(0);
    let values = (0..32 * 32).flat_map(|_| {
        let (side, angle) = (80.0 + 160.0 * rng.f32(), (rng.f32() - 0.5).to_degrees());
        [288.0 + 1344.0 * rng.f32(), 162.0 + 756.0 * rng.f32(), side, side, angle]
    });
    CropRegions::RotatedBoxes(upload_dense(values.collect(), [32, 32, 5], device))
}

/// 1,000 boxes in each of four images, with sides of 4 to 28.
fn create_roi_boxes(device: &Device) -> Tensor<2> {
    let rng = &mut Rng::with_seed(0);
    let values = (0..4000).flat_map(|index| {
        let [x, y, width, height] = [160.0, 160.0, 24.0, 24.0].map(|range| range * rng.f32());
        [(index / 1000) as f32, x, y, x + 4.0 + width, y + 4.0 + height]
    });
    upload_dense(values.collect(), [4000, 5], device)
}

pub fn register(suite: &mut Suite) {
    add_image_workloads(&mut suite.gpu_workloads);
    add_feature_workloads(&mut suite.gpu_workloads);
    suite.cpu_workloads.extend(create_cpu_workloads!("cpu-warp/affine", rotate_bilinear));

    // The program's matrix cannot depend on the size, so this rotates about the origin, by 1 degree.
    const MATRIX: [[f64; 3]; 2] = [[0.9998, -0.0175, 0.0], [0.0175, 0.9998, 0.0]];
    let run_module = |images| {
        Some(with_any_images!(images, |x| Warp::new().try_forward(x, MATRIX).map(Output::from)))
    };
    let op = SweepOp::new("warp", run_module)
        .method(|images| with_any_images!(images, |x| x.warp(MATRIX, Warp::new()).into()));
    suite.sweep_ops.push(op.command("warp IN OUT --matrix=0.9998,-0.0175,0,0.0175,0.9998,0"));
    suite.latency_cases.extend([
        LatencyCase::new("warp", |inputs, step| rotate_bilinear(inputs.slice_image(step))),
        LatencyCase::new("warp-crops", |inputs, step| {
            let boxes = upload_dense(
                vec![900.0, 500.0, 200.0, 200.0, 20.0],
                [1, 1, 5],
                &inputs.frame.device(),
            );
            WarpCrops::new([100 + step; 2])
                .forward(inputs.frame.clone(), CropRegions::RotatedBoxes(boxes))
        }),
    ]);
}

fn add_image_workloads(workloads: &mut Vec<Workload>) {
    workloads.extend(create_dtype_workloads!(
        "warp/affine",
        PLANAR_FRAMES,
        PLANAR,
        rotate_bilinear
    ));
    let create_rgb = create_bytes(FRAMES, INTERLEAVED);
    workloads.push(Workload::new("warp/affine-rgb/u8", create_rgb, rotate_bilinear));
    workloads.push(Workload::new("warp/perspective-rgb/u8", create_rgb, tilt));
    for (name, warp) in [("nearest", Warp::new().nearest()), ("bicubic", Warp::new().bicubic())] {
        let create_images = create_dense_floats(PLANAR_FRAMES, PLANAR, DType::F32);
        workloads.push(Workload::new(format!("other-warp/{name}/f32"), create_images, move |x| {
            rotate(x, warp.clone())
        }));
    }
    let create_matrices = |device: &Device| {
        let images = create_dense_floats(PLANAR_FRAMES, PLANAR, DType::F16)(device);
        let rows = create_rotation(&images).map(|row| row.map(|value| value as f32));
        (images, upload_dense(rows.as_flattened().repeat(32), [32, 2, 3], device))
    };
    workloads.push(Workload::new(
        "other-warp/matrix-per-image/f16",
        create_matrices,
        |(x, matrices)| x.warp(matrices, Warp::new()),
    ));
    let [small, ..] = create_dtype_workloads!("small/warp", SMALL_IMAGE, PLANAR, rotate_bilinear);
    workloads.push(small);

    let values = Preprocess::new([112, 112]).normalize([0.5; 3], [0.5; 3]).dtype(DType::F16);
    for (id, antialias) in [("warp/faces", false), ("other-warp/faces-antialiased", true)] {
        let crops = WarpCrops::new([112, 112]).values(&values).antialias(antialias);
        let create_inputs =
            |device: &Device| (create_bytes(FRAMES, PLANAR)(device), create_face_boxes(device));
        workloads.push(Workload::new(id, create_inputs, move |(x, boxes)| crops.forward(x, boxes)));
    }
}

fn add_feature_workloads(workloads: &mut Vec<Workload>) {
    for (group, suffix, axes) in [("warp", "", PLANAR), ("other-warp", "-nhwc", INTERLEAVED)] {
        for dtype in FLOAT_DTYPES {
            let create_features = |shape @ [n, c, h, w]: [usize; 4]| {
                create_dense_floats(if axes == PLANAR { shape } else { [n, h, w, c] }, axes, dtype)
            };
            let [create_flow_features, create_roi_features] =
                [[16, 128, 128, 256], [4, 256, 200, 336]].map(create_features);
            let roi_align = RoiAlign::new([7, 7]).sampling_ratio(2).aligned(true);
            workloads.extend([
                Workload::new(
                    format!("{group}/grid-sample{suffix}/{}", dtype.name()),
                    move |device: &Device| {
                        (create_flow_features(device), create_flow_grid(dtype, device))
                    },
                    |(x, grid)| x.grid_sample(grid, GridSample::new()),
                ),
                Workload::new(
                    format!("{group}/roi-align{suffix}/{}", dtype.name()),
                    move |device: &Device| (create_roi_features(device), create_roi_boxes(device)),
                    move |(x, boxes)| roi_align.forward(x, boxes),
                ),
            ]);
        }
    }
}
