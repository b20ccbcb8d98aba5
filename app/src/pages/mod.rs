mod cell;
mod home;
mod results;
mod study;

pub use cell::CellPage;
pub use home::HomePage;
pub use results::ResultsPage;
pub use study::StudyPage;
