from .decoder import decode_poses as decode_poses
from .detector import PoseDetector as PoseDetector
from .models import required_files as required_files
from .networks import survey_tpus as survey_tpus
from .results import Poses as Poses
from .skeleton import EDGES as EDGES
from .skeleton import KEYPOINT_NAMES as KEYPOINT_NAMES
