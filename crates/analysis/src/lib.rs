//! Gates, registered statistics, decision tables and figures. No storage and no models.

mod figures;
mod gate;
mod matched;

pub use figures::figures;
pub use gate::select_panel;
pub use matched::analyse;
