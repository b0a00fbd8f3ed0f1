"""What `train` does to the folder that it is given."""

from pathlib import Path
from types import SimpleNamespace

import homsearch
from homsearch.training import train as training

# Release 0.3.1 named the checkpoint after this. A run that it left unfinished must still be found.
SETTINGS = (
    "TrainSettings(encoder='esm2', network='paper', start='default', trunk=None, layers=(), tune='head', "
    "rank=8, steps=None, sets_per_batch=None, learning_rate=None, trunk_rate=None, seed=0, validation=None, "
    "background=None, states=None, alignments=None, teacher=None, unlabelled=None, teacher_batch=16)"
)


def test_only_its_own_files_are_removed(tmp_path, monkeypatch):
    def trainer(members, held, settings, checkpoint, *rest):
        assert repr(settings) == SETTINGS
        checkpoint.touch()
        return SimpleNamespace(save=Path.touch), 0.5

    monkeypatch.setattr(training, "_read", lambda sets, settings: ([], []))
    monkeypatch.setattr(training, "train_language", trainer)
    monkeypatch.setattr(training, "thread_count", lambda threads: training.torch.get_num_threads())
    (work := tmp_path / "unfinished").mkdir()
    (work / "thesis.txt").write_text("mine")
    monkeypatch.setattr(training, "_calibrate", lambda *args, **options: None)
    homsearch.train("sets.fa", tmp_path)
    assert list(work.iterdir()) == [work / "thesis.txt"]
