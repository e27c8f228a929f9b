"""Area and logic depth: the program behind `make synth`."""
