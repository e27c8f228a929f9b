"""The engine without its NMC. The bench plays the dispatcher, the NICs and the NMC."""
