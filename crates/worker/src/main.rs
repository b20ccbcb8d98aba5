use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Spillway's engine, without the database and the pages.
#[derive(Parser)]
#[command(name = "spillway-worker", version)]
struct Arguments {
    #[command(subcommand)]
    command: spillway_worker::Command,
}

fn main() -> ExitCode {
    spillway_worker::exit_code(Arguments::parse().command.run())
}
