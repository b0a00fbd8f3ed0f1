import h5py
import numpy as np
import pytest
import torch
from conftest import DATA, fasta, run

import homsearch
from homsearch import Protein, interpret
from homsearch.interpret.features import Features
from homsearch.interpret.mutations import changes, letter_heights
from homsearch.io.labels import Label
from homsearch.io.sequences import AMINO_ACIDS, read_proteins
from homsearch.io.sets import Member
from homsearch.io.spans import Span, read_spans
from homsearch.models.idr.networks import NETWORKS, PaperNetwork, Regions, letters
from homsearch.runtime.errors import InputError
from homsearch.training.regions import RegionObjective, RegionSets, _first_network
from homsearch.training.settings import TrainSettings
from homsearch.workflows.homolog_sets import distances, thin

KINDS = {"acidic": "DDEEDESGA", "rg": "RGGRGGYFS", "glutamine": "QQQQNPHA", "serine": "SSTTSTAVP"}


def made_up(alphabet, length, seed):
    return "".join(np.random.default_rng(seed).choice(list(alphabet), length))


def mutated(sequence, share, seed):
    rng = np.random.default_rng(seed)
    return "".join(rng.choice(list(sequence)) if rng.random() < share else letter for letter in sequence)


REGIONS = [
    Protein(f"{kind}{k}", made_up(alphabet, 40 + 3 * k, k), kind)
    for kind, alphabet in KINDS.items()
    for k in range(15)
]


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    return homsearch.build_index(REGIONS, index=tmp_path_factory.mktemp("regions"), model="idr").folder


def test_the_papers_network_and_input_rules():
    assert sum(weight.numel() for weight in PaperNetwork().parameters()) == 1_479_384
    long = made_up(AMINO_ACIDS.replace("M", ""), 300, 0)
    tokens = Regions.of(["MACD", long], torch.device("cpu")).tokens.numpy()
    assert tokens.tolist() == [
        letters(text).tolist() for text in (("ACD" * 90)[:256], long[:128] + long[-128:])
    ]


def test_a_region_or_a_set_finds_its_homolog_without_an_alignment(regions, tmp_path):
    target = REGIONS[25]
    homologs = [Protein(f"h{k}", mutated(target.sequence, 0.1, k)) for k in range(4)]
    for as_set in (False, True):
        hit = next(iter(homsearch.query(homologs, index=regions, as_set=as_set, qvalue=1))).hits[0]
        assert hit.target == target and hit.distance < 0.2 and hit.qstart is hit.cigar is None
    words = "query", fasta(tmp_path / "q.fa", homologs[:1]), "--index", regions, "--qvalue", 1
    row = run(*words, "--columns", "target,identity,qend,gapopen,qaln").stdout.splitlines()[1]
    assert row.split("\t") == [target.id, "NA", "NA", "NA", "NA"]
    assert '"qstart": null' in run(*words, "--format", "json").stdout
    assert "no alignment" in run(*words, "--format", "pairwise", ok=False).stderr


def test_a_set_is_no_surer_of_a_look_alike_than_its_members_are(regions):
    members = [Protein(f"h{k}", made_up(KINDS["acidic"], 60, 200 + k)) for k in range(8)]
    alone = [result.hits[0].score for result in homsearch.query(members, index=regions, qvalue=1)]
    (together,) = homsearch.query(members, index=regions, as_set=True, qvalue=1)
    assert together.hits[0].score <= max(alone)


def test_a_set_finds_what_one_of_its_members_finds(regions):
    target = REGIONS[50]
    members = [Protein(f"h{k}", mutated(target.sequence, share, k)) for k, share in enumerate((1, 1, 1, 0.1))]
    (result,) = homsearch.query(members, index=regions, as_set=True)
    assert result.hits[0].target == target


def test_regions_of_few_letters_are_not_significant_for_their_kind_alone(regions):
    results = homsearch.query(
        [Protein(str(k), made_up("RGGRGGRGGF", 60, 50 + k)) for k in range(5)], index=regions
    )
    assert not any(result.hits for result in results)


def test_regions_come_from_a_table_or_a_predictor(tmp_path, named, proteins):
    folded, tail = named["K4G713"].sequence, made_up("SPEGKDQ", 80, 0)
    protein, table = Protein("p", folded + tail), tmp_path / "regions.csv"
    table.write_text("\ufeffprotein;start;end\r\np;11;50\r\n\r\n")
    listed = homsearch.build_index(protein, index=tmp_path / "a", model="idr", regions=table)
    assert listed.database.read(0)[0] == Protein("p/11-50", folded[10:50])
    found = homsearch.build_index(protein, index=tmp_path / "b", model="idr", find_regions=True)
    assert len(found.database) == 1 and abs(len(found.database.read(0)[0].sequence) - len(tail)) < 25
    with pytest.raises(InputError, match="whole proteins"):
        homsearch.build_index(
            [p for p in proteins if len(p.sequence) > 150], index=tmp_path / "c", model="idr"
        )


