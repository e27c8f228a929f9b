// Switches one planted fault on, if mutant.txt in the working folder holds its NUMBER.
// It also counts the cycles in which the fault would change a value, on or not.
module msgengine_mutant #(
    parameter NUMBER = 1
) (
    input  wire clk,
    input  wire matters,
    output reg  selected
);
  integer file, chosen;
  integer cycles = 0;

  initial begin
    file = $fopen("mutant.txt", "r");
    if ($fscanf(file, "%d", chosen) != 1) $fatal(1, "mutant.txt holds no number");
    $fclose(file);
    selected = chosen == NUMBER;
  end

  always @(posedge clk) if (matters) cycles <= cycles + 1;
  final if (cycles != 0) $display("mutant %0d matters in %0d cycles", NUMBER, cycles);
endmodule
