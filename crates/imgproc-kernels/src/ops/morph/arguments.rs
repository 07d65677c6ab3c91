//! The tables and launch arguments that the four forward kernels have in common.

use cubecl::prelude::*;
use cubecl::server::Handle;

use super::epilogue::EpilogueOperand;
use super::problem::{PassProblem, to_kernel_layout};
use super::reader::{InputBuffersLaunch, LoadConfig, LoadParamsLaunch};
use super::strips::StripLayout;
use super::writer::{StoreConfig, StoreParamsLaunch};
use crate::device::launch::{bind_buffer, select_address_type};
use crate::device::types::{U32, VECTOR_BYTES};
use crate::device::{KernelClient, TableUploader};
use crate::primitives::border::BorderTable;
use crate::primitives::image::Image;
use crate::primitives::threshold::Threshold;
use crate::primitives::view::bind_view;

/// The number of columns beyond its halo that a unit may load, because it loads whole vectors.
const EXTRA_COLUMN_PADDING: usize = 16;

/// How a pass loads and stores, with its border tables in device memory.
pub struct PassTables {
    load: LoadConfig,
    store: StoreConfig,
    strips: StripLayout,
    row_table: Handle,
    columns: BorderTable,
    fill_word: u32,
    origin: [usize; 2],
    output_size: [usize; 2],
}

impl PassTables {
    pub fn new(
        uploader: &mut TableUploader,
        &PassProblem { plan, pass, .. }: &PassProblem,
        load: LoadConfig,
        store: StoreConfig,
        strips: StripLayout,
    ) -> Self {
        let (border, padding) = (plan.border(), pass.radius()[1] + EXTRA_COLUMN_PADDING);
        Self {
            load,
            store,
            strips,
            row_table: uploader.upload(&strips.build_row_table(pass, border, load)),
            columns: BorderTable::new(
                uploader,
                border,
                pass.input_size[1],
                padding,
                load.pixel_stride,
            ),
            // The factor has a one in each pixel, so the product repeats the fill value.
            fill_word: plan.get_fill_bits(&pass.stages[0]) as u32
                * (u32::MAX / load.format.pixel_mask()),
            origin: pass.origin,
            output_size: pass.output_size,
        }
    }
}

/// The image that a pass reads. With a `threshold`, its pixels are the results of that comparison.
#[derive(Clone, Copy)]
pub struct PassInput<'a> {
    pub image: &'a Image,
    pub threshold: Option<&'a Threshold>,
}

impl<'a> PassInput<'a> {
    pub fn new(image: &'a Image) -> Self {
        Self { image, threshold: None }
    }

    /// The type of the pixels, and of the output.
    pub fn elem(self) -> ElemType {
        self.threshold.map_or(self.image.tensor.dtype, |threshold| threshold.mask_elem)
    }
}

/// The images of one launch.
///
/// The kernels launch unchecked. Their global memory accesses are in bounds if `input` has the size
/// for which `tables` were built, and `operand` covers the output. A `Reader` loads only at table
/// entries, and loads a vector only within a row. A `Writer` is used only for in-bounds columns and
/// images, and checks rows itself.
pub struct PassArguments<'a> {
    tables: &'a PassTables,
    input: &'a Image,
    threshold: Option<&'a Threshold>,
    operand: EpilogueOperand<'a>,
    pub output: Image,
    /// The item types of the input's scalar binding and of the output.
    pub types: [ElemType; 2],
}

impl<'a> PassArguments<'a> {
    /// Allocates the output. Where the device cannot store a single pixel, that has one word for each.
    pub fn new(
        client: &KernelClient,
        tables: &'a PassTables,
        input: PassInput<'a>,
        operand: EpilogueOperand<'a>,
    ) -> Self {
        let (store, elem, PassInput { image: input, threshold }) =
            (tables.store, input.elem(), input);
        let scalar_type = client.limits.get_bits_type(store.format.bit_count);
        let (item_type, output_elem, row_alignment) = match store.is_vectorized {
            true => (U32, elem, store.column_count),
            false if scalar_type.size() > elem.size() => (scalar_type, scalar_type, 1),
            false => (scalar_type, elem, 1),
        };
        let output = input.empty_like(client, tables.output_size, output_elem, row_alignment);
        let input_type = client.limits.get_bits_type(8 * input.tensor.dtype.size());
        Self { tables, input, threshold, operand, output, types: [input_type, item_type] }
    }

    pub fn address_type(&self) -> AddressType {
        select_address_type(&self.input.tensor, &self.output.tensor)
            .max(select_address_type(&self.operand.image.tensor, &self.output.tensor))
    }

    pub fn input_vector_size(&self) -> usize {
        self.tables.load.words_per_load().max(1)
    }

    pub fn output_vector_size(&self) -> usize {
        let store = self.tables.store;
        if store.is_vectorized { store.words_per_row().min(VECTOR_BYTES / 4) } else { 1 }
    }

    pub fn bind_input<I: Numeric, V: Size>(&self) -> InputBuffersLaunch<I, V> {
        let handle = &self.input.tensor.handle;
        InputBuffersLaunch {
            scalars: bind_buffer(handle, self.types[0].size()),
            vectors: bind_buffer(handle, 4),
            range: self.threshold.map(|threshold| threshold.bind(self.input.tensor.dtype)).into(),
        }
    }

    pub fn bind_output(&self) -> BufferArg {
        bind_buffer(&self.output.tensor.handle, self.types[1].size())
    }

    pub fn bind_load_params(&self) -> LoadParamsLaunch {
        let (tables, pixel_stride) = (self.tables, self.tables.load.pixel_stride);
        let layout = to_kernel_layout(&self.input.layout, pixel_stride);
        LoadParamsLaunch {
            view: bind_view(&layout),
            row_table: bind_buffer(&tables.row_table, 4),
            columns: tables.columns.bind(),
            origin_y: tables.origin[0],
            origin_x: tables.origin[1] * pixel_stride,
            last_image_index: layout.image_count() - 1,
            height: layout.rows.len,
            batch_count: tables.strips.batch_count,
            fill_word: tables.fill_word,
        }
    }

    pub fn bind_store_params(&self) -> StoreParamsLaunch {
        let (strips, pixel_stride) = (self.tables.strips, self.tables.load.pixel_stride);
        let EpilogueOperand { image: operand, origin: [y, x] } = self.operand;
        let [layout, operand_layout] =
            [&self.output, operand].map(|image| to_kernel_layout(&image.layout, pixel_stride));
        StoreParamsLaunch {
            view: bind_view(&layout),
            operand: bind_buffer(&operand.tensor.handle, 4),
            operand_view: bind_view(&operand_layout),
            operand_origin_offset: y * operand_layout.rows.stride as usize
                + x * pixel_stride * operand_layout.columns.stride as usize,
            image_count: layout.image_count(),
            height: layout.rows.len,
            width: layout.columns.len,
            strip_height: strips.height,
            band_count: strips.band_count,
        }
    }
}
