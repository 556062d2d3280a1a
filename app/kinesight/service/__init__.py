"""Running under systemd, and finding out whether this machine is ready for it."""
