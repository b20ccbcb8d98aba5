"""What PyTorch makes of the tests' inputs. Each command prints one line of JSON."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM


def gradient(model, adapter, ours):
    """One row at a time, with nothing packed or shared."""
    task = json.loads(Path(ours, "rows.json").read_text())
    base = AutoModelForCausalLM.from_pretrained(model)
    adapted = PeftModel.from_pretrained(base, adapter, is_trainable=True)
    surprises, divergences = [], []
    for row in task["rows"]:
        ids = torch.tensor([row["prompt"] + row["answer"] + row["ending"]])
        logp = adapted(ids).logits[0].log_softmax(-1)
        with torch.no_grad(), adapted.disable_adapter():
            base_logp = adapted(ids).logits[0].log_softmax(-1)
        first, slot = len(row["prompt"]) - 1, len(row["prompt"]) + len(row["answer"]) - 1
        surprises += [-logp[slot + i, token] for i, token in enumerate(row["ending"])]
        divergences += list((base_logp.exp() * (base_logp - logp)).sum(-1)[first:slot])
    loss = torch.stack(surprises).mean() + task["kl_weight"] * torch.stack(divergences).mean()
    loss.backward()

    found = load_file(Path(ours, "adapter_model.safetensors"))
    errors = [
        float((found[name.replace(".default", "")] - weight.grad).norm() / weight.grad.norm())
        for name, weight in adapted.named_parameters()
        if weight.requires_grad
    ]
    return {"loss": loss.item(), "tensors": len(errors), "worst_relative_error": np.max(errors)}


def pickle(adapter, copy):
    Path(copy).mkdir()
    shutil.copy(Path(adapter, "adapter_config.json"), copy)
    tensors = load_file(Path(adapter, "adapter_model.safetensors"))
    torch.save(tensors, Path(copy, "adapter_model.bin"))
    return {}


def divergence():
    rng = np.random.default_rng(0)
    clouds = (rng.normal(size=(2, 20, 30)) * [[[1.0]], [[1.5]]] + [[[0.0]], [[0.4]]]).astype("f4")
    stacked = np.concatenate(clouds, dtype="f8")
    stacked -= stacked.mean(0)
    scores = (stacked @ np.linalg.svd(stacked)[2][:6].T).reshape(2, 20, 6)
    a, b = (
        torch.distributions.MultivariateNormal(
            torch.tensor(cloud.mean(0)), torch.tensor(np.cov(cloud.T) + 1e-6 * np.eye(6))
        )
        for cloud in scores
    )
    kl = (torch.distributions.kl_divergence(a, b) + torch.distributions.kl_divergence(b, a)) / 2
    return {"clouds": clouds.tolist(), "kl": kl.item()}


commands = {"gradient": gradient, "pickle": pickle, "divergence": divergence}
print(json.dumps(commands[sys.argv[1]](*sys.argv[2:])))
