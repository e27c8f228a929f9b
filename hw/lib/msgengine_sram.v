// Behavioural model of a RAM macro with one read port and one write port.
// Replace this file with a wrapper around your own macro.
module msgengine_sram #(
    parameter WIDTH = 8,
    parameter DEPTH = 2,
    parameter ADDR_WIDTH = 1
) (
    input  wire                  clk,
    input  wire                  write,
    input  wire [ADDR_WIDTH-1:0] write_addr,
    input  wire [     WIDTH-1:0] write_data,
    input  wire                  read,
    input  wire [ADDR_WIDTH-1:0] read_addr,
    output reg  [     WIDTH-1:0] read_data
);
  reg [WIDTH-1:0] rows[0:DEPTH-1];

  always @(posedge clk) begin
    if (write) rows[write_addr] <= write_data;
    if (read) read_data <= rows[read_addr];
  end
endmodule
