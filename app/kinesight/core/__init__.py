"""What every part shares: the packet, declared fields, and the protocols of parts."""
