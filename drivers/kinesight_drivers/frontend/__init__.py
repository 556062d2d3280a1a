"""The visual front end: one contract, with a software driver and one for the EV74."""
