"""The parts of the YOLO pose model in `models/yolo.py`."""
