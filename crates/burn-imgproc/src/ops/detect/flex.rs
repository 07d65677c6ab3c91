//! The ops on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::DType;
use imgproc_cpu::ops::detect as cpu;
use imgproc_plan::ops::detect::{NmsPlan, PastePlan};

use super::backend::DetectOps;
use crate::extension::flex::{as_view, into_dense, into_flex, to_data_type};
use crate::extension::{Image, Optional};

impl DetectOps for Flex {
    fn suppress_boxes(
        boxes: FlexTensor,
        scores: Optional<Self>,
        classes: Optional<Self>,
        plan: NmsPlan,
    ) -> (FlexTensor, FlexTensor, FlexTensor, FlexTensor, FlexTensor) {
        let (scores, classes) = (scores.into_inner(), classes.into_inner());
        let inputs = cpu::NmsInputs {
            boxes: as_view(&boxes),
            scores: as_view(scores.as_ref().unwrap_or(&boxes)),
            classes: classes.as_ref().map(as_view),
        };
        let [boxes, scores, integers @ ..] = cpu::suppress_boxes(&inputs, &plan);
        let [classes, indices, counts] = integers.map(|output| into_flex(output, DType::I32));
        (into_flex(boxes, DType::F32), into_flex(scores, DType::F32), classes, indices, counts)
    }

    fn paste_masks(
        masks: FlexTensor,
        coefficients: Optional<Self>,
        boxes: Optional<Self>,
        table: Optional<Self>,
        plan: PastePlan,
        dtype: DType,
    ) -> Image<Self> {
        let coefficients = coefficients.into_inner();
        let [boxes, table] = [boxes, table].map(|input| input.into_inner().map(into_dense));
        let inputs = cpu::PasteInputs {
            masks: as_view(&masks),
            coefficients: coefficients.as_ref().map(as_view),
            boxes: boxes.as_ref().map(FlexTensor::storage),
            table: table.as_ref().map(FlexTensor::storage),
        };
        Image::new(into_flex(cpu::paste_masks(&inputs, &plan, to_data_type(dtype)), dtype))
    }
}
