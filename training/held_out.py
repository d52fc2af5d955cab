"""Models and constants that never saw a place, for figures that must not be in-sample."""

import json
from pathlib import Path

from training import context, line_of_sight
from training.gnss.regions import place_of
from training.model_file import model_output

SEARCHED = Path(__file__).parent / "gnss" / "weighting.json"  # as training.weighting printed it


def weighting_without(place: str) -> list[str]:
    """Return KEY=VALUE settings for the constants that were searched without a place."""
    found = json.loads(SEARCHED.read_text())["without"][place]
    return [f"weighting.{name}={value}" for name, value in found.items()]


class HeldOutModels:
    """Reads the data once, which takes most of the time, and then trains on demand."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self._scratch = scratch
        recipes = {"model": context.RECIPE, "line_of_sight_model": line_of_sight.RECIPE}
        self._sources = {key: (recipe, recipe.collect(data, 0)) for key, recipe in recipes.items()}

    def without(self, *left_out: str) -> list[str]:
        """Return KEY=VALUE settings for models that saw none of these places and recordings."""
        settings = []
        for key, (recipe, examples) in self._sources.items():
            path = self._scratch / f"{key} without {' '.join(left_out)}.onnx"
            if not path.exists():
                kept = {n: e for n, e in examples.items() if not {n, place_of(n)} & {*left_out}}
                recipe.train(kept, model_output(path))
            settings.append(f"context.{key}={path}")
        return settings
