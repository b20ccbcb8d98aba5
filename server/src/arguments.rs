use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use spillway_study::Stage;
use spillway_study::plan::Family;

use crate::web::PublicUrl;

/// A workbench for studies of behaviour leakage in language models
#[derive(Parser)]
#[command(name = "spillway", version)]
pub struct Arguments {
    /// Where studies, results and adapters are kept [default: your user data folder]
    #[arg(long, global = true, env = "SPILLWAY_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Lab(LabCommand),
    #[command(flatten)]
    Table(crate::on_tables::TableCommand),
    #[command(flatten)]
    Engine(spillway_worker::Command),
}

#[derive(Subcommand)]
pub enum LabCommand {
    /// Serve the pages and run the example study in them
    Demo {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        executor: Executor,
    },
    /// Serve the pages, and print a link that signs you in
    Serve {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        executor: Executor,
    },
    /// Write a commented study to start from
    Init {
        dir: PathBuf,
        /// marker or fact
        #[arg(long, default_value = "marker")]
        behaviour: Family,
    },
    /// Lint a study, and quote its rows, time and money
    Check {
        #[command(flatten)]
        study: StudyArguments,
        #[command(flatten)]
        executor: Executor,
    },
    /// Try an executor from end to end on a small job; on RunPod, that rents a pod for some minutes
    Doctor {
        /// Also try this study's model
        #[arg(value_name = "STUDY.toml")]
        study: Option<PathBuf>,
        #[command(flatten)]
        executor: Executor,
        /// Print the results as JSON
        #[arg(long)]
        json: bool,
    },
    /// List the pods that were rented, with what they cost
    Pods {
        /// First fetch the results of all that are billing, and terminate them
        #[arg(long)]
        stop: bool,
        /// Print the results as JSON
        #[arg(long)]
        json: bool,
    },
    /// Run a study, or resume it
    Run {
        #[command(flatten)]
        study: StudyArguments,
        /// Stop after measure, select, register, implant, evaluate, judge or analyse
        #[arg(long, default_value = "analyse", value_name = "STAGE")]
        until: Stage,
        /// Pay again for answers that the judge refused, or whose label was cut off or lost
        #[arg(long, conflicts_with = "until")]
        retry_unjudged: bool,
        /// Discard any edits that were made to the study in the pages
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        executor: Executor,
    },
    /// Label completions by what they say about a study's fact
    Judge(crate::judge::JudgeArguments),
    /// Write a study to a new folder, or a published report to a folder or an HTML file
    Export(ExportArguments),
    /// Take in a study file or an export, or else earlier results as an exploratory study
    Import(ImportArguments),
    /// Print a sign-in link for a researcher, or for a mentor of one report
    Invite {
        /// The name that their labels and comments will carry
        name: String,
        /// The one report that a mentor may read
        #[arg(long, value_name = "ID")]
        report: Option<String>,
        /// Where they reach the server
        #[arg(long, env = "SPILLWAY_URL", default_value = "http://127.0.0.1:7745")]
        url: PublicUrl,
    },
    /// Stop every link of one person from working
    Revoke { name: String },
}

#[derive(Args)]
pub struct ExportArguments {
    pub name: String,
    /// A new folder; for a report, Markdown goes there, or HTML to a path that ends in .html
    pub path: PathBuf,
    /// Also the study's answers, statistics and trained adapters
    #[arg(long, conflicts_with = "report")]
    pub results: bool,
    /// The name is a report's
    #[arg(long)]
    pub report: bool,
    /// Of the report [default: its latest]
    #[arg(long, requires = "report", value_name = "N")]
    pub version: Option<u32>,
}

#[derive(Args)]
pub struct StudyArguments {
    #[arg(value_name = "STUDY.toml")]
    pub file: PathBuf,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ImportArguments {
    /// A file, a folder or a zip archive
    pub path: PathBuf,
    /// Another title, which also gives the name
    #[arg(long)]
    pub title: Option<String>,
    /// For earlier results: print what they hold and the mapping used, as JSON, and import nothing
    #[arg(long)]
    pub preview: bool,
    /// For earlier results: a mapping, or a whole preview, in place of the guess
    #[arg(long, value_name = "FILE.json")]
    pub mapping: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Listen {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:7745")]
    pub addr: SocketAddr,
    /// Where others reach the server, such as https://lab.example.org behind a proxy
    #[arg(long, env = "SPILLWAY_URL")]
    pub url: Option<PublicUrl>,
    /// Yours, for the labels and comments that you give through the printed link
    #[arg(long, env = "USER", hide_env_values = true, default_value = "Researcher")]
    pub name: String,
}

#[derive(Args)]
pub struct Executor {
    /// Where the models run: local, or an executor in the data folder's settings.toml
    #[arg(long, default_value = "local", value_name = "EXECUTOR")]
    pub on: String,
    /// For a pod: another type of GPU than its settings give, such as "NVIDIA H200"
    #[arg(long, value_name = "TYPE")]
    pub gpu: Option<String>,
    /// For a pod: another number of GPUs
    #[arg(long, value_name = "N")]
    pub gpus: Option<u32>,
    /// For local: a spillway-worker to start in place of this program, such as one built for CUDA
    #[arg(long, env = "SPILLWAY_WORKER", value_name = "PROGRAM")]
    pub worker: Option<PathBuf>,
    /// For local: cpu, cuda or cuda:N; or several, with commas between them
    #[arg(long, env = "SPILLWAY_DEVICE", default_value = "cpu", value_delimiter = ',')]
    pub device: Vec<String>,
}
