//! Ordinary memory, for the CPU and for remote devices. The tensor takes it over without a copy.

use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use imgproc_plan::Result;

use super::slot::Staging;

pub struct HeapStaging {
    device: Device,
    bytes: Vec<u8>,
}

impl HeapStaging {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), bytes: Vec::new() }
    }
}

impl Staging for HeapStaging {
    fn prepare(&mut self, len: usize) -> Result<()> {
        self.bytes = vec![0; len];
        Ok(())
    }

    fn get_bytes(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    fn upload(&mut self, len: usize) -> Tensor<1, Int> {
        let data = TensorData::new(std::mem::take(&mut self.bytes), [len]);
        Tensor::from_data(data, (&self.device, DType::U8))
    }
}
