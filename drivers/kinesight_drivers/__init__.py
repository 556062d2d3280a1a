"""Hardware, each piece behind a driver with a software twin."""
