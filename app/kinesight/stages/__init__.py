"""What is done to each packet. A stage imports its algorithm when it first runs."""
