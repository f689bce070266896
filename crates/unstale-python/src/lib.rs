//! `unstale._native`, the module on which the Python package in `python/` stands.
//!
//! A call is a method's name with JSON arguments, and its result is the JSON of the HTTP API, so that `Index` and
//! `Client` share their types. No thread of Rust's ever enters Python: the caller polls its [`call::Call`], and collects
//! logs and events as it does.

#![cfg(feature = "extension")]

mod arguments;
mod call;
mod events;
mod log;
mod methods;
mod runtime;
mod session;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `unstale` command, and ends the process with its status.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) {
    // The command leaves threads running, so Python is not given the chance to shut down under them.
    py.detach(|| std::process::exit(unstale::command::run(arguments).into()))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<call::Call>()?;
    module.add_class::<session::Session>()?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
