"""The fields, and how each network is trained unless the user says otherwise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from seaops.errors import InputError
from seaops.frontend import Frontend
from seaops.models.comparisons import WIDTHS
from seaops.radar.augment import rotate, vary_motion
from seaops.radar.frontend import RadarFrontend
from seaops.sonar.augment import reshuffle, vary_recording
from seaops.sonar.frontend import SonarFrontend

FRONTENDS: dict[str, type[Frontend]] = {"radar": RadarFrontend, "sonar": SonarFrontend}
AUGMENTATIONS = {augment.__name__: augment for augment in (rotate, vary_motion, reshuffle, vary_recording)}


@dataclass(frozen=True)
class Recipe:
    field: str
    model: str
    model_options: dict[str, int]
    epochs: int
    batch_size: int
    learning_rate: float
    gamma: float  # of the focal loss; 0 is cross-entropy
    augmentation: str
    epoch_batches: int = 1  # at least: an epoch goes over a small data set again until it has had so many

    def __post_init__(self) -> None:
        least = dict.fromkeys(self.model_options, 1) | {"epochs": 1, "batch_size": 2, "gamma": 0, "rank": 0}
        for name, value in (vars(self) | self.model_options).items():
            if name in least and not least[name] <= value < math.inf:
                raise InputError(f"{name} must be at least {least[name]}, not {value}")
        if not 0 < self.learning_rate <= 1e38:  # it is held in float32
            raise InputError(f"learning_rate must be positive and at most 1e38, not {self.learning_rate}")


# A field's first recipe is its default.
RECIPES = (
    Recipe("radar", "cv_lagnet", {"width": 8}, 20, 32, 3e-3, 0.0, "vary_motion", epoch_batches=16),
    Recipe("sonar", "ssa_bandnet", {"width": 16, "window": 10, "rank": 3}, 20, 32, 3e-3, 0.0, "vary_recording", 16),
    # The papers' settings.
    Recipe("radar", "cv_im_resnet50", {"width": 64}, 50, 32, 1e-4, 1.0, "rotate"),
    Recipe("radar", "cv_resnet50", {"width": 64}, 50, 32, 1e-4, 1.0, "rotate"),
    Recipe("sonar", "ssa_cacnn", {"width": 16, "window": 10, "rank": 3}, 100, 64, 5e-4, 0.0, "reshuffle"),
    *(Recipe("radar", model, {"width": width}, 50, 32, 1e-4, 1.0, "rotate") for model, width in WIDTHS.items()),
)
# Where a model's preprocessing is not its paper's.
_PREPROCESSING: dict[str, dict[str, Any]] = {
    "cv_lagnet": {"window": None, "hop": None},
    "ssa_bandnet": {"rate": None, "length": None},
}
_TRAINING_OPTIONS = ("epochs", "batch_size", "learning_rate", "gamma")


def configure(field: str, model: str | None, options: Mapping[str, Any]) -> tuple[Recipe, Frontend]:
    """The recipe and preprocessing for a model, with every option that is not None put in its place."""
    if field not in FRONTENDS:
        raise InputError(f"the field must be {' or '.join(FRONTENDS)}, not {field!r}")
    recipes = {recipe.model: recipe for recipe in RECIPES if recipe.field == field}
    recipe = recipes.get(model or next(iter(recipes)))
    if recipe is None:
        raise InputError(f"{model!r} is not a {field} model: choose from {', '.join(recipes)}")

    unused = {name: value for name, value in options.items() if value is not None}

    def take(names: Any) -> dict[str, Any]:
        return {name: unused.pop(name) for name in names if name in unused}

    model_options = recipe.model_options | take(recipe.model_options)
    recipe = replace(recipe, model_options=model_options, **take(_TRAINING_OPTIONS))
    preprocessing = take(setting.name for setting in fields(FRONTENDS[field]))
    frontend = FRONTENDS[field](**_PREPROCESSING.get(recipe.model, {}) | preprocessing)
    if unused:
        raise InputError(f"{recipe.model} has no setting {', '.join(unused)}")
    return recipe, frontend


def check_fit(recipe: Recipe, frontend: Frontend) -> None:
    """Refuses SSA settings that the frames cannot hold."""
    window, rank = recipe.model_options.get("window", 1), recipe.model_options.get("rank", 1)
    if not rank <= window <= frontend.frame_length // 2:
        raise InputError(
            f"the SSA window must be from the rank, {rank}, to half a frame, {frontend.frame_length // 2}, not {window}"
        )
