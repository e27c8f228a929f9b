"""`--sim native`: the Verilog of whole racks, clocked by a C++ kernel. See docs/simulators.md."""
