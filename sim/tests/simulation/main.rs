mod config;
mod histories;
mod model;
mod node_faults;
mod regressions;
mod safety;
mod story;
mod support;
