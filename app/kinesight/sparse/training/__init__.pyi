from .dataset import Dataset as Dataset
from .dataset import evaluate as evaluate
from .folders import read_dataset as read_dataset
from .loop import Epoch as Epoch
from .loop import Trainer as Trainer
from .metrics import Scores as Scores
