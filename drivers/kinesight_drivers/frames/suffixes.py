"""The file name endings of pictures and video, known without loading a decoder."""

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm", ".avif"}
    # Listed so that they are refused: FFmpeg would read one tile as the whole picture.
    | {".heic", ".heif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mpg", ".mpeg", ".ts", ".mts"}
    | {".m2ts", ".3gp", ".wmv", ".flv", ".ogv", ".apng", ".y4m"}
    | {".dav", ".mxf", ".dv", ".asf", ".vob", ".m2t", ".m2v", ".m1v", ".tod", ".3g2", ".f4v", ".qt"}
    | {".divx", ".ogm", ".rm", ".rmvb", ".wtv", ".nut", ".ivf", ".mj2"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
