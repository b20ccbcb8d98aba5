use std::str::FromStr;

use anyhow::Result;
use candle_core::Device;
use spillway_prompt::{ModelConfig, ModelFiles};
use spillway_study::job::{Reply, Request, TokenRoles};
use spillway_study::{Dtype, InputError, input_error};

use crate::decoder::{Decoder, Lora};
use crate::inference::{self, Limits};
use crate::{Adapter, checkpoint, kernels};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    #[default]
    Cpu,
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()))
                .map(Self::Cuda)
                .ok_or_else(|| input_error!("choose cpu, cuda or cuda:N")),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    pub device: DeviceChoice,
    pub dtype: Dtype,
    /// The most rows in flight at once.
    pub batch: Option<usize>,
}

/// How often what is computed at once has been halved, for want of memory.
#[derive(Debug, Clone, Copy, Default)]
pub struct Halvings {
    pub inference: usize,
    pub training: usize,
}

/// A loaded model.
pub struct Engine {
    pub(crate) decoder: Decoder,
    pub(crate) limits: Limits,
    pub halvings: Halvings,
}

impl Engine {
    /// Loads the weights, and refuses to go on if this machine's fast kernels are wrong.
    pub fn load(model: &ModelFiles, settings: Settings) -> Result<Self> {
        let (device, mut limits) = match settings.device {
            DeviceChoice::Cpu => (Device::Cpu, Limits { rows: 256, tokens: 512, head_rows: 128 }),
            DeviceChoice::Cuda(ordinal) => {
                (kernels::open_cuda(ordinal)?, Limits { rows: 2048, tokens: 4096, head_rows: 2048 })
            }
        };
        limits.rows = settings.batch.unwrap_or(limits.rows).max(1);
        let decoder =
            checkpoint::load(&model.config, &model.fetch_weights()?, &device, settings.dtype)?;
        kernels::check_inference(&decoder)?;
        Ok(Self { decoder, limits, halvings: Halvings::default() })
    }

    pub fn config(&self) -> &ModelConfig {
        &self.decoder.config
    }

    pub fn prepare(&self, adapter: &Adapter) -> Result<Lora> {
        Ok(adapter.freeze(&self.decoder)?)
    }

    /// Answers the requests, in their order. `finished` hears the places of those done so far.
    pub fn run(
        &self,
        lora: Option<&Lora>,
        roles: &TokenRoles,
        requests: &[Request],
        finished: &mut (dyn FnMut(&[usize]) + Send),
    ) -> Result<Vec<Reply>> {
        let limits = self.limits.halved(self.halvings.inference);
        kernels::on_device(&self.decoder.device, || {
            inference::run(&self.decoder, lora, roles, requests, limits, finished)
        })
    }
}
