mod gates;
mod moments;
mod stable;
mod status;
mod verdicts;
mod worker;
mod world;
