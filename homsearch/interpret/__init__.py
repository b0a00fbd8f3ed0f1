"""What a model has learned. Each function returns a table's rows, and draws them if given `plot`."""

from homsearch.interpret.classifier import classifiers, predict_labels
from homsearch.interpret.enrichment import enriched_features, neighbour_enrichment
from homsearch.interpret.features import feature_map, residue_profile, top_features
from homsearch.interpret.logos import logos
from homsearch.interpret.match import match_map
from homsearch.interpret.mutations import mutation_map

__all__ = [
    "classifiers", "enriched_features", "feature_map", "logos", "match_map", "mutation_map",
    "neighbour_enrichment", "predict_labels", "residue_profile", "top_features",
]  # fmt: skip
