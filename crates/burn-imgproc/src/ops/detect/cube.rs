//! The ops on CubeCL runtimes.

use burn::backend::cubecl::dtype_to_storage_type;
use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::detect as kernels;
use imgproc_plan::ops::detect::{NmsPlan, PastePlan};

use super::backend::DetectOps;
use crate::extension::cube::{
    KernelContext, into_dense_handle, into_handle, into_optional_handle, launch,
};
use crate::extension::{Image, Optional};

impl DetectOps for CubeBackend {
    fn suppress_boxes(
        boxes: CubeTensor,
        scores: Optional<Self>,
        classes: Optional<Self>,
        plan: NmsPlan,
    ) -> (CubeTensor, CubeTensor, CubeTensor, CubeTensor, CubeTensor) {
        let (context, boxes) = (KernelContext::new(&boxes), into_handle(boxes));
        let scores = into_optional_handle(scores).unwrap_or_else(|| boxes.clone());
        let inputs = kernels::NmsInputs { boxes, scores, classes: into_optional_handle(classes) };
        let [boxes, scores, integers @ ..] =
            kernels::suppress_boxes(&context.client, &inputs, &plan);
        let [classes, indices, counts] = integers.map(|output| context.wrap(output, DType::I32));
        let [boxes, scores] = [boxes, scores].map(|output| context.wrap(output, DType::F32));
        (boxes, scores, classes, indices, counts)
    }

    fn paste_masks(
        masks: CubeTensor,
        coefficients: Optional<Self>,
        boxes: Optional<Self>,
        table: Optional<Self>,
        plan: PastePlan,
        dtype: DType,
    ) -> Image<Self> {
        let coefficients = into_optional_handle(coefficients);
        let [boxes, table] = [boxes, table].map(|input| input.into_inner().map(into_dense_handle));
        Image::new(launch(masks, dtype, |client, masks| {
            let inputs = kernels::PasteInputs { masks, coefficients, boxes, table };
            kernels::paste_masks(client, &inputs, &plan, dtype_to_storage_type(dtype))
        }))
    }
}
