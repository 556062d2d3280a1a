from .jobs import ClipJob as ClipJob
from .jobs import Job as Job
from .jobs import PoseJob as PoseJob
from .jobs import TensorJob as TensorJob
from .runner import Batch as Batch
from .task import Outcome as Outcome
