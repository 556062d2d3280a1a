"""The live page, and results, health and metrics over HTTP."""

from kinesight.web.output import ViewOutput

__all__ = ["ViewOutput"]
