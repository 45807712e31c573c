"""Holons: whole-face features, learned three ways."""
