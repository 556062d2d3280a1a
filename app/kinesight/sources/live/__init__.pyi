from .cameras import open_cameras as open_cameras
from .paced import as_camera as as_camera
from .specs import is_camera as is_camera
