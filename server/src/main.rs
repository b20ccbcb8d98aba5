//! The `spillway` binary: the command line, and the web server behind it.

// The pages' views nest their types deeply.
#![recursion_limit = "256"]

mod arguments;
mod commands;
mod judge;
mod on_tables;
mod pods;
mod printing;
mod web;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Arguments { command, data } = Arguments::parse();
    spillway_worker::exit_code(match command {
        Command::Lab(command) => commands::run(command, data),
        Command::Table(command) => command.run(),
        Command::Engine(command) => command.run(),
    })
}
