mod arguments;
mod components;
mod filters;
mod ocr;
mod recorded;
mod reference;
mod regions;
mod threshold;
