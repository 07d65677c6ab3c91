//! Large volumes of bytes, and their scratch memory.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Statistic;
use burn_imgproc::prelude::*;

use crate::support::devices;
use crate::support::kernels::gpu_devices;

const SIDE: usize = 1024;

type Op = fn(Tensor<3, Int>) -> Tensor<3, Int>;

#[test]
#[ignore = "needs a CUDA device with 16 GB"]
fn ops_process_gigabyte_volume() {
    let (_, device) =
        devices().iter().find(|(name, _)| *name == "cuda").expect("CUDA is available");
    let mut bytes = vec![0u8; SIDE.pow(3)];
    bytes[(1000 * SIDE + 1002) * SIDE + 1004] = 200;
    let volume =
        Tensor::<3, Int>::from_data(TensorData::new(bytes, [SIDE; 3]), (device, DType::U8));
    let count_nonzero = |volume: Tensor<3, Int>| {
        volume.volume_statistics([Statistic::Nonzero]).nonzero.unwrap().into_scalar::<i32>()
    };

    assert_eq!(count_nonzero(volume.clone().dilate(Element::cuboid([5; 3]))), 125);
    assert_eq!(count_nonzero(volume.clone().dilate(Element::ball(3))), 123);
    let quantiles = volume.clone().volume_quantiles([0.5, 1.0]);
    assert_eq!(quantiles.into_data(), TensorData::from([[[0f32, 200.0]]]));
    let statistics = volume
        .clone()
        .resize(Resize::to_volume([512; 3]).area())
        .volume_statistics([Statistic::Sum, Statistic::MaxAt]);
    assert_eq!(statistics.sum.unwrap().into_scalar::<f32>(), 25.0);
    assert_eq!(statistics.max_at.unwrap().into_data(), TensorData::from([[[500i32, 501, 502]]]));
    // This takes slabs. The voxel contributes to eight outputs, each of which is rounded.
    let shrunk = volume.clone().resize(Resize::to_volume([1000; 3]).area());
    let statistics = shrunk.volume_statistics([Statistic::Sum, Statistic::MaxAt]);
    let expected_sum = 200.0 * (1000f32 / 1024.0).powi(3);
    assert!((statistics.sum.unwrap().into_scalar::<f32>() - expected_sum).abs() <= 4.0);
    assert_eq!(statistics.max_at.unwrap().into_data(), TensorData::from([[[977i32, 978, 980]]]));
    let mask = volume.greater_elem(0).dilate(Element::ball(3));
    let statistics =
        mask.keep_largest(1, Connectivity::Six).volume_statistics([Statistic::Nonzero]);
    assert_eq!(statistics.nonzero.unwrap().into_scalar::<i32>(), 123);
}

#[test]
#[ignore = "needs a CUDA device with 16 GB, and must run alone"]
fn scratch_of_gigabyte_volume_is_at_most_twice_its_size() {
    let (_, device) =
        devices().iter().find(|(name, _)| *name == "cuda").expect("CUDA is available");
    let ops: [(&str, Op); 5] = [
        ("closing by a box", |x| x.close(Element::cuboid([5; 3]))),
        ("closing by a ball", |x| x.close(Element::ball(3))),
        ("top-hat by a ball", |x| x.top_hat(Element::ball(3))),
        ("area resize", |x| x.resize(Resize::to_volume([1000; 3]).area())),
        ("bicubic resize", |x| x.resize(Resize::to_volume([700; 3]).bicubic())),
    ];
    assert_scratch_is_at_most_twice_input(SIDE, &ops, device);
}

#[test]
#[ignore = "must run alone"]
fn slabs_reuse_buffers_when_depth_has_remainder() {
    for (_, device) in gpu_devices() {
        let resize: Op = |x| x.resize(Resize::to_volume([251; 3]).area());
        assert_scratch_is_at_most_twice_input(256, &[("area resize", resize)], device);
    }
}

fn assert_scratch_is_at_most_twice_input(side: usize, ops: &[(&str, Op)], device: &Device) {
    let zeros = TensorData::new(vec![0u8; side.pow(3)], [side; 3]);
    let volume = Tensor::<3, Int>::from_data(zeros, (device, DType::U8));
    let get_reserved_bytes = || {
        device.sync().unwrap();
        device.memory_pool_usage().unwrap().bytes_reserved as usize
    };
    let scratch_ratios: Vec<_> = ops
        .iter()
        .map(|&(name, op)| {
            get_reserved_bytes();
            device.memory_cleanup();
            let before = get_reserved_bytes();
            // A persistent buffer has its exact size, and stays reserved. So the growth bounds the peak.
            let output = device.memory_persistent_allocations(volume.clone(), op);
            let growth = get_reserved_bytes() - before;
            let output_bytes = output.shape().num_elements() * output.dtype().size();
            assert!(growth >= output_bytes, "{name}: the growth includes the output");
            (name, (growth - output_bytes) as f64 / side.pow(3) as f64)
        })
        .collect();
    println!("scratch over the size of the input: {scratch_ratios:.3?}");
    assert!(scratch_ratios.iter().all(|(_, ratio)| *ratio < 2.01), "{scratch_ratios:?}");
}
