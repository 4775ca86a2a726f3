import pytest
import torch

from seaops.models.discriminant import Discriminant, _folds

FEATURES = 60


def spectra(labels, groups, detail=1.0, seed=0):
    """Each group has a strong tilt and a pattern of its own. Classes differ only in a faint ripple."""
    generator = torch.Generator().manual_seed(seed)
    tilts = 10 * torch.randn(int(groups.max()) + 1, 1, generator=generator) * torch.linspace(-1, 1, FEATURES)
    own = tilts + 0.5 * torch.randn(tilts.shape, generator=generator)
    ripples = detail * torch.cos((labels[:, None] + 1) * torch.arange(FEATURES))
    return own[groups] + ripples + 0.3 * torch.randn(len(labels), FEATURES, generator=generator)


def fitted(detail, count=36, seed=0):
    groups = torch.arange(count).repeat_interleave(5)
    model = Discriminant(FEATURES, 3)
    model.fit(spectra(groups % 3, groups, detail, seed), groups % 3, groups)
    new = torch.arange(300)
    return model, spectra(new % 3, new, detail, seed=99), new % 3


def test_it_finds_fine_detail_under_broad_changes():
    model, x, labels = fitted(detail=0.5)
    assert (model(x).argmax(1) == labels).float().mean() > 0.95
    assert model(x).softmax(1).amax(1).median() > 0.9


@pytest.mark.parametrize("groups", [6, 36])
def test_it_does_not_trust_what_only_tells_groups_apart(groups):
    """On average, since a few groups can line up with their classes by chance."""
    trials = (fitted(0.0, groups, seed) for seed in range(16))
    assert torch.stack([model(x).softmax(1).amax(1).median() for model, x, _ in trials]).mean() < 0.5


def test_it_falls_silent_on_what_is_unlike_every_class():
    model, x, _ = fitted(detail=0.5)
    x[:, 20:40] = -1000
    assert model(x).abs().max() < 0.1


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0, 1], [0, 0, 1, 1]])
@pytest.mark.parametrize("rows", [torch.zeros, torch.randn])
def test_the_least_data_give_finite_logits(labels, rows):
    model, labels = Discriminant(FEATURES, 2), torch.tensor(labels)
    model.fit(rows(len(labels), FEATURES), labels, labels)
    assert model(torch.randn(3, FEATURES)).isfinite().all()


def test_a_missing_class_is_refused():
    with pytest.raises(ValueError, match="each class from 0 to 2"):
        Discriminant(FEATURES, 3).fit(torch.randn(2, FEATURES), torch.tensor([0, 2]), torch.arange(2))


def test_folds_keep_groups_whole_unless_a_class_has_only_one():
    labels, groups = torch.tensor([[0, 0, 0, 0, 0, 1, 1, 1, 1, 2], [7, 7, 7, 7, 3, 5, 5, 5, 5, 9]])
    assert _folds(labels, groups).tolist() == [2, 2, 2, 2, 0, 0, 1, 2, 3, -1]
