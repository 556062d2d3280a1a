"""One job over every file of a folder tree, in local processes or on a Dask cluster."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.batch.jobs import ClipJob, Job, PoseJob, TensorJob
    from kinesight.batch.runner import Batch
    from kinesight.batch.task import Outcome

__all__ = ["Batch", "ClipJob", "Job", "Outcome", "PoseJob", "TensorJob"]
__getattr__ = lazy_exports(
    __name__,
    {
        "jobs": ["ClipJob", "Job", "PoseJob", "TensorJob"],
        "runner": ["Batch"],
        "task": ["Outcome"],
    },
)