@pytest.mark.parametrize(
    ("row", "cause"),
    [("p\t0\t9", "from 1"), ("p\t9\t3", "no smaller"), ("p\t1\t99", "ends past"), ("q\t1\t9", "lack")],
)
def test_a_wrong_table_names_the_cause(tmp_path, row, cause):
    (tmp_path / "t.tsv").write_text(f"p\t1\t5\n{row}\n")
    with pytest.raises(InputError, match=cause):
        homsearch.build_index(
            Protein("p", AMINO_ACIDS), index=tmp_path / "i", model="idr", regions=tmp_path / "t.tsv"
        )


def test_homolog_sets_clip_and_filter(tmp_path, named):
    left, right, region = (
        named["K4G713"].sequence[:70],
        named["K4G713"].sequence[70:],
        made_up("SPEGKDQT", 40, 0),
    )
    middles = {
        "ref": region,
        "twin": region,
        "short": region[:8],
        "unknown": mutated(region, 0.3, 9)[:-1] + "X",
    }
    middles |= {f"h{k}": mutated(region, 0.4, k) for k in range(4)}
    groups = fasta(
        tmp_path / "g.fa", [Protein(k, left + middle + right, "g") for k, middle in middles.items()]
    )
    (table := tmp_path / "t.tsv").write_text("ref 71 110\n")
    assert read_spans(table) == {"ref": [Span(70, 110)]}
    words = "homolog-sets", groups, "--regions", table, "-o", tmp_path / "sets.fa"
    assert "lower --fewest" in run(*words, ok=False).stderr
    run(*words, "--fewest", 3)
    members = list(read_proteins(tmp_path / "sets.fa"))
    assert members[0] == Protein("ref/71-110", region, "g/ref_71-110/ref_71-110")
    assert {member.id.partition("/")[0] for member in members[1:]} == {f"h{k}" for k in range(4)}


def test_distances_and_thinning():
    rows = np.array([list(row) for row in (b"AAAA-", b"AAACC", b"AAACD", b"CCCAA")], np.uint8)
    apart = distances(rows, 0.95)
    assert apart[0, 1] == pytest.approx(-0.95 * np.log(1 - 0.25 / 0.95))
    assert thin(apart, 0.2) == [0, 1, 2, 3] and thin(apart, 0.9) == [0, 1, 3]


@pytest.mark.parametrize("network", ["paper", "shared", "ordered"])
def test_training_gives_a_model_that_searches(tmp_path, network):
    parents = [made_up(made_up(AMINO_ACIDS, 4, k), 20, k) for k in range(20)]
    sets = [
        Protein(f"r{k}.{n}", mutated(p, 0.5, 20 * k + n), f"s{k}")
        for k, p in enumerate(parents)
        for n in range(10)
    ]
    options = {"encoder": "cnn", "network": network, "steps": 4, "sets_per_batch": 4}
    assert 0 <= homsearch.train(fasta(tmp_path / "sets.fa", sets), tmp_path / "model", **options) <= 1
    (result,) = homsearch.search(sets[0], sets[::10], model=tmp_path / "model", qvalue=1)
    assert result.hits[0].target == sets[0] and result.hits[0].distance < 1e-6 < result.hits[1].distance


def region_sets(folds):
    """A set of three for each entry of `folds`."""
    members = [
        Member("r", made_up(AMINO_ACIDS, 20, 3 * k + n), 0, 20, Label(str(k), str(k), str(fold)), 0)
        for k, fold in enumerate(folds)
        for n in range(3)
    ]
    return RegionSets(members)


