"""Clips: what a sampler picks from a video, an event recording or a person's track."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
