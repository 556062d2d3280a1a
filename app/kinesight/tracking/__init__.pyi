from .bodies import body_boxes as body_boxes
from .gate import ChangeDetector as ChangeDetector
from .tracker import PersonTracker as PersonTracker
