"""Logging for the command line."""

import logging


def log_to_stderr() -> None:
    logging.basicConfig(format="kinesight: %(message)s")
    for package in ("kinesight", "kinesight_drivers", "kinesight_models", "kinesight_tools"):
        logging.getLogger(package).setLevel(logging.INFO)
