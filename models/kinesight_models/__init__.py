"""The files that Kinesight downloads, and the cache that holds them."""

from kinesight_models.cache import cache_dir, derived
from kinesight_models.download import fetch
from kinesight_models.manifest import MANIFEST, PEOPLE_SAMPLE, SCHEMA, Entry

__all__ = ["MANIFEST", "PEOPLE_SAMPLE", "SCHEMA", "Entry", "cache_dir", "derived", "fetch"]
