from .assembly.pipeline import Pipeline as Pipeline
from .core.packet import Packet as Packet
from .core.parts import Output as Output
from .core.parts import Source as Source
from .core.record import to_record as to_record
from .core.results import Person as Person
from .outputs.drawing import draw as draw
from .settings import Settings as Settings
