"""How every point mutation of a region changes a feature."""

from pathlib import Path

import numpy as np
import torch

from homsearch.interpret.drawing import draw_letters
from homsearch.interpret.features import Features, feature_number, one_protein
from homsearch.io.sequences import AMINO_ACIDS, Protein, Sources, as_list
from homsearch.io.tables import Rows
from homsearch.models.idr.networks import CHANNELS, FIELD, UNKNOWN, letters, pool
from homsearch.options import REGION_MODEL
from homsearch.report.figures import Plot, drawing

REACH = FIELD // 2
WINDOW = 4 * REACH + 1  # A mutation changes outputs within REACH, and those read REACH further.
PLACES_AT_ONCE = 16


def changes(features: Features, region: Protein, number: int) -> np.ndarray:
    """Mutant less wild type, (residues, amino acids). Only the window around each mutation is computed."""
    channel = number % CHANNELS
    residues = features.read(region)
    length = len(residues)
    width = min(WINDOW, length)
    wild = features.of_input(region, channel)
    seen, rows = np.unique(residues, return_inverse=True)
    traces = np.tile(wild, (len(seen), UNKNOWN, 1))
    tokens = letters(region.sequence)[residues]
    for places in np.split(np.arange(length), range(PLACES_AT_ONCE, length, PLACES_AT_ONCE)):
        # At the input's ends a window stops short, so that it meets the same zero padding.
        windows = (places - 2 * REACH).clip(0, length - width)[:, None] + np.arange(width)
        copies = residues[windows] == residues[places, None]  # A repeated region repeats its mutation too.
        mutants = np.where(copies[:, None], np.arange(UNKNOWN)[:, None], tokens[windows][:, None])
        for place, window, values in zip(
            places, windows, features.activations(mutants, channel), strict=True
        ):
            near = np.abs(window - place) <= REACH
            traces[rows[place]][:, window[near]] = values[:, near]
    before, after = (
        pool(torch.from_numpy(t.reshape(-1, 1, length)))[:, number // CHANNELS] for t in (wild, traces)
    )
    out = np.zeros((len(region.sequence), UNKNOWN), np.float32)
    out[seen] = (after - before).reshape(-1, UNKNOWN).numpy()
    return out


def letter_heights(differences: np.ndarray) -> np.ndarray:
    """The paper's letter map: favoured letters rise at favoured positions, and the opposite hang down."""
    favour = -differences.sum(1, keepdims=True)
    scaled = 10 * (differences - differences.min()) / (np.ptp(differences) + 1e-12)
    odds = np.exp(np.sign(favour) * scaled)
    return favour * odds / odds.sum(1, keepdims=True)


def mutation_map(
    region: Sources, feature: str, *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """For each residue, the feature's change with each amino acid, and how much it favours the residue."""
    region = as_list(region)
    protein = one_protein(region)
    number = feature_number(feature)
    with drawing(plot, (min(4 + len(protein.sequence) / 9, 40), 6), region) as figure:
        differences = changes(Features(model), protein, number)
        if figure:
            above, below = figure.subplots(2, sharex=True)
            draw_letters(above, letter_heights(differences))
            above.set(title=f"{protein.id}: {feature}", ylabel="Favoured")
            bound = np.abs(differences).max()
            extent = (0.5, len(differences) + 0.5, UNKNOWN - 0.5, -0.5)
            image = below.imshow(
                differences.T, "RdBu_r", vmin=-bound, vmax=bound, aspect="auto", extent=extent
            )
            below.set(xlabel="Residue", yticks=range(UNKNOWN), yticklabels=list(AMINO_ACIDS))
            figure.colorbar(image, label="Mutant less wild type")
    return [
        {
            "position": k + 1,
            "residue": letter,
            "favour": 0 - row.sum(),
            **dict(zip(AMINO_ACIDS, row, strict=True)),
        }
        for k, (letter, row) in enumerate(zip(protein.sequence, differences.round(4) + 0, strict=True))
    ]
