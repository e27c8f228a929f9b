"""Proofs of the generated Verilog. docs/proofs.md says what is proved, and how."""
