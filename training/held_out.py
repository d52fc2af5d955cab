"""Both GNSS models retrained without some drives, for figures that must not be in-sample."""

from pathlib import Path

from training import context, line_of_sight
from training.model_file import model_output


class HeldOutModels:
    """Reads the data once, which takes most of the time, and then trains on demand."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self._scratch = scratch
        recipes = {"model": context.RECIPE, "line_of_sight_model": line_of_sight.RECIPE}
        self._sources = {key: (recipe, recipe.collect(data, 0)) for key, recipe in recipes.items()}

    def without(self, *starts: str) -> list[str]:
        """Return KEY=VALUE settings for models that saw no recording whose name begins so."""
        settings = []
        for key, (recipe, examples) in self._sources.items():
            path = self._scratch / f"{key}_without_{'_'.join(starts)}.onnx"
            if not path.exists():
                recipe.train(examples, model_output(path), starts)
            settings.append(f"context.{key}={path}")
        return settings