def test_a_set_has_399_rivals_from_distinct_unrelated_sets():
    sets = region_sets(np.arange(450) // 2)
    by_set = sets.rivals(np.random.default_rng(0)).reshape(450, 450, 3).sum(2)
    assert by_set.max() == 1 and (by_set.sum(1) == 399).all()
    assert not by_set[sets.folds[:, None] == sets.folds].any()


def test_the_member_to_pick_is_never_among_those_that_pick_it():
    drawn = region_sets(range(50)).draw(np.arange(50), 9, np.random.default_rng(0))
    assert (drawn[:, :1] != drawn[:, 1:]).all() and (drawn // 3 == np.arange(50)[:, None]).all()


@pytest.mark.parametrize("name", list(NETWORKS))
def test_sets_of_one_group_are_not_each_others_negatives(name):
    torch.manual_seed(0)
    sets = region_sets([0, 0, 0, 1])
    objective = RegionObjective(NETWORKS[name](), sets, 4, torch.device("cpu"))
    loss = objective.paper if name == "paper" else objective.shared
    assert loss(np.random.default_rng(0))["set"] > 0
    sets.folds[:] = 0
    assert loss(np.random.default_rng(0))["set"] == 0


def test_fine_tuning_starts_from_the_models_weights():
    first = _first_network(TrainSettings(encoder="cnn", network="ordered", start="idr"))
    assert (
        torch.equal(first.out.weight, Features("idr").network.out.weight) and first.out.weight.requires_grad
    )


def test_a_misplaced_option_names_the_cause(tmp_path):
    with pytest.raises(InputError, match="with --network shared"):
        homsearch.train(DATA / "sets.fa", tmp_path / "model", encoder="cnn", start="idr-1")
    with pytest.raises(InputError, match="for language models"):
        homsearch.train(DATA / "sets.fa", tmp_path / "model", encoder="cnn", tune="lora")


@pytest.fixture(params=["repeated", "read once"])
def features(request):
    features = Features("idr")
    features.network.repeats = request.param == "repeated"
    return features


@pytest.mark.parametrize("length", [4, 40, 300])
def test_a_features_peak_is_where_its_value_comes_from(features, length):
    region = Protein("r", "M" + made_up("SPEGKRDQTF", length, length))
    peaks = [np.nanmax(features.along(region, channel)) for channel in range(0, 256, 16)]
    assert peaks == pytest.approx(features.values([region])[0, :256:16], abs=1e-4)


@pytest.mark.parametrize("length", [4, 40, 270])
@pytest.mark.parametrize("feature", ["max", "avg"])
def test_a_mutation_map_equals_running_each_mutant(features, length, feature):
    sequence = "M" + made_up("SPEGKRDQTF", length, length)
    wild = features.values([Protein("w", sequence)])[0]
    number = int(wild[:256].argmax()) + 256 * (feature == "avg")
    cells = [(i, a) for i in (1, 2, min(length, 127), length // 2, length) for a in (0, 2, 18)]
    mutants = [Protein("m", sequence[:i] + AMINO_ACIDS[a] + sequence[i + 1 :]) for i, a in cells]
    ours = changes(features, Protein("w", sequence), number)
    assert [ours[cell] for cell in cells] == pytest.approx(
        features.values(mutants)[:, number] - wild[number], abs=1e-3
    )
    assert ours.any() and letter_heights(ours).sum(1) == pytest.approx(-ours.sum(1), abs=1e-3)


def test_an_enriched_feature_has_its_groups_logo(tmp_path):
    (labels := tmp_path / "labels.csv").write_text("".join(f"{r.id},$={r.description}$\n" for r in REGIONS))
    rows = interpret.enriched_features(REGIONS, labels, plot=tmp_path / "t.svg")
    best = max((row for row in rows if "acidic" in row["label"]), key=lambda row: row["t"])
    assert best["qvalue"] < 1e-6
    logo = interpret.logos(REGIONS, [best["feature"]], plot=tmp_path / "logo.png")
    assert len(logo) == 15 and np.mean([row["D"] + row["E"] for row in logo]) > 0.4
    assert all(row["enrichment"] > 3 for row in interpret.neighbour_enrichment(REGIONS, labels))
    mixed = Protein("mixed", REGIONS[40].sequence + REGIONS[5].sequence)
    profile = interpret.residue_profile(mixed, best["feature"], plot=tmp_path / "p.svg")
    assert max(profile, key=lambda row: row["smoothed"])["position"] > len(REGIONS[40].sequence)


def test_a_classifier_learns_a_label_but_not_a_random_one(tmp_path, caplog):
    lucky = np.random.default_rng(0).permutation(len(REGIONS))[:30]
    rows = [f"{r.id},acidic" for r in REGIONS[:15]] + [f"{REGIONS[k].id},random" for k in lucky]
    (labels := tmp_path / "labels.csv").write_text("\n".join(rows + [f"rg{k},rare" for k in range(3)]))
    acidic, random = interpret.classifiers(REGIONS, labels, plot=tmp_path / "auc.svg")
    assert (acidic["label"], acidic["auc"]) == ("acidic", 1) and random["auc"] < 0.7
    assert acidic["features"] and "left out rare" in caplog.text
    new = [Protein(kind, made_up(KINDS[kind], 50, 99)) for kind in ("acidic", "rg")]
    yes, no, *_ = interpret.predict_labels(REGIONS, labels, new, plot=tmp_path / "p.svg")
    assert yes["probability"] > 0.5 > no["probability"]


def test_regions_of_one_protein_do_not_vouch_for_each_other(tmp_path):
    twins = [Protein(f"{r.id}/{k}-99", r.sequence) for r in REGIONS for k in (1, 2)]
    lucky = np.random.default_rng(0).permutation(len(REGIONS))[:30]
    (labels := tmp_path / "labels.txt").write_text("\n".join(REGIONS[k].id for k in lucky))
    assert interpret.classifiers(twins, labels)[0]["auc"] < 0.7
    assert interpret.neighbour_enrichment(twins, labels)[0]["enrichment"] < 1.5


def test_the_commands_write_tables_and_figures(tmp_path):
    one = fasta(tmp_path / "one.fa", REGIONS[:1])
    header, first, *rest = run("interpret", "top", one, "--plot", tmp_path / "top.svg").stdout.splitlines()
    assert header == "region\tfeature\tz\tpeak" and len(rest) == 4 and float(first.split()[2]) > 2
    words = "interpret", "mutations", one, "--feature"
    assert run(*words, first.split()[1], "--plot", tmp_path / "m.png").stdout.count("\n") == 41
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG") and "<svg" in (
        tmp_path / "top.svg"
    ).read_text()
    assert "no feature" in run(*words, "max999", ok=False).stderr


def test_a_match_is_carried_by_the_shared_part(named):
    shared = named["P0A1A0"].sequence[:50]
    rows = interpret.match_map(
        Protein("q", "GSGSGSGSGSGSGSGSGSGS" + shared), Protein("t", shared), letters="d", model="fast"
    )
    assert [row["partner"] for row in rows[25:65]] == list(range(6, 46)) and rows[0]["match"] is None
    # Every change shares the rounding error of the unchanged query's score, so compare the two parts.
    changes = np.array([row["D"] for row in rows])
    assert changes.argmin() >= 20 and changes.min() < -10 and changes[20:].mean() < changes[:20].mean() - 2


def test_embed_writes_a_dataset_for_each_sequence(tmp_path, small, proteins):
    twins = [Protein("a/1-40", REGIONS[0].sequence), Protein("a/1-40", REGIONS[20].sequence)]
    run("embed", fasta(tmp_path / "r.fa", twins), "--model", "idr", "-o", tmp_path / "r.h5")
    with h5py.File(tmp_path / "r.h5") as file:
        assert list(file) == ["a_1-40", "a_1-40#2"] and file["a_1-40"].attrs["original_id"] == "a/1-40"
        assert file["a_1-40#2"][:] == pytest.approx(Features("idr").values(twins)[1], abs=1e-4)
    assert homsearch.embed(small, tmp_path / "a.h5") == 30
    homsearch.embed(proteins[:2], tmp_path / "b.h5", model="fast")
    with h5py.File(tmp_path / "a.h5") as stored, h5py.File(tmp_path / "b.h5") as fresh:
        assert stored[proteins[1].id][:] @ fresh[proteins[1].id][:] == pytest.approx(1)


@pytest.mark.parametrize("use_umap", [False, True])
def test_a_map_keeps_kinds_together(regions, tmp_path, use_umap):
    (labels := tmp_path / "labels.tsv").write_text("".join(f"{r.id}\t{r.description}\n" for r in REGIONS))
    rows = homsearch.draw_map(regions, labels=labels, use_umap=use_umap, plot=tmp_path / "map.svg")
    points = np.array([(row["x"], row["y"]) for row in rows])
    nearest = np.argsort(np.abs(points[:, None] - points).sum(2))[:, 1]
    assert np.mean([rows[k]["label"] == row["label"] for k, row in zip(nearest, rows, strict=True)]) > 0.9


def test_a_querys_map_holds_its_hits(index, named, tmp_path):
    query = fasta(tmp_path / "q.fa", [named["K4G713"]])
    rows = run("map", index, "--query", query, "--plot", tmp_path / "map.png").stdout.splitlines()
    (result,) = homsearch.query(query, index=index, no_self=True)
    assert [row.split()[0] for row in rows] == [
        "id",
        result.query.id,
        *dict.fromkeys(h.target.id for h in result.hits),
    ]
