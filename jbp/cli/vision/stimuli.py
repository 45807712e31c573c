"""How the vision commands say what they were run on."""

import typer

from jbp.vision.faces import Faces
from jbp.vision.gallery import Gallery


def stamp(stimuli: Faces | Gallery) -> str:
    if not stimuli.rendered:
        return f"Photographs from the folder {stimuli.name!r}"
    return f"Rendered {'faces' if isinstance(stimuli, Faces) else 'stimuli'}, not photographs"


def announce(stimuli: Faces | Gallery, as_json: bool) -> None:
    if not as_json:
        typer.echo("\n  ".join([stamp(stimuli), *stimuli.notes]))
