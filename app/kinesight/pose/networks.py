"""The detector's networks, on whichever driver works at the moment."""

import functools
import logging
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from kinesight.pose.models import Model, load_movenet, load_posenet, load_stock_posenet
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.cores import usable_cores
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_drivers.inference.edgetpu import EdgeTpus, Survey, TpuError, survey
from kinesight_drivers.inference.network import Tensor

if TYPE_CHECKING:
    from kinesight_drivers.frames.frame import Pixels

logger = logging.getLogger(__name__)

POSENET, MOVENET = "posenet", "movenet"

# How long a picture waits for an Edge TPU that was asked for by name. A stick resets in about 3 s.
_PATIENCE_S = 10.0


class Networks:
    def __init__(self, settings: PoseSettings, throughput: bool) -> None:
        own = None if settings.model is None else load_posenet(settings.model)
        if own and settings.inference == ("cpu" if own.edgetpu else "edgetpu"):
            raise ValueError(
                f"{settings.model} is {'' if own.edgetpu else 'not '}compiled for the Edge TPU, "
                f"so it cannot run with inference = {settings.inference}"
            )
        self._models = functools.cache(functools.partial(_load, settings, own))
        cores = min(settings.threads or usable_cores(), usable_cores())
        copies = cores if throughput else 1
        self._cpu = {
            name: CpuNetwork(model.content, threads=cores // copies, copies=copies)
            for name, model in (
                self._models(False) if settings.inference != "edgetpu" else {}
            ).items()
        }
        self._tpus: EdgeTpus | None = None
        if settings.inference != "cpu" and (own is None or own.edgetpu):
            self._tpus = self._find_tpus(own_file=own is not None)
        devices = self._tpus.count if self._tpus else 0
        # With one more thread than devices, none of them waits while a picture is resized.
        self.concurrency = max(copies, devices + throughput)

    def _find_tpus(self, own_file: bool) -> EdgeTpus:
        models = self._models
        tpus = EdgeTpus(lambda: {name: model.content for name, model in models(True).items()})
        if tpus.count:
            return tpus
        if not self._cpu:
            with closing(tpus):
                raise TpuError(tpus.problem)
        if own_file:
            logger.warning("%s; the stock PoseNet runs on the CPU instead", tpus.problem)
        elif tpus.has_library:
            logger.warning("%s; using the CPU", tpus.problem)
        return tpus

    @property
    def driver(self) -> str:
        return "edgetpu" if self._tpus and (self._tpus.count or not self._cpu) else "cpu"

    def run(
        self, name: str, picture_for: "Callable[[Model], Pixels]"
    ) -> tuple[Model, list[Tensor]]:
        """The model that ran, and its outputs. Each driver's model wants its own picture."""
        if self._tpus and self.driver == "edgetpu":
            model = self._models(True)[name]
            try:
                patience_s = 0 if self._cpu else _PATIENCE_S
                return model, self._tpus.run(name, picture_for(model), patience_s)
            except TpuError:
                if not self._cpu:
                    raise
        model = self._models(False)[name]
        return model, self._cpu[name].run(picture_for(model))

    def close(self) -> None:
        if self._tpus:
            self._tpus.close()


def _load(settings: PoseSettings, own: Model | None, edgetpu: bool) -> dict[str, Model]:
    posenet = own if own and own.edgetpu == edgetpu else load_stock_posenet(settings.size, edgetpu)
    return {POSENET: posenet} | ({MOVENET: load_movenet(edgetpu)} if settings.refine else {})


def survey_tpus() -> Survey:
    """List the Edge TPUs and try the stock model on each, in child processes."""
    return survey(lambda: load_stock_posenet(None, edgetpu=True).content)
