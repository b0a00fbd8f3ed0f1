"""The training loop, for any encoder: seeded, validated, and resumable."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import get_ema_multi_avg_fn

from homsearch.runtime.errors import InputError
from homsearch.runtime.files import replacing
from homsearch.runtime.parallel import Progress

log = logging.getLogger(__name__)
WARM_UP = 20
VALIDATIONS = 6
SAVE_SECONDS = 30
WEIGHT_DECAY = 0.05
AVERAGED_SHARE = 0.1  # The weights that are validated and kept average about this share of the steps.


def _load_weights(checkpoint: Path, state: dict[str, Tensor]) -> bool:
    """Whether the checkpoint had them all. One from a release that trained fewer is a starting point."""
    with safe_open(checkpoint, "pt", backend="pread") as file:
        stored = set(file.keys())
        names = [name for name in state if f"now:{name}" in stored]
        for name in names:
            state[name].data.copy_(file.get_tensor(f"now:{name}"))
    return len(names) == len(state)


def _moments(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    """The optimiser's state, under the keys that checkpoints have."""
    stored = optimiser.state_dict()
    return {
        f"{key}:optimiser:{name}": value
        for group in stored["param_groups"]
        for number, name in zip(group["params"], group["param_names"], strict=True)
        for key, value in stored["state"].get(number, {}).items()
    }


def _load_moments(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    stored = optimiser.state_dict()
    for group in stored["param_groups"]:
        for number, name in zip(group["params"], group["param_names"], strict=True):
            keys = [key for key in tensors if key.endswith(f":optimiser:{name}")]
            stored["state"][number] = {key.partition(":")[0]: tensors[key] for key in keys}
    optimiser.load_state_dict(stored)


def _rate_factor(step: int, steps: int) -> float:
    """Steps count from 1. The rate warms up, holds for a third of the run, and then falls to 0."""
    return min(1, step / WARM_UP, 1.5 * (1 - (step - 1) / steps))


def fit(
    module: nn.Module,
    losses: Callable[[np.random.Generator], dict[str, Tensor]],
    validate: Callable[[], float],
    *,
    rates: dict[str, float],
    steps: int,
    seed: int,
    checkpoint: Path,
    progress: Progress,
    decay: float = WEIGHT_DECAY,
) -> float:
    """Leave `module` with the weights that `validate` scored highest, and return that score.

    `rates` has a learning rate for each trained parameter. Each step has its own seed, so a run that
    resumes from `checkpoint` ends as an unbroken one does.
    """
    weights: dict[str, Tensor] = {name: module.get_parameter(name) for name in rates}
    # Batch norm's running statistics belong to the weights that they were gathered with.
    state = weights | {name: value for name, value in module.named_buffers() if ".running_" in name}
    alike = defaultdict(list)
    for name, weight in weights.items():
        alike[rates[name], decay * (weight.ndim > 1)].append((name, weight))
    groups = [{"params": params, "lr": key[0], "weight_decay": key[1]} for key, params in alike.items()]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    resumes = checkpoint.exists() and _load_weights(checkpoint, state)
    kept = {f"{kind}:{name}": w.detach().clone() for name, w in state.items() for kind in ("mean", "best")}

    def swap(kind: str) -> None:
        for name, weight in state.items():
            weight.data, kept[f"{kind}:{name}"] = kept[f"{kind}:{name}"], weight.data

    def judge(best: float, step: int, means: str) -> float:
        swap("mean")
        module.eval()
        with torch.no_grad():
            score = validate()
        log.info("step %d of %d: validation %.4f %s", step, steps, score, means)
        if score >= best:
            kept.update({f"best:{name}": weight.detach().clone() for name, weight in state.items()})
        swap("mean")
        return max(score, best)

    if resumes:
        with safe_open(checkpoint, "pt", backend="pread") as file:
            first, best = int(file.metadata()["step"]), float(file.metadata()["best"])
            for key, value in kept.items():
                value.copy_(file.get_tensor(key))
            keys = [key for key in file.keys() if ":optimiser:" in key]  # noqa: SIM118
            _load_moments(optimiser, {key: file.get_tensor(key).clone() for key in keys})
        log.info("resuming at step %d", first)
    else:
        first, best = 0, judge(-np.inf, 0, "")

    schedule = LambdaLR(optimiser, lambda done: _rate_factor(first + done + 1, steps))
    recent = defaultdict(list)
    saved = time.monotonic()
    for step in range(first + 1, steps + 1):
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(1 << 62)))
        module.train()
        parts = losses(rng)
        torch.stack(list(parts.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
            raise InputError(f"training diverged at step {step}; lower --learning-rate")
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        # AveragedModel would copy the whole module, with its frozen trunk.
        average = get_ema_multi_avg_fn(1 - 1 / max(1, min(step, AVERAGED_SHARE * steps)))
        average([kept[f"mean:{name}"] for name in state], [weight.data for weight in state.values()], step)
        for name, value in parts.items():
            recent[name].append(value.detach())
        if step * VALIDATIONS // steps > (step - 1) * VALIDATIONS // steps:
            means = ", ".join(f"{name} {torch.stack(values).mean():.2f}" for name, values in recent.items())
            best = judge(best, step, f"({means})")
            recent.clear()
        if time.monotonic() - saved >= SAVE_SECONDS or step == steps:
            everything = kept | {f"now:{name}": weight.detach() for name, weight in state.items()}
            everything |= _moments(optimiser)
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            with replacing(checkpoint) as path:
                path.write_bytes(save(everything, {"step": str(step), "best": repr(best)}))
            saved = time.monotonic()
        progress(step, steps)
    swap("best")
    module.eval()
    return best
