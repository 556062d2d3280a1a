import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from kinesight.cli.main import main
from kinesight.sparse import IGNORE_LABEL, Cloud, SparseTensor, load_model
from kinesight.sparse.training import Scores, evaluate
from kinesight.sparse.training.augment import vary_clouds

TINY = ["--widths", "4,8", "--epochs", "3", "--batch-size", "8", "--threads", "1"]


def train(*arguments):
    pytest.importorskip("torch")
    return CliRunner().invoke(main, ["train", *TINY, *map(str, arguments)])


@pytest.mark.parametrize("trained", ["trained_events", "trained_poses"])
def test_classifiers_learn(request, trained):
    data, path = request.getfixturevalue(trained)
    scores = evaluate(load_model(path), data.validation)
    assert scores.count >= 6
    assert scores.accuracy == 1


def test_a_run_of_a_few_steps_leaves_usable_batch_norm_statistics(sweeps):
    pytest.importorskip("torch")
    from kinesight.sparse import TorchModule
    from kinesight.sparse.training import Trainer, read_dataset

    data = read_dataset(sweeps, holdout=0)
    model = Trainer(data, epochs=8, batch_size=24, widths=(8, 16), augment=False, threads=1).fit()
    rng = np.random.default_rng(0)
    batch = SparseTensor.batch([each.draw(rng, False).tensor for each in data.train * 4])
    as_trained = TorchModule(model.network)(batch).features.detach()
    assert_allclose(model.network(batch).features, as_trained, atol=0.25 * as_trained.abs().max())


def test_a_4d_segmenter_with_a_crf_learns(trained_clouds):
    data, path = trained_clouds
    model = load_model(path)
    scores = evaluate(model, data.validation)
    assert scores.accuracy > 0.7  # the floor alone is 0.43
    assert scores.iou[:2].min() > 0.5
    assert np.abs(model.network.pairwise.weight[:, 0, 1]).max() > 1e-3  # which starts at 0


def test_a_resumed_run_ends_like_an_unbroken_one_and_seeds_matter(sweeps, tmp_path, monkeypatch):
    whole, broken, other = (tmp_path / f"{name}.safetensors" for name in "abc")
    report = json.loads(train(sweeps, "--out", whole).stdout)
    assert (report["classes"], report["validation"]["count"]) == (["left", "right"], 2 * 7)
    train(sweeps, "--out", other, "--seed", 1)

    from kinesight.sparse.training import Trainer

    def save_then_interrupt(self, path, save=Trainer.save_checkpoint):
        save(self, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "save_checkpoint", save_then_interrupt)
        stopped = train(sweeps, "--out", broken)
    assert stopped.exit_code == 130
    assert "--resume" in stopped.stderr
    with pytest.raises(ValueError, match="no finished model"):
        load_model(broken.with_suffix(".checkpoint"))
    assert "add --resume" in train(sweeps, "--out", broken).stderr
    assert "seed 0, not 5" in train(sweeps, "--out", broken, "--resume", "--seed", 5).stderr
    resumed = train(sweeps, "--out", broken, "--resume")
    assert "epoch 1/3" not in resumed.stderr
    assert "epoch 2/3" in resumed.stderr

    a, b, c = (load_model(path).network.state() for path in (whole, broken, other))
    assert all(np.array_equal(a[name], b[name]) for name in a)
    assert not any(np.array_equal(a[name], c[name]) for name in a)
    assert sorted(tmp_path.iterdir()) == [whole, broken, other]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--epochs", "0"], "epochs"),
        (["--widths", "8"], "widths"),
        (["--crf"], "crf is a setting for clouds"),
        (["--frames", "3"], "frames is a setting for clouds"),
        (["--device", "abacus"], "abacus"),
        (["--resume"], "no run to resume"),
        (["--out", "model.pt"], ".safetensors"),
    ],
)
def test_bad_flags_destroy_no_model(sweeps, tmp_path, flags, cause):
    out = tmp_path / "model.safetensors"
    out.write_text("an earlier model")
    result = train(sweeps, "--out", out, *flags)
    assert result.exit_code
    assert cause in result.stderr
    assert out.read_text() == "an earlier model"


def test_no_setting_is_lost_between_reading_and_training(sweeps):
    pytest.importorskip("torch")
    from kinesight.sparse.training import Trainer, read_dataset

    data = read_dataset(sweeps, epochs=3, time_bins=4)
    assert Trainer(data, time_bins=4).settings.epochs == 3
    with pytest.raises(ValueError, match="time_bins acts as the data is read"):
        Trainer(data, time_bins=2)


def test_scores():
    scores = Scores(4)
    scores.add([0, 0, 0, 1, IGNORE_LABEL], [0, 0, 1, 1, 2])
    scores.add([1, 1], [3, 1])
    assert_allclose(scores.iou, [2 / 3, 2 / 4, np.nan, np.nan])
    assert (scores.accuracy, scores.mean_accuracy, scores.mean_iou) == pytest.approx(
        (4 / 6, 2 / 3, 7 / 12)
    )


def test_augmentation_keeps_gravity_labels_and_still_things():
    rng = np.random.default_rng(0)
    cloud = Cloud(rng.uniform(-5, 5, (500, 3)) * [1, 1, 0], np.full((500, 3), 0.5), np.arange(500))
    a, b = vary_clouds([cloud, cloud], 0.05, rng)
    assert_array_equal(a.points, b.points)
    assert_array_equal(a.labels, cloud.labels)
    assert 0.005 < a.points[:, 2].std() < 0.1  # bent, and still level
    assert np.abs(a.points - cloud.points).mean() > 0.5
    assert 0 < np.abs(a.colours - b.colours).mean() < 0.1
