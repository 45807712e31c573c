"""How well the face model names the expressions of an actor that it has never seen."""
