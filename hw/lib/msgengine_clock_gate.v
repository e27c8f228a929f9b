// Glitch-free clock gate. The latch is the only one in the design.
// Replace this file with a wrapper around your library's integrated clock-gating cell.
module msgengine_clock_gate (
    input  wire clk,
    input  wire enable,
    output wire gated
);
  reg enabled;

  /* verilator lint_off LATCH */
  always @* if (!clk) enabled = enable;
  /* verilator lint_on LATCH */

  assign gated = clk & enabled;
endmodule
