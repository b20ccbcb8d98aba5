pub mod covariates;
pub mod evaluate;
pub mod implant;
pub mod measure;
pub mod register;
pub mod select;
pub mod summary;
pub mod training_mix;
