"""The convolutional model's 512 features: which a region has, where, and how they relate."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from homsearch.io.sequences import Protein, Sources, as_list, read_proteins
from homsearch.io.tables import Rows
from homsearch.models.idr.encoder import describe, load_network, standardise
from homsearch.models.idr.networks import CHANNELS, FIELD, Regions, letters, sources
from homsearch.models.model import load_model
from homsearch.options import REGION_MODEL, TOP_FEATURES
from homsearch.report.figures import Plot, drawing
from homsearch.runtime.errors import InputError
from homsearch.workflows.maps import umap

NAMES = [f"{kind}{channel}" for kind in ("max", "avg") for channel in range(CHANNELS)]
MOST_DRAWN = 12


def feature_number(name: str) -> int:
    if name.lower() not in NAMES:
        raise InputError(
            f"no feature {name}; choose from max0 to max{CHANNELS - 1}, or avg0 to avg{CHANNELS - 1}"
        )
    return NAMES.index(name.lower())


def one_protein(source: Sources) -> Protein:
    first, *others = read_proteins(source)
    if others:
        raise InputError(f"this takes one sequence, but {first.id} is followed by {len(others)} more")
    return first


class Features:
    def __init__(self, model: str | Path) -> None:
        self.model = load_model(model)
        self.network = load_network(self.model)

    def values(self, regions: Sequence[Protein]) -> np.ndarray:
        return describe(self.network, [region.sequence for region in regions], "features")

    def zscores(self, regions: Sequence[Protein]) -> np.ndarray:
        return standardise(self.values(regions), self.model, "features")

    def read(self, region: Protein) -> np.ndarray:
        """Which of the region's residues stands at each place of the network's input."""
        length = len(Regions.trimmed(region.sequence))
        residues = sources(np.array([length]))[0] + len(region.sequence) - length
        return residues if self.network.repeats else residues[:length]

    def activations(self, tokens: np.ndarray, channel: int) -> np.ndarray:
        """A channel's activation at each of the tokens, which may have several rows."""
        rows = torch.from_numpy(tokens.reshape(-1, tokens.shape[-1]))
        return (
            self.network.target.activations(rows, slice(channel, channel + 1)).numpy().reshape(tokens.shape)
        )

    def of_input(self, region: Protein, channel: int) -> np.ndarray:
        """A channel's activation at each place of the network's input."""
        return self.activations(letters(region.sequence)[self.read(region)], channel)

    def along(self, region: Protein, channel: int) -> np.ndarray:
        """A channel's activation at each residue: the highest of its repeats, or NaN if it is not read."""
        trace = np.full(len(region.sequence), np.nan)
        np.fmax.at(trace, self.read(region), self.of_input(region, channel))
        return trace


def top_features(
    regions: Sources, *, count: int = TOP_FEATURES, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """Each region's features with the highest z-scores, and the residue where each peaks.

    >>> region = homsearch.Protein("rs", "RSRSRSRSPSRSRSRSYSRSRSRSRSPRRSRSRS")
    >>> [list(row) for row in top_features(region, count=1)]
    [['region', 'feature', 'z', 'peak']]
    """
    if not 1 <= count <= len(NAMES):
        raise InputError(f"count is {count}; choose from 1 to {len(NAMES)}")
    regions = as_list(regions)
    features = Features(model)
    listed = list(read_proteins(regions))
    rows = Rows()
    shown = min(len(listed), MOST_DRAWN)
    with drawing(plot, (10, 2.2 * shown), regions) as figure:
        for k, (region, scores) in enumerate(zip(listed, features.zscores(listed), strict=True)):
            axes = figure.add_subplot(shown, 1, k + 1) if figure and k < shown else None
            for number in np.argsort(-scores)[:count].tolist():
                trace = features.along(region, number % CHANNELS)
                name = NAMES[number]
                rows.append(
                    {
                        "region": region.id,
                        "feature": name,
                        "z": scores[number],
                        "peak": np.nanargmax(trace) + 1,
                    }
                )
                if axes:
                    axes.plot(1 + np.arange(len(trace)), trace, label=f"{name}, z = {scores[number]:.1f}")
            if axes:
                axes.set(title=region.id, xlabel="Residue", ylabel="Activation")
                axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return rows


def smooth(trace: np.ndarray) -> np.ndarray:
    """With the paper's Gaussian kernel, FIELD residues wide."""
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(trace, FIELD / 6, radius=FIELD // 2, mode="nearest")


def residue_profile(
    regions: Sources, feature: str, *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """A feature's activation at each residue, as it is and smoothed. The whole region is read, once."""
    regions = as_list(regions)
    features = Features(model)
    channel = feature_number(feature) % CHANNELS
    rows = Rows()
    with drawing(plot, inputs=regions) as figure:
        for k, region in enumerate(read_proteins(regions)):
            trace = features.activations(letters(region.sequence), channel)
            smoothed = smooth(trace)
            rows += [
                {"region": region.id, "position": i + 1, "residue": letter, "activation": a, "smoothed": s}
                for i, (letter, a, s) in enumerate(zip(region.sequence, trace, smoothed, strict=True))
            ]
            if figure and k < MOST_DRAWN:
                figure.gca().plot(1 + np.arange(len(trace)), smoothed, label=f" {region.id}")
        if figure:
            figure.gca().set(title=feature, xlabel="Residue", ylabel="Smoothed activation")
            figure.gca().legend()
    return rows


def feature_map(regions: Sources, *, model: str | Path = REGION_MODEL, plot: Plot = None) -> Rows:
    """UMAP of the features, by their correlation over the regions."""
    regions = as_list(regions)
    with drawing(plot, (7, 6), regions) as figure:
        if len(listed := list(read_proteins(regions))) < 10:
            raise InputError(f"correlations need 10 or more regions, not {len(listed)}")
        values = Features(model).values(listed)
        varying = np.flatnonzero(values.std(0) > 0)  # A constant has no correlation.
        if len(varying) < 5:
            raise InputError("the features are the same in all these regions; give different ones")
        points = umap(values.T[varying], "correlation")
        if figure:
            for kind, part in {"max": varying < CHANNELS, "avg": varying >= CHANNELS}.items():
                figure.gca().scatter(*points[part].T, s=12, label=kind)
            figure.gca().legend()
    return [{"feature": NAMES[k], "x": x, "y": y} for k, (x, y) in zip(varying, points, strict=True)]
