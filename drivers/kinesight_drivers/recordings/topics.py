"""A recording's version and the names of its topics."""

FORMAT_VERSION = 1
METADATA = "kinesight"

CAMERA = "/camera/image"
ANNOTATIONS = "/camera/annotations"
EVENTS = "/events/points"
EVENT_PICTURE = "/events/image"
DEPTH = "/depth/image"
PLANES = {name: f"/depth/{name}" for name in ("y_src", "u_src", "v_src", "disp_src")}
RESULTS = "/results"
SETTINGS = "/settings"
PACKET = "/packet"
"""What replay needs besides the data. It ends each packet, whose messages share one time."""
