"""Made-up faces and objects, drawn as lit reliefs."""
