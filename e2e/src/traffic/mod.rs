//! Requests to the agent: its Service and route, a judge of where they lead, and a real proxy.

pub mod gateway;
mod judge;
mod load;
pub(crate) mod route;
mod traefik;

pub use judge::Judge;
pub use load::Load;
pub use route::{HOST, PORT, Route, service};
pub use traefik::Traefik;
