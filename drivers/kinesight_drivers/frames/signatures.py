"""What a file is, by its first bytes."""

HEAD_BYTES = 4096

_OTHER_KINDS = {
    b"\x89MCAP": "an MCAP recording (end its name in .mcap)",
    b"\x89HDF": "an HDF5 file (end its name in .h5 if it holds events)",
    b"\x93NUMPY": "a NumPy array (end its name in .npy if it holds events)",
    b"#!AER-DAT": "an AEDAT file of events",
    b"#ROSBAG": "a ROS bag",
    b"% ": "a Prophesee event file (end its name in .raw or .dat)",
    b"PK\x03\x04": "a ZIP archive, or a file stored as one",
    b"\x1f\x8b": "a gzip archive",
    b"BZh": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!": "a RAR archive",
    b"%PDF": "a PDF document",
    b"SQLite format": "an SQLite database",
    b"\x7fELF": "a program",
    b"ply": "a PLY point cloud",
    b"version https://git-lfs": "a Git LFS pointer (run `git lfs pull`)",
}


def demuxer_for(head: bytes) -> str | None:
    """The demuxer to use in place of FFmpeg's own choice."""
    # Its multipart reader fails at the closing boundary. This one skips all that is no JPEG.
    is_multipart = head.lstrip().startswith((b"--", b"HTTP/")) and b"image/jpeg" in head.lower()
    return "mjpeg" if is_multipart else None


def is_mp4(head: bytes) -> bool:
    return head[4:8] in (b"ftyp", b"mdat", b"moov", b"wide", b"free")


def why_no_video(head: bytes) -> str:
    """The rest of a sentence that begins with the name of a file that FFmpeg cannot open."""
    if is_mp4(head):
        return "is an MP4 that was cut before its index, or is still being written"
    kind = next((kind for start, kind in _OTHER_KINDS.items() if head.startswith(start)), None)
    if head[4:8] == b"TFL3":
        kind = "a TensorFlow Lite model"
    elif head[257:262] == b"ustar":
        kind = "a tar archive"
    elif head.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
        kind = "a web page"
    elif kind is None and all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        kind = "text"
    return f"is not a video: it is {kind}" if kind else "is not a video, or its start is damaged"


def may_be_animated(head: bytes) -> bool:
    """Whether it is a WebP, PNG or AVIF that does not rule out having several frames."""
    if head[8:16] == b"WEBPVP8X":
        return bool(head[20:21] and head[20] & 2)
    if head.startswith(b"\x89PNG"):  # An animation says so before its first pixels.
        return b"acTL" in head or b"IDAT" not in head
    return head[4:12] == b"ftypavis"
