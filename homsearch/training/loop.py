"""The training loop, for any encoder: seeded, validated, and resumable."""

import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from homsearch.errors import InputError
from homsearch.files import replacing
from homsearch.parallel import Progress

log = logging.getLogger(__name__)
WARM_UP, VALIDATIONS, SAVE_EVERY = 20, 6, 50
WEIGHT_DECAY = 0.05
AVERAGED_SHARE = 0.1  # The weights that are validated and kept average about this share of the steps.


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
) -> float:
    """Leave `module` with the weights that `validate` scored highest, and return that score.

    `rates` has a learning rate for each trained parameter. Each step has its own seed, so a run that
    resumes from `checkpoint` ends as an unbroken one does.
    """
    weights = {name: module.get_parameter(name) for name in rates}
    groups = [
        {"params": [weight], "peak": rates[name], "weight_decay": WEIGHT_DECAY * (weight.ndim > 1)}
        for name, weight in weights.items()
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    kept = {f"{kind}:{name}": w.detach().clone() for name, w in weights.items() for kind in ("mean", "best")}

    def swap(kind: str) -> None:
        for name, weight in weights.items():
            weight.data, kept[f"{kind}:{name}"] = kept[f"{kind}:{name}"], weight.data

    def judge(best: float, step: int, means: str) -> float:
        swap("mean")
        module.eval()
        with torch.no_grad():
            score = validate()
        log.info("step %d of %d: validation %.4f %s", step, steps, score, means)
        if score >= best:
            kept.update({f"best:{name}": weight.detach().clone() for name, weight in weights.items()})
        swap("mean")
        return max(score, best)

    if checkpoint.exists():
        with safe_open(checkpoint, "pt", device=str(next(iter(weights.values())).device)) as file:
            first, best = int(file.metadata()["step"]), float(file.metadata()["best"])
            kept.update({key: file.get_tensor(key).clone() for key in kept})
            for name, weight in weights.items():
                weight.data = file.get_tensor(f"now:{name}").clone()
                moments = [key for key in file.keys() if key.endswith(f":optimiser:{name}")]  # noqa: SIM118
                optimiser.state[weight] = {
                    key.partition(":")[0]: file.get_tensor(key).clone() for key in moments
                }
        log.info("resuming at step %d", first)
    else:
        first, best = 0, judge(-np.inf, 0, "")

    recent = defaultdict(list)
    for step in range(first + 1, steps + 1):
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(1 << 62)))
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min(1, step / WARM_UP, 1.5 * (1 - (step - 1) / steps))
        module.train()
        parts = losses(rng)
        torch.stack(list(parts.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
            raise InputError(f"training diverged at step {step}; lower --learning-rate")
        optimiser.step()
        optimiser.zero_grad()
        for name, weight in weights.items():
            kept[f"mean:{name}"].lerp_(weight.detach(), min(1, max(1 / step, 1 / (AVERAGED_SHARE * steps))))
        for name, value in parts.items():
            recent[name].append(value.item())
        if step * VALIDATIONS // steps > (step - 1) * VALIDATIONS // steps:
            best = judge(
                best, step, "(" + ", ".join(f"{k} {np.mean(v):.2f}" for k, v in recent.items()) + ")"
            )
            recent.clear()
        if step % SAVE_EVERY == 0 or step == steps:
            state = kept | {f"now:{name}": weight.detach() for name, weight in weights.items()}
            for name, weight in weights.items():
                state |= {f"{key}:optimiser:{name}": value for key, value in optimiser.state[weight].items()}
            with replacing(checkpoint) as path:
                path.write_bytes(save(state, {"step": str(step), "best": repr(best)}))
        progress(step, steps)
    swap("best")
    module.eval()
    return best
