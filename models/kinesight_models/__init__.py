"""Pinned models and samples: manifest, download and cache."""
