"""Progress bars for Python callers. The command line shares the units, so nothing heavy is imported."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from homsearch.runtime.parallel import Progress

_STAGES_BY_UNIT = {
    "queries": ("searching", "close hits"),
    "sequences": ("psiblast", "hhsearch", "profiles", "vectors", "mutants"),
    "steps": ("training",),
    "epochs": ("learning",),
    "groups": ("aligning",),
    "bytes": ("downloading",),
}


def unit_of(stage: str) -> str:
    """What that stage's progress counts."""
    return next((unit for unit, stages in _STAGES_BY_UNIT.items() if stage in stages), "residues")


def progress_bar(stage: str) -> Progress:
    """Pass this as `progress=`, to get a bar for each stage in a notebook or at a terminal."""
    from tqdm.auto import tqdm

    bar = None  # Made on the first report, as a stage may turn out to have no work.

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            bar = tqdm(desc=stage, total=total, unit=f" {unit_of(stage)}")
        bar.total = total
        bar.update(done - bar.n)
        if done >= total:
            bar.close()

    return update
