mod charts;
mod frames;
mod interventions;
mod releases;
mod support;
mod switches;
