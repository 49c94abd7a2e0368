//! The files in `operations/`, run by the tools that they are for.

mod argo_cd;
mod flux;
mod helm;
mod monitoring;

fn read(file: &str) -> String {
    std::fs::read_to_string(tranche_e2e::paths::repository("operations").join(file)).unwrap()
}
