"""Images and their features: reading, aligning, rendering and morphing faces, and Gabor filters."""

from importlib import import_module
from typing import Any

import lazy_loader

_load, __dir__, _own = lazy_loader.attach_stub(__name__, __file__)
FROM_MODELS = ["fit_components", "fit_holons"]  # they can train networks, so they live in jbp.models
__all__ = [*_own, *FROM_MODELS]


def __getattr__(name: str) -> Any:
    return getattr(import_module("jbp.models"), name) if name in FROM_MODELS else _load(name)
