"""A recording's version and the names of its topics."""

FORMAT_VERSION = 2
METADATA = "kinesight"

VIDEO = "/camera/video"
IMAGE = "/camera/image"
FRAMES = (VIDEO, IMAGE)
"""A packet's frame is on one of these."""
ANNOTATIONS = "/camera/annotations"
EVENTS = "/events/points"
EVENT_PICTURE = "/events/image"
DEPTH = "/depth/image"
PLANES = {name: f"/depth/{name}" for name in ("y_src", "u_src", "v_src", "disp_src")}
RESULTS = "/results"
SETTINGS = "/settings"
PACKET = "/packet"
"""What replay needs besides the data. It ends each packet, whose messages share one time."""
