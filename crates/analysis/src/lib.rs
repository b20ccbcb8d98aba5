//! Gates, registered statistics, decision tables and figures. No storage and no models.
//!
//! Results depend only on the frame and the plan: not on row order or on the thread count.

pub mod audit;
mod dataset;
mod evidence;
pub mod explore;
mod figures;
mod frame;
mod gate;
pub mod matched;
pub mod stratified;
pub mod tables;

pub use dataset::{Dataset, LabelCount, Scene};
pub use figures::{Drawing, figures, gate_figure, priors_figure};
pub use frame::{Frame, Record, without_seed};
pub use gate::{
    Frozen, Gate, StratifiedRequest, TableRequest, corners, gate_each_teacher, gate_table,
    select_teachers,
};
