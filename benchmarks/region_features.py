"""What Lu et al. (2022) did with their features, on yeast's regions. The figures are written to WORK."""

import csv
from collections import defaultdict

import numpy as np
from common import arguments, show
from scipy import stats

from homsearch import Protein, interpret
from homsearch.interpret.features import NAMES, Features
from homsearch.interpret.logos import draw_logo, letter_shares, strongest
from homsearch.io.sequences import open_text, read_proteins
from homsearch.models.idr.networks import CHANNELS
from homsearch.report.figures import drawing

FEWEST_PROTEINS = 50  # Of a GO term, for the test of neighbours.
PLOTTED = 5  # Logos on each side of the feature map.


def table(path):
    with open_text(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def protein_of(region):
    return region.id.partition("/")[0]


class Yeast:
    """The regions, named `ORF/start-end` so that the commands know their proteins."""

    def __init__(self, args):
        self.regions = []
        for region in read_proteins(args.data / "idr/yeast_regions.fa.gz"):
            orf, _, span = region.description.split()
            self.regions.append(Protein(f"{orf}/{span}", region.sequence, region.id))
        self.proteins = set(map(protein_of, self.regions))
        self.terms = defaultdict(set)
        for row in table(args.data / "idr/yeast_go_slim.tsv.gz"):
            if row["orf"] in self.proteins:
                self.terms[row["name"]].add(row["orf"])
        self.features = Features(args.model)
        self.values = self.features.values(self.regions)

    def logo(self, axes, number):
        shares = letter_shares(self.features, self.regions, self.values[:, number], number)
        draw_logo(axes, shares, NAMES[number])


def write_labels(args, groups):
    path = args.work / "labels.tsv"
    path.write_text(
        "".join(f"{name}\t{label}\n" for label, names in groups.items() for name in sorted(names))
    )
    return path


def neighbours(args, yeast):
    """GO terms that a region shares with its nearest neighbour in another protein."""
    terms = {term: proteins for term, proteins in yeast.terms.items() if len(proteins) >= FEWEST_PROTEINS}
    plot = args.work / "features-neighbours.png"
    rows = interpret.neighbour_enrichment(
        yeast.regions, write_labels(args, terms), model=args.model, plot=plot
    )
    significant = sum(row["qvalue"] <= 0.05 for row in rows)
    median = np.median([row["enrichment"] for row in rows])
    show("neighbours", terms=len(rows), significant=significant, median=median)
    for row in sorted(rows, key=lambda row: -row["enrichment"])[:5]:
        show(row["label"], enrichment=row["enrichment"], qvalue=row["qvalue"])


def enriched_terms(yeast, proteins):
    """The hypergeometric test, against all proteins that have a region."""
    shared = np.array([len(members & proteins) for members in yeast.terms.values()])
    sizes = list(map(len, yeast.terms.values()))
    pvalues = stats.hypergeom.sf(shared - 1, len(yeast.proteins), sizes, len(proteins))
    return sorted(zip(stats.false_discovery_control(pvalues), yeast.terms, shared, strict=True))


def bulk(args, yeast):
    """The average features that follow S/T and RG content best, chosen without any label."""
    contents = {
        "S/T": lambda text: text.count("S") + text.count("T"),
        "RG": lambda text: text.count("RG") + text.count("GR"),
    }
    averages = yeast.values[:, CHANNELS:]
    averages = (averages - averages.mean(0)) / (averages.std(0) + 1e-9)
    with drawing(args.work / "features-bulk.png", (9, 4)) as figure:
        for (left, right), (name, count) in zip(figure.subplots(2, 2), contents.items(), strict=True):
            content = stats.zscore([count(r.sequence) / len(r.sequence) for r in yeast.regions])
            correlations = content @ averages / len(content)
            number = CHANNELS + correlations.argmax()
            values = yeast.values[:, number]
            chosen = strongest(values)
            proteins = {protein_of(yeast.regions[k]) for k in chosen}
            show(name, feature=NAMES[number], correlation=correlations.max(), proteins=len(proteins))
            for qvalue, term, shared in enriched_terms(yeast, proteins)[:3]:
                show(f"  {term}", proteins=shared, qvalue=qvalue)
            yeast.logo(left, number)
            right.hist(values, bins=50, log=True)
            right.axvline(values[chosen].min(), color="black")
            right.set(title=f"The {name} feature", ylabel="Regions")


def classifiers(args, yeast):
    """The labels are the proteins'. Only a mitochondrial protein's first region can be its signal."""
    labels = {row["idr_name"]: row for row in table(args.data / "idr/yeast_functions.tsv.gz")}
    labelled = [region for region in yeast.regions if region.description in labels]
    first = [region for region in labelled if "/1-" in region.id]

    def having(column, regions):
        return [region.id for region in regions if labels[region.description][column] == "1"]

    signals = having("mitochondrion..GO.0005739.", first)
    tasks = {
        "Cdc28 targets": (labelled, having("cdc28_goldstandard_hits", labelled)),
        "Mitochondrial signals": (labelled, signals),
        "Mitochondrial signals, among N-terminal regions": (first, signals),
    }
    named = []
    for title, (regions, members) in tasks.items():
        (row,) = interpret.classifiers(regions, write_labels(args, {title: members}), model=args.model)
        show(title, among=len(regions), **{key: row[key] for key in ("regions", "auc", "features")})
        named.append(row["features"].split())
    with drawing(args.work / "features-classifiers.png", (10, 3.6)) as figure:
        for title, part, names in zip(tasks, figure.subfigures(2), named, strict=False):
            part.suptitle(title)
            for axes, name in zip(part.subplots(1, 3), names, strict=False):
                yeast.logo(axes, NAMES.index(name))


def feature_map(args, yeast):
    """With the logo of the feature at the centre of each of ten clusters."""
    from sklearn.cluster import KMeans

    rows = interpret.feature_map(yeast.regions, model=args.model)
    show("the map", features=len(rows))
    numbers = np.array([NAMES.index(row["feature"]) for row in rows])
    points = np.array([(row["x"], row["y"]) for row in rows])
    central = KMeans(2 * PLOTTED, random_state=0).fit_transform(points).argmin(0)
    sides = np.split(central[points[central, 0].argsort()], 2)
    with drawing(args.work / "features-map.png", (11, 6.5)) as figure:
        grid = figure.add_gridspec(PLOTTED, 3, width_ratios=(1, 2, 1))
        middle = figure.add_subplot(grid[:, 1], xticks=[], yticks=[])
        for kind, part in {"max": numbers < CHANNELS, "avg": numbers >= CHANNELS}.items():
            middle.scatter(*points[part].T, s=12, label=kind)
        middle.legend()
        for column, side in zip((0, 2), sides, strict=True):
            for row, k in enumerate(side[np.argsort(-points[side, 1])]):
                middle.annotate(NAMES[numbers[k]], points[k], weight="bold")
                yeast.logo(figure.add_subplot(grid[row, column]), numbers[k])


CHECKS = {check.__name__: check for check in (neighbours, bulk, classifiers, feature_map)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS, model="idr")
    yeast = Yeast(args)
    for check in args.checks:
        CHECKS[check](args, yeast)
