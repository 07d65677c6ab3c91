mod arguments;
mod common;
mod matching;
mod opencv;
mod stages;
