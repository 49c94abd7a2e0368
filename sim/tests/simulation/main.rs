mod histories;
mod model;
mod regressions;
mod safety;
mod support;
